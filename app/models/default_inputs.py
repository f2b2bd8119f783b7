"""The default model's inputs: aggregates of the question, the repayments and the inquiries, then the patterns."""

from functools import cached_property
from typing import Any

import numpy as np
from pydantic import BaseModel

from app.features.context import Context
from app.features.cube import Axes, Feature, Plan
from app.features.inquiry_counts import InquiryCounts, unknown_types
from app.features.inquiry_sources import Source
from app.features.itemsets import Item, Itemsets
from app.features.patterns import Matcher, Pattern, pattern_name, pattern_text
from app.features.topics import Input, Topic
from app.history.moments import Moments
from app.kernels import Flags, Floats


class AggregateSpec(BaseModel):
    context: dict[str, Any] | None  # None where the patterns stand alone
    axes: Axes
    features: list[Feature]
    sources: list[Source]
    counts: list[tuple[int, str]]
    known_types: list[int]  # sorted codes of the institution types met in training


class PatternSpec(BaseModel):
    months: int
    sources: list[Source]
    items: list[Item]
    patterns: list[Pattern]


class Aggregates:
    def __init__(self, spec: AggregateSpec) -> None:
        self.spec = spec
        self._context = None if spec.context is None else Context.from_dict(spec.context)
        self._plan = Plan(spec.axes, spec.features)
        self.counts = InquiryCounts(spec.sources, spec.counts)
        self._known_types = np.array(spec.known_types, np.uint32)
        self.context_columns = self._context.columns if self._context else ()
        self.columns = [*self.context_columns, *map(spec.axes.describe, spec.features), *self.counts.columns]

    def values(self, moments: Moments) -> Floats:
        parts = [self._context.values(moments)] if self._context else []
        if self.spec.features:
            parts.append(self._plan.derive(moments))
        return np.concatenate((*parts, self.counts.values(moments)), axis=1)

    def unseen(self, moments: Moments) -> Flags:
        unseen = unknown_types(moments.inquiries, moments.inquiry_offsets, self._known_types) | self._plan.unseen(
            moments
        )
        return unseen | self._context.unseen(moments) if self._context else unseen


class PatternSet:
    def __init__(self, spec: PatternSpec) -> None:
        self.spec = spec
        self.itemsets = Itemsets(spec.months, spec.sources, spec.items)
        self._matcher = Matcher(spec.patterns)

    @cached_property
    def columns(self) -> list[Input]:
        return [
            Input(pattern_name(pattern, self.itemsets), pattern_text(pattern, self.itemsets), Topic.INQUIRIES)
            for pattern in self.spec.patterns
        ]

    def values(self, moments: Moments) -> Floats:
        return self._matcher(self.itemsets.masks(moments))
