"""Made-up borrowers with a model's answers for them. Code that answers otherwise must not serve that model."""

import io
from collections.abc import Mapping
from dataclasses import fields
from typing import Any

import numpy as np
import orjson
from numpy.typing import NDArray

from app.history.moments import Moments
from app.history.records import INQUIRY, INSTALMENT, MOMENT
from app.models.predictor import Files, Predictor

# Processors round differently. This much in log-odds is far above that, and far below what changes a decision.
TOLERANCE = 1e-4

_ARRAYS = [field.name for field in fields(Moments) if field.name != "background"]
_RECORDS = {"asked": MOMENT, "instalments": INSTALMENT, "inquiries": INQUIRY}


def write_vectors(moments: Moments, models: Mapping[str, Predictor]) -> Files:
    arrays = {name: getattr(moments, name) for name in _ARRAYS} | _answers(moments, models)
    files = {f"{name}.npy": _array_bytes(array) for name, array in arrays.items()}
    return files | {"background.json": orjson.dumps(list(moments.background), option=orjson.OPT_SORT_KEYS)}


def disagreements(files: Files, models: Mapping[str, Predictor]) -> list[str]:
    """The answers, such as `overdue.inputs`, that these models do not reproduce, in a batch or alone."""

    def array(name: str) -> NDArray[Any]:
        stored: NDArray[Any] = np.load(io.BytesIO(files[f"{name}.npy"]), allow_pickle=False)
        # The file drops a record's alignment flag. numba would remember that type, and then take a slow path on
        # every later call with real records.
        return _copied(stored, _RECORDS.get(name, stored.dtype))

    moments = Moments(background=orjson.loads(files["background.json"]), **{name: array(name) for name in _ARRAYS})
    differing = set()
    for picks in (np.arange(len(moments)), np.array([len(moments) - 1])):
        for name, found in _answers(moments.take(picks), models).items():
            expected = array(name)[picks]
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


def _array_bytes(array: NDArray[Any]) -> bytes:
    stream = io.BytesIO()
    np.save(stream, _copied(array, array.dtype), allow_pickle=False)
    return stream.getvalue()


def _copied(array: NDArray[Any], dtype: np.dtype[Any]) -> NDArray[Any]:
    """Field by field onto zeros: stray bytes in a record's padding would change the bundle's version."""
    copy = np.zeros(array.shape, dtype)
    for field in array.dtype.names or [...]:
        copy[field] = array[field]
    return copy
