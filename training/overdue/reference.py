"""The borrower that contributions are measured from: ordinary in every way, and never overdue."""

import numpy as np

from app.features.context import OVERDUE_EVER
from app.features.sequence import STEPS
from app.features.topics import Topic
from app.kernels import Floats
from app.models.overdue_inputs import Inputs

_MOST_ROWS = 20_000


def reference_row(inputs: Inputs, rows: Floats) -> list[float | None]:
    rows = rows[:: 1 + len(rows) // _MOST_ROWS]
    rows = rows[rows[:, inputs.length_column] > 0]
    overdue = rows[:, inputs.columns.index(OVERDUE_EVER)]
    punctual = rows[overdue == overdue.min()]
    reference: list[float | None] = []
    for at, column in enumerate(inputs.columns[: inputs.length_column + 1]):
        values = (punctual if column.topic is Topic.LATENESS else rows)[:, at]
        if at >= inputs.selected.start:
            reference.append(_usual(values))
        elif column.topic is Topic.LATENESS:
            reference.append(0.0)
        elif "=" in column.name:  # a category's flag: no category is the ordinary one, so each has its share
            reference.append(float(np.float32(np.nan_to_num(values).sum() / max(np.isfinite(values).sum(), 1))))
        else:
            reference.append(_usual(values))

    lengths, steps = rows[:, inputs.length_column], inputs.steps(rows)
    for back in range(STEPS):
        back = min(back, int(np.quantile(lengths, 0.9, method="lower")) - 1)
        for at, field in enumerate(inputs.window.fields):
            values = steps[lengths > back, back, at]
            if inputs.window.word_counts[at]:
                reference.append(0.0)  # the commonest word
            else:
                reference.append(0.0 if field.topic is Topic.LATENESS else _usual(values))
    return reference


def _usual(values: Floats) -> float | None:
    present = values[~np.isnan(values)]
    return float(np.quantile(present, 0.5, method="lower")) if 2 * len(present) > len(values) else None
