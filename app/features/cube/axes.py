"""The five axes of one portfolio's cube, and the name and sentence of each feature."""

from collections.abc import Iterator, Mapping
from functools import cached_property
from itertools import product
from typing import Literal, NamedTuple

import numpy as np
from pydantic import BaseModel, ConfigDict

from app.features.bins import Direction
from app.features.cube import vocabulary
from app.features.cube.vocabulary import CONDITIONS, PERIODS, STATISTICS, Indicator
from app.features.topics import Input, Topic
from app.history.moments import Moments
from app.history.policy import Policy
from app.history.records import NO_DAY
from app.history.words import NO_WORD
from app.kernels import Ints

FLAGS_A_COLUMN = 30
FREE_TEXT_WORDS = 1_000  # a column with more different words than this holds no categories


class Feature(NamedTuple):
    indicator: str
    group: str
    statistic: str
    condition: str
    period: str

    @property
    def name(self) -> str:
        return ".".join(self)


class Group(BaseModel):
    """The repayments whose product code, lender code or term lies from `low` to `high`, or else all the others."""

    model_config = ConfigDict(frozen=True)
    text: str
    by: Literal["product", "lender", "term"] = "product"
    low: int = 1
    high: int = 0
    others: bool = False


class ColumnIndicator(BaseModel):
    """The number in one of the policy's `indicators`, or a flag for one of its words."""

    model_config = ConfigDict(frozen=True)
    column: str
    position: int
    word: str | None = None
    to_principal: bool = False

    @property
    def name(self) -> str:
        if self.word is not None:
            return f"column:{self.column}={self.word}"
        return f"column:{self.column}/principal" if self.to_principal else f"column:{self.column}"

    @property
    def indicator(self) -> Indicator:
        label = self.column.replace("_", " ")
        if self.word is not None:
            return vocabulary.flag(f'repayments with {label} "{self.word}"', Topic.INDICATORS, column=self.column)
        quantity = f"{label} as a share of principal" if self.to_principal else label
        events = f"repayments with {label} above zero"
        return Indicator(quantity, events, Topic.INDICATORS, Direction.NONE, column=self.column)


class Axes(BaseModel):
    model_config = ConfigDict(frozen=True)
    built_in: tuple[str, ...]
    columns: tuple[ColumnIndicator, ...]
    groups: dict[str, Group]
    periods: tuple[str, ...]
    known_words: dict[int, tuple[int, ...]]  # the word codes met in training, by a category column's position

    @cached_property
    def indicators(self) -> dict[str, Indicator]:
        built_in = {name: vocabulary.INDICATORS[name] for name in self.built_in}
        return built_in | {column.name: column.indicator for column in self.columns}

    @property
    def size(self) -> int:
        return len(self.indicators) * len(self.groups) * len(STATISTICS) * len(CONDITIONS) * len(self.periods)

    def features(self) -> Iterator[Feature]:
        return map(Feature._make, product(self.indicators, self.groups, STATISTICS, CONDITIONS, self.periods))

    def describe(self, feature: Feature) -> Input:
        indicator, statistic = self.indicators[feature.indicator], STATISTICS[feature.statistic]
        template = (indicator.is_flag and statistic.flag_text) or statistic.text
        parts = (
            template.format(quantity=indicator.quantity, events=indicator.events),
            self.groups[feature.group].text,
            CONDITIONS[feature.condition],
            PERIODS[feature.period].text,
        )
        whole = {
            "share_of_products": "on all loans",
            "share_of_days": "on any day",
            "ratio_to_longer": PERIODS[PERIODS[feature.period].longer].text,
        }.get(feature.statistic)
        text = " ".join(filter(None, parts)) + (f", as a share of that {whole}" if whole else "")
        return Input(feature.name, text, indicator.topic, indicator.column)

    def direction(self, feature: Feature) -> Direction:
        if feature.condition != "any_day":  # an early payment that comes later changes its weekday
            return Direction.UNCLEAR
        moved, follows = self.indicators[feature.indicator].direction, STATISTICS[feature.statistic].follows
        return Direction.UNCLEAR if moved and not follows else Direction(moved * follows)


def learn_axes(moments: Moments, policy: Policy, words: Mapping[int, str], preset: str) -> Axes:
    """Fit the axes to the products, terms and columns of these moments. No label is used."""
    paper = preset == "paper"
    rows, steps = moments.instalments, moments.instalments["step"]
    groups = {"all": Group(text="", others=True)}
    groups |= _commonest_groups("product", rows["product"][steps], words, 2 if paper else 3)
    groups |= _term_groups((rows["due_day"] - rows["start_day"])[steps & (rows["start_day"] != NO_DAY)])
    if not paper:
        groups |= _commonest_groups("lender", rows["lender"][steps], words, 1)

    columns, known_words = [], {}
    for position, column in enumerate(policy.indicators):
        if not np.isnan(moments.indicator_numbers[steps, position]).all():
            columns.append(ColumnIndicator(column=column, position=position))
            if not paper:
                columns.append(ColumnIndicator(column=column, position=position, to_principal=True))
        codes = [code for code in _by_frequency(moments.indicator_words[steps, position]) if code != NO_WORD]
        columns += [ColumnIndicator(column=column, position=position, word=words[c]) for c in codes[:FLAGS_A_COLUMN]]
        if 0 < len(codes) <= FREE_TEXT_WORDS:
            known_words[position] = tuple(codes)
    return Axes(
        built_in=tuple(vocabulary.PAPER_INDICATORS if paper else vocabulary.INDICATORS),
        columns=tuple(columns),
        groups=groups,
        periods=tuple(vocabulary.PAPER_PERIODS if paper else PERIODS),
        known_words=known_words,
    )


def _by_frequency(codes: Ints) -> list[int]:
    distinct, counts = np.unique(codes, return_counts=True)
    return [int(code) for code in distinct[np.argsort(-counts, kind="stable")]]


def _commonest_groups(
    by: Literal["product", "lender"], codes: Ints, words: Mapping[int, str], count: int
) -> dict[str, Group]:
    """The commonest, all but that, and the next commonest. Empty groups keep the axis at its size."""
    groups = {}
    for rank, code in enumerate(_by_frequency(codes)[:count] or [NO_WORD]):
        word = "" if code == NO_WORD else words[code]
        text = f'of {by} "{word}"' if word else f"with no {by} named"
        groups[f"{by}={word}"] = Group(text=f"on loans {text}", by=by, low=code, high=code)
        if rank == 0:
            text = f"other than those {text}"
            groups[f"{by}!={word}"] = Group(text=f"on loans {text}", by=by, low=code, high=code, others=True)
    for rank in range(len(groups), count + 1):
        groups[f"no_{by}_{rank}"] = Group(text=f"on loans of a {by} that the portfolio lacks")
    return groups


def _term_groups(terms: Ints) -> dict[str, Group]:
    """Thirds of the days from a loan's start to a due date, as far as ties allow."""
    short, medium = np.quantile(terms, [1 / 3, 2 / 3], method="lower").tolist() if len(terms) else (31, 183)
    if medium == short:
        longer = terms[terms > short]
        medium = int(np.quantile(longer, 0.5, method="lower")) if len(longer) else short + 1
    return {
        f"term<={short}": Group(text=f"for terms of up to {short} days", by="term", low=NO_DAY, high=short),
        f"term={short + 1}-{medium}": Group(
            text=f"for terms of {short + 1} to {medium} days", by="term", low=short + 1, high=medium
        ),
        f"term>{medium}": Group(text=f"for terms of over {medium} days", by="term", low=medium + 1, high=-NO_DAY),
    }
