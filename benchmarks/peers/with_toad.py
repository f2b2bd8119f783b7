"""Binning by toad's ChiMerge, which is written in Rust."""

import numpy as np
from toad.merge import ChiMerge

state = {}


def pre_bin(features, edges, labels, never):
    """toad has no special values and is slow on many distinct ones, so NumPy first leaves it the least to do."""
    labels, state["prepared"] = labels.astype(np.int32), []
    for values, its_edges in zip(features, edges, strict=True):
        ordinary = np.flatnonzero(values < never)
        kept, pre_bins = values[ordinary], np.zeros(len(ordinary), np.int8)
        for edge in its_edges[np.isfinite(its_edges)]:
            pre_bins += kept >= edge
        state["prepared"].append((pre_bins.astype(np.int32), labels[ordinary]))


def cuts(max_bins):
    # Without `balance`, toad's statistic is the plain chi-square.
    return [
        ChiMerge(*each, n_bins=max_bins, balance=False).tolist() if len(each[0]) else [] for each in state["prepared"]
    ]
