"""How numeric kernels are compiled, and the array types that they share."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Flags = NDArray[np.bool_]
Records = NDArray[Any]  # a structured array

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """Compile once and cache on disk. Kernels release the GIL, so ordinary threads run them side by side."""
    return cast(Function, numba.njit(cache=True, nogil=True, error_model="numpy")(function))


def inline(function: Function) -> Function:
    """A step of a kernel that is too small to be worth a call."""
    return cast(Function, numba.njit(inline="always", error_model="numpy")(function))


@inline
def first_place(table: Ints, code: np.int64, place: int) -> int:
    """The place that a 32-bit hash came with when this table first met it. An empty table is all -1, and half spare."""
    slot = int(code * len(table) >> 32)
    while table[slot] >= 0 and table[slot] >> 31 != code:
        slot = slot + 1 if slot + 1 < len(table) else 0
    if table[slot] < 0:
        table[slot] = code << 31 | place
    return int(table[slot] & (2**31 - 1))


def spans(offsets: Ints, picks: Ints) -> tuple[Ints, Ints]:
    """For flat rows grouped by `offsets`: the rows of the picked groups, and their new offsets."""
    lengths = offsets[picks + 1] - offsets[picks]
    picked = np.concatenate(([0], np.cumsum(lengths)))
    return np.repeat(offsets[picks] - picked[:-1], lengths) + np.arange(picked[-1]), picked
