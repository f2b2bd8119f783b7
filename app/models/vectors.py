"""Made-up borrowers with a model's answers for them. Code that answers otherwise must not serve that model.

They are JSON, and not `.npy`: NumPy reads that header with `ast`, which Python 3.11 can fail on two threads at once.
"""

from collections.abc import Mapping
from dataclasses import fields
from typing import Any

import numpy as np
import orjson
from numpy.typing import NDArray

from app.history.moments import Moments
from app.history.records import INQUIRY, INSTALMENT, MOMENT
from app.models.predictor import Predictor

# Processors round differently. This much in log-odds is far above that, and far below what changes a decision.
TOLERANCE = 1e-4

_ARRAYS = [field.name for field in fields(Moments) if field.init and field.name != "background"]
_RECORDS = {"asked": MOMENT, "instalments": INSTALMENT, "inquiries": INQUIRY}


def write_vectors(moments: Moments, models: Mapping[str, Predictor]) -> bytes:
    arrays = {name: getattr(moments, name) for name in _ARRAYS} | _answers(moments, models)
    stored = {name: _written(array) for name, array in arrays.items()}
    return orjson.dumps(stored | {"background": list(moments.background)}, option=orjson.OPT_SORT_KEYS)


def disagreements(vectors: bytes, models: Mapping[str, Predictor]) -> list[str]:
    """The answers, such as `overdue.inputs`, that these models do not reproduce, in a batch or alone."""
    stored = orjson.loads(vectors)
    background = stored.pop("background")
    arrays = {name: _read(array, _RECORDS.get(name)) for name, array in stored.items()}
    moments = Moments(background=background, **{name: arrays[name] for name in _ARRAYS})
    differing = set()
    for picks in (np.arange(len(moments)), np.array([len(moments) - 1])):
        for name, found in _answers(moments.take(picks), models).items():
            expected = arrays[name][picks]
            if found.shape != expected.shape or not np.allclose(found, expected, 1e-5, TOLERANCE, equal_nan=True):
                differing.add(name)
            if name.endswith(".log_odds") and not np.isfinite(found).all():
                differing.add(name)
    return sorted(differing)


def _answers(moments: Moments, models: Mapping[str, Predictor]) -> dict[str, NDArray[Any]]:
    answers = {}
    for name, model in models.items():
        inputs = answers[f"{name}.inputs"] = model.inputs(moments)
        answers[f"{name}.log_odds"], attention = model.predict(inputs)
        if attention is not None:
            answers[f"{name}.attention"] = attention
    return answers


def _written(array: NDArray[Any]) -> dict[str, Any]:
    """Records go field by field. NaN becomes null."""
    if array.dtype.names:
        return {field: _written(array[field]) for field in array.dtype.names}
    return {"type": array.dtype.name, "shape": array.shape, "values": array.ravel().tolist()}


def _read(stored: Mapping[str, Any], record: np.dtype[Any] | None = None) -> NDArray[Any]:
    if record is None:
        return np.array(stored["values"], stored["type"]).reshape(stored["shape"])
    columns = [_read(stored[field]).tolist() for field in record.names or ()]
    return np.array(list(zip(*columns, strict=True)), record)
