"""Derivation by Polars: a streaming group-by for each time condition and period."""

import polars as pl

state = {}


def load(steps, indicators):
    state["steps"], state["indicators"] = pl.DataFrame(steps, nan_to_null=True), indicators


def derive(group, windows, checked):
    totals = [
        expression.alias(f"{name} {number}")
        for name in state["indicators"]
        for column in [pl.col(name)]
        for number, expression in enumerate(
            [column.sum(), column.mean(), column.min(), column.max(), column.std(ddof=0), (column > 0).sum()]
        )
    ]
    steps = state["steps"].filter(group).lazy()
    state["results"] = [
        steps.filter(condition, period)
        .group_by("borrower")
        .agg(totals)
        .collect(engine="streaming")
        .filter(pl.col("borrower") < checked)
        for condition, period in windows
    ]


def results():
    return [frame.to_numpy().astype(float) for frame in state.pop("results")]
