"""Binning by OptBinning, and its scorecard with logistic regression."""

import warnings

import numpy as np
from optbinning import BinningProcess, OptimalBinning
from sklearn.linear_model import LogisticRegression

warnings.filterwarnings("ignore", module="sklearn.preprocessing")  # about repeated quantiles


def cuts(features, labels, max_bins, never):
    """With its quickest settings: quantile pre-bins, and no search for a monotone trend."""
    settings = {"prebinning_method": "quantile", "monotonic_trend": None, "solver": "mip", "special_codes": [never]}
    return [OptimalBinning(max_n_bins=max_bins, **settings).fit(values, labels).splits.tolist() for values in features]


def log_odds(train, labels, test, specials, settings, strength):
    """Each special value has a bin of its own, and missing and special values get their observed weight."""
    names = [f"x{column}" for column in range(train.shape[1])]
    own_bins = {"special_codes": {str(value): [value] for value in specials}}
    # OptBinning fails on a column of special values alone, so there it treats them as numbers.
    only_special = np.isin(train, specials).all(axis=0)
    each = {name: settings if only else settings | own_bins for name, only in zip(names, only_special, strict=True)}
    process = BinningProcess(names, binning_fit_params=each).fit(train, labels)
    woe = [
        np.nan_to_num(process.transform(values, metric_special="empirical", metric_missing="empirical"))
        for values in (train, test)
    ]
    return LogisticRegression(C=strength, max_iter=1000).fit(woe[0], labels).decision_function(woe[1])
