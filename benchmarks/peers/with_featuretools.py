"""Derivation by featuretools: its built-in aggregations, with a `where` for each time condition and period."""

import warnings

warnings.simplefilter("ignore")

import featuretools as ft  # noqa: E402
import numpy as np  # noqa: E402
import pandas as pd  # noqa: E402
from featuretools.primitives import Max, Mean, Min, Std, Sum  # noqa: E402

state = {}


def load(steps, indicators):
    state["steps"], state["indicators"] = pd.DataFrame(steps), indicators


def prepare(group, windows):
    """Building the entity set and the definitions is left out of the time."""
    steps, indicators = state["steps"], state["indicators"]
    # A sum of flags runs as one pandas call, where CountGreaterThan would run Python for each borrower.
    columns = {name: steps[name] for name in ["borrower", *indicators]}
    columns |= {f"{name}_above": (steps[name] > 0).astype(float) for name in indicators}
    columns |= {f"where_{at}": steps[group] & steps[day] & steps[period] for at, (day, period) in enumerate(windows)}
    types = {name: "Boolean" if name.startswith("where_") else "Double" for name in columns} | {"borrower": "Integer"}
    entities = ft.EntitySet().add_dataframe(pd.DataFrame(columns), "steps", "id", make_index=True, logical_types=types)
    entities.normalize_dataframe("steps", "borrowers", "borrower")
    column = {name: ft.Feature(entities["steps"].ww[name]) for name in columns}
    state["entities"], state["windows"] = entities, len(windows)
    state["features"] = [
        ft.Feature(column[source], parent_dataframe_name="borrowers", primitive=primitive, where=column[f"where_{at}"])
        for at in range(len(windows))
        for name in indicators
        for source, primitive in [*((name, each) for each in (Sum, Mean, Min, Max, Std)), (f"{name}_above", Sum)]
    ]


def derive(group, windows, checked):
    state["matrix"] = ft.calculate_feature_matrix(state["features"], state["entities"]).query("index < @checked")


def results():
    matrix = state.pop("matrix")
    parts = np.hsplit(matrix.to_numpy(float, copy=True), state["windows"])
    for part in parts:
        # pandas turns Std into the sample's deviation. The first column counts the records.
        records = np.maximum(part[:, :1], 1)
        part[:, 4::6] = np.nan_to_num(part[:, 4::6]) * np.sqrt((records - 1) / records)
    return [np.column_stack([matrix.index, part]) for part in parts]
