"""A BentoML service that reads its features from Feast, with and without adaptive batching."""

import bentoml
from features import fetch, open_store
from models import Models


@bentoml.service(workers=1, metrics={"enabled": False}, logging={"access": {"enabled": False}})
class Scoring:
    def __init__(self) -> None:
        self._models = Models()
        self._store = None

    def _score(self, ids: list[str]) -> list[list[float]]:
        self._store = self._store or open_store()  # on the event loop's thread, which its SQLite connection needs
        probabilities, attention = self._models.score(fetch(self._store, ids))
        return [both + weights for both, weights in zip(probabilities.tolist(), attention.tolist(), strict=True)]

    @bentoml.api
    async def alone(self, ids: list[str]) -> list[list[float]]:
        return self._score(ids)

    @bentoml.api(batchable=True, max_batch_size=32, max_latency_ms=10_000)
    async def batched(self, ids: list[str]) -> list[list[float]]:
        return self._score(ids)
