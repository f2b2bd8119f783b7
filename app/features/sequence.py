"""The window of a borrower's last repayments that the network reads."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np

from app.features.context import common_words, is_among, ratio
from app.features.topics import Input, Topic
from app.history.moments import Moments
from app.history.policy import Policy
from app.history.records import NO_DAY
from app.history.words import NO_WORD, word_code
from app.kernels import Flags, Floats, Ints, Records, inline, kernel

STEPS = 15

# In the order that `_fill` writes them.
STEP_FIELDS = (
    Input("overdue", "whether it was overdue", Topic.LATENESS),
    Input("days_overdue", "its days overdue", Topic.LATENESS),
    Input("days_early", "how many days early it was settled", Topic.TIMING),
    Input("days_ago", "days since it was due", Topic.ACTIVITY),
    Input("term", "days from its loan's start to its due date", Topic.ACTIVITY),
    Input("due_amount", "the amount due", Topic.AMOUNTS),
    Input("paid_amount", "the amount paid", Topic.AMOUNTS),
    Input("principal", "its loan's principal", Topic.AMOUNTS),
    Input("due_to_principal", "the amount due, as a share of the principal", Topic.AMOUNTS),
    Input("headroom", "the principal, less the amount due", Topic.AMOUNTS),
    Input("paid_to_due", "the share paid", Topic.AMOUNTS),
    Input("paid_to_previous", "the amount paid, against what the loan had due the time before", Topic.AMOUNTS),
    Input("new_spending", "the rise in the amount due since the time before, plus the amount paid", Topic.AMOUNTS),
)
_FIXED = len(STEP_FIELDS)
_LOOK_BACK = 32  # instalments searched for the same loan's previous one
_LARGEST_SHARE = 2.0  # larger ones come from tiny bases, and would drown the rest


class Window:
    """The number of steps, then each step's fields, the latest step first. The steps past that number are NaN.

    After its fixed fields a step has each indicator's number, if it has numbers, and the place of its word among the
    indicator's common words, if it has words: one past the last for a rare word.
    """

    def __init__(self, indicators: Sequence[Mapping[str, Any]]) -> None:
        self._indicators = indicators
        self.fields = list(STEP_FIELDS)
        self.word_counts = [0] * _FIXED  # for each field: how many common words it has, or 0 for a number
        sources: list[tuple[int, int, int]] = []  # an indicator, and its span in `_flags`; an empty one for its number
        flags: list[int] = []
        for index, indicator in enumerate(indicators):
            name, spoken = indicator["name"], indicator["name"].replace("_", " ")
            if indicator["numeric"]:
                self.fields.append(Input(f"indicator.{name}", f"its {spoken}", Topic.INDICATORS, name))
                self.word_counts.append(0)
                sources.append((index, 0, 0))
            if words := indicator["flags"]:
                listed = ", ".join(f"{place} is {word}" for place, word in enumerate(words))
                self.fields.append(Input(f"indicator.{name}.word", f"its {spoken} ({listed})", Topic.INDICATORS, name))
                self.word_counts.append(len(words))
                sources.append((index, len(flags), len(flags) + len(words)))
                flags += map(word_code, words)
        self.columns: Sequence[Input] = [
            Input("steps", "Repayments in the window", Topic.SEQUENCE),
            *(
                Input(f"step_{step}.{field.name}", f"Repayment {step}, counting back: {field.text}", Topic.SEQUENCE)
                for step in range(1, STEPS + 1)
                for field in self.fields
            ),
        ]
        self._sources = np.array(sources, np.int64).reshape(-1, 3)
        self._flags = np.array(flags, np.int64)
        self._seen = np.array([code for indicator in indicators for code in indicator["seen"]], np.int64)
        self._seen_offsets = np.cumsum([0, *(len(indicator["seen"]) for indicator in indicators)])

    @classmethod
    def learn(cls, moments: Moments, policy: Policy, words: Mapping[int, str]) -> Self:
        indicators = []
        for index, name in enumerate(policy.indicators):
            flags, seen = common_words(moments.indicator_words[:, index], words)
            numeric = not np.isnan(moments.indicator_numbers[:, index]).all()
            indicators.append({"name": name, "numeric": numeric, "flags": flags, "seen": seen})
        return cls(indicators)

    def to_dict(self) -> dict[str, Any]:
        return {"indicators": list(self._indicators)}

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> Self:
        return cls(stored["indicators"])

    def values(self, moments: Moments) -> Floats:
        out = np.empty((len(moments), len(self.columns)), np.float32)
        _fill(
            moments.asked,
            moments.instalments,
            moments.instalment_offsets,
            moments.indicator_numbers,
            moments.indicator_words,
            self._sources,
            self._flags,
            out,
        )
        return out

    def unseen(self, moments: Moments) -> Flags:
        return _unseen(moments.instalment_offsets, moments.indicator_words, self._seen, self._seen_offsets)


@inline
def _share(amount: float, base: float) -> float:
    share = ratio(amount, base)
    return share if np.isnan(share) else min(max(share, -_LARGEST_SHARE), _LARGEST_SHARE)


@inline
def _place(word: int, flags: Ints) -> float:
    if word == NO_WORD:
        return np.nan
    for place in range(len(flags)):
        if flags[place] == word:
            return float(place)
    return float(len(flags))


@kernel
def _fill(
    asked: Records,
    instalments: Records,
    offsets: Ints,
    numbers: Floats,
    words: Ints,
    sources: Ints,
    flags: Ints,
    out: Floats,
) -> None:
    width = _FIXED + len(sources)
    for moment in range(len(asked)):
        steps, oldest = 0, offsets[moment]
        for index in range(offsets[moment + 1] - 1, oldest - 1, -1):
            row = instalments[index]
            if not row.step:
                continue
            previous = np.nan
            for earlier in range(index - 1, max(oldest, index - _LOOK_BACK) - 1, -1):
                if instalments[earlier].loan == row.loan and instalments[earlier].step:
                    previous = instalments[earlier].due_amount
                    break
            at = 1 + steps * width
            out[moment, at] = row.overdue == 1
            out[moment, at + 1] = row.days_overdue
            out[moment, at + 2] = row.days_early
            out[moment, at + 3] = asked[moment].today - row.due_day
            out[moment, at + 4] = np.nan if row.start_day == NO_DAY else row.due_day - row.start_day
            out[moment, at + 5] = row.due_amount
            out[moment, at + 6] = row.paid_amount
            out[moment, at + 7] = row.principal
            out[moment, at + 8] = _share(row.due_amount, row.principal)
            out[moment, at + 9] = row.principal - row.due_amount
            out[moment, at + 10] = _share(row.paid_amount, row.due_amount)
            out[moment, at + 11] = _share(row.paid_amount, previous)
            out[moment, at + 12] = row.due_amount - previous + row.paid_amount
            for extra in range(len(sources)):
                column, first, end = sources[extra, 0], sources[extra, 1], sources[extra, 2]
                value = numbers[index, column] if first == end else _place(words[index, column], flags[first:end])
                out[moment, at + _FIXED + extra] = value
            steps += 1
            if steps == STEPS:
                break
        out[moment, 0] = steps
        out[moment, 1 + steps * width :] = np.nan


@kernel
def _unseen(offsets: Ints, words: Ints, seen: Ints, seen_offsets: Ints) -> Flags:
    found = np.zeros(len(offsets) - 1, np.bool_)
    for column in range(len(seen_offsets) - 1):
        known = seen[seen_offsets[column] : seen_offsets[column + 1]]
        if not len(known):
            continue
        for moment in range(len(found)):
            checked = NO_WORD  # a word mostly repeats the one before
            for index in range(offsets[moment], offsets[moment + 1]):
                word = words[index, column]
                if word not in (NO_WORD, checked):
                    found[moment] |= not is_among(word, known)
                    checked = word
    return found
