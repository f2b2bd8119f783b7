"""Drops each feature that is too like a stronger one."""

import numpy as np

from app.kernels import Floats, Ints

_LENGTH = 2_048
_BATCH = 64


def profiles(encoded: Floats) -> Ints:
    """Centred rows of one length, rounded. Their dot products are exact in float32, so no machine disagrees."""
    centred = encoded - encoded.mean(axis=1, keepdims=True)
    lengths = np.sqrt(np.square(centred).sum(axis=1, keepdims=True))
    rounded: Ints = np.rint(centred * (_LENGTH / np.maximum(lengths, 1e-9))).astype(np.int16)
    return rounded


def unlike(ranked: Ints, limit: float, most: int) -> Ints:
    """The first `most` of these profiles whose correlation with each one kept before it is within the limit."""
    kept: list[int] = []
    kept_rows = np.empty((min(most, len(ranked)), ranked.shape[1]), np.float32)
    kept_lengths = np.empty(len(kept_rows))
    for start in range(0, len(ranked), _BATCH):
        rows = ranked[start : start + _BATCH].astype(np.float32)
        dots = rows @ rows.T
        lengths = np.sqrt(dots.diagonal(), dtype=np.float64)
        earlier = np.abs(rows @ kept_rows[: len(kept)].T) > limit * np.outer(lengths, kept_lengths[: len(kept)])
        dropped, alike = earlier.any(axis=1), np.abs(dots) > limit * np.outer(lengths, lengths)
        for row in range(len(rows)):
            if not dropped[row]:
                kept_rows[len(kept)], kept_lengths[len(kept)] = rows[row], lengths[row]
                kept.append(start + row)
                if len(kept) == most:
                    return np.array(kept)
                dropped |= alike[row]
    return np.array(kept, np.int64)
