"""MLServer runtimes. With adaptive batching, one request holds several callers' rows."""

import base64

from mlserver import MLModel
from mlserver.types import InferenceRequest, InferenceResponse, ResponseOutput
from models import Models


class ReadyMade(MLModel):
    async def load(self) -> bool:
        self._models = Models()
        return True

    def blocks(self, sent: list[str]) -> list[bytes]:
        return list(map(base64.b64decode, sent))

    async def predict(self, payload: InferenceRequest) -> InferenceResponse:
        arrays = self._models.score(self.blocks(list(payload.inputs[0].data.root)))
        outputs = [
            ResponseOutput(name=name, shape=array.shape, datatype="FP32", data=array.ravel().tolist())
            for name, array in zip(("probabilities", "attention"), arrays, strict=True)
        ]
        return InferenceResponse(model_name=self.name, outputs=outputs)


class FromFeast(ReadyMade):
    async def load(self) -> bool:
        from features import fetch, open_store

        store = open_store()
        self.blocks = lambda ids: fetch(store, ids)
        return await super().load()
