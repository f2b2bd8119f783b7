"""Shapley values of the overdue model over a few groups of inputs, against a reference borrower."""

from collections.abc import Callable, Collection, Sequence

import numpy as np

from app.features.context import OVERDUE_EVER
from app.features.sequence import STEPS
from app.features.topics import Input, Topic
from app.kernels import Floats, Ints
from app.models.overdue_inputs import Inputs
from app.models.predictor import Attribution, Contribution

# Groups join in this many fixed orders, and in each one backwards. An order and its reverse share an interaction of
# two groups exactly, and every order's steps add up to the score.
_ORDERS = 2
_ROWS_AT_ONCE = 16

_TOPICS = {
    Topic.LATENESS: "Late repayments",
    Topic.TIMING: "How early repayments were made",
    Topic.AMOUNTS: "The amounts borrowed, due and paid",
    Topic.ACTIVITY: "How long, recent and varied the history is",
    Topic.TERMS: "The terms of the repayment asked about",
}


class Contributions:
    """A group is a topic, or one of the lender's own columns. It holds its part of every step too."""

    def __init__(self, inputs: Inputs, reference: Sequence[float | None], log_odds: Callable[[Floats], Floats]) -> None:
        self._log_odds, self._length_column = log_odds, inputs.length_column
        self._reference = np.array(reference, np.float32)
        length = inputs.columns[inputs.length_column]._replace(topic=Topic.ACTIVITY)
        columns = [*inputs.columns[: inputs.length_column], length, *inputs.window.fields * STEPS]
        places = {Input(topic.value, text, topic): place for place, (topic, text) in enumerate(_TOPICS.items())}
        self._owners = np.array([places.setdefault(_group_of(column), len(places)) for column in columns])
        self._groups = list(places)
        self._steps = np.concatenate(
            [np.full(inputs.length_column + 1, -1), np.arange(STEPS).repeat(len(inputs.window.fields))]
        )
        self._overdue_ever = inputs.columns.index(OVERDUE_EVER)
        self._days_overdue = [at for at, column in enumerate(columns) if column.name == "days_overdue"]

        count = len(self._groups)
        strides = [stride for stride in range(1, count) if np.gcd(stride, count) == 1][:_ORDERS]
        forwards = np.array([(np.arange(count) * stride + stride - 1) % count for stride in strides])
        self._turns = np.vstack([forwards, count - 1 - forwards])  # when each group joins, in each order
        joined = (self._turns[:, None] < np.arange(count + 1)[:, None]).reshape(-1, count)
        self._coalitions, places_in_orders = np.unique(joined, axis=0, return_inverse=True)
        self._places = places_in_orders.reshape(len(self._turns), count + 1)

    def attribute(self, rows: Floats) -> list[Attribution]:
        attributions = []
        for start in range(0, len(rows), _ROWS_AT_ONCE):
            own, owners = self._owned(rows[start : start + _ROWS_AT_ONCE])
            mixed = np.where(self._coalitions[:, owners], own, self._reference)
            values = self._log_odds(mixed.reshape(-1, own.shape[1])).astype(np.float64).reshape(-1, len(own))
            gains = np.diff(values[self._places], axis=1)
            shares = np.take_along_axis(gains, self._turns[:, :, None], axis=1).mean(axis=0)
            # Equal rows of one batch can differ in their last bit, which must not pass for a contribution.
            shares[np.abs(shares) < 1e-6] = 0
            for base, row in zip(values[0].tolist(), shares.T.tolist(), strict=True):
                parts = zip(self._groups, row, strict=True)
                found = [Contribution(name, text, topic, share, column) for (name, text, topic, column), share in parts]
                attributions.append(Attribution(base, found))
        return attributions

    def at_reference(self, rows: Floats, names: Collection[str]) -> Floats:
        own, owners = self._owned(rows)
        reset = np.array([group.name in names for group in self._groups])
        return self._log_odds(np.where(reset[owners], self._reference, own))

    def _owned(self, rows: Floats) -> tuple[Floats, Ints]:
        """The rows with the reference's steps in their padding, and the group of each value."""
        own = np.where(self._steps >= rows[:, self._length_column, None], self._reference, rows)
        lateness, timing, activity = map(list(_TOPICS).index, (Topic.LATENESS, Topic.TIMING, Topic.ACTIVITY))
        # Without an overdue repayment, an input on lateness tells of payments within the grace days, or else only of
        # how many records its period holds. So does any input on lateness or timing that is missing.
        within_grace = (rows[:, self._days_overdue] > 0).any(axis=1, keepdims=True)
        heir = np.where(rows[:, self._overdue_ever, None] > 0, lateness, np.where(within_grace, timing, activity))
        owners = np.where(self._owners == lateness, heir, self._owners)
        return own, np.where(((owners == lateness) | (owners == timing)) & np.isnan(own), activity, owners)


def _group_of(column: Input) -> Input:
    if column.column is None:
        return Input(column.topic.value, _TOPICS[column.topic], column.topic)
    spoken = column.column.replace("_", " ")
    if column.topic is Topic.BACKGROUND:
        return Input(f"background.{column.column}", f"The borrower's {spoken}", column.topic, column.column)
    return Input(f"indicator.{column.column}", f"The {spoken} of past repayments", column.topic, column.column)
