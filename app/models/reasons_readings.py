"""The values that a model was given, as people can read them."""

import math
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from app.features.cube import NEVER
from app.features.topics import Input, Topic
from app.kernels import Floats
from app.models.reasons_phrases import figure

NO_RECORD = "no record"
_PATTERN = "pattern:"
_YES_OR_NO = re.compile(rf"{_PATTERN}|(terms|background)\.[^=]*=")


class Reading(NamedTuple):
    name: str
    text: str
    value: float | None  # None where there was nothing to measure
    shown: str


def is_pattern(name: str) -> bool:
    return name.startswith(_PATTERN)


class Readings:
    """One scored row. The network's steps are left out, since the history itself shows them."""

    def __init__(self, columns: Sequence[Input], row: Floats) -> None:
        self._values = {
            column.name: (column, value)
            for column, value in zip(columns, row, strict=True)
            if column.topic is not Topic.SEQUENCE
        }

    def __iter__(self) -> Iterator[Reading]:
        return (_read(column, value) for column, value in self._values.values())

    def of(self, name: str) -> Reading | None:
        """None unless the name is that of a single input."""
        return _read(*self._values[name]) if name in self._values else None

    def matches(self, name: str) -> bool:
        return is_pattern(name) and bool(self._values[name][1] == 1)


def _read(column: Input, stored: float) -> Reading:
    if math.isnan(stored):
        return Reading(column.name, column.text, None, NO_RECORD)
    if stored == NEVER:
        return Reading(column.name, column.text, None, "never")
    value = float(str(stored))  # the shortest decimal that gives the same float32: 0.1, not 0.10000000149
    if _YES_OR_NO.match(column.name) or column.text.startswith("Whether "):
        return Reading(column.name, column.text, value, "yes" if value else "no")
    return Reading(column.name, column.text, value, figure(value))
