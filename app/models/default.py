"""The default model: a booster on the patterns of a borrower's inquiries, and on aggregates of their history."""

from collections.abc import Collection
from functools import cached_property

import numpy as np
import orjson
from pydantic import BaseModel

from app.features.topics import Input
from app.history.moments import Moments
from app.history.policy import Policy
from app.kernels import Flags, Floats
from app.models.default_grid import InquiryGrid, inquiry_grid
from app.models.default_inputs import Aggregates, AggregateSpec, PatternSet, PatternSpec
from app.models.default_shapley import Leaves
from app.models.default_trees import Trees
from app.models.predictor import Attribution, Contribution, Files, Prediction

SPEC_FILE, BOOSTER_FILE = "model.json", "booster.json"


class DefaultSpec(BaseModel):
    """The log-odds are `intercept` plus `slope` times the sum of the booster's trees."""

    aggregates: AggregateSpec
    patterns: PatternSpec
    slope: float
    intercept: float


class DefaultModel:
    def __init__(self, files: Files) -> None:
        self._spec = DefaultSpec.model_validate_json(files[SPEC_FILE])
        self._booster = files[BOOSTER_FILE]
        self._aggregates = Aggregates(self._spec.aggregates)
        self._patterns = PatternSet(self._spec.patterns)
        self.columns = [*self._aggregates.columns, *self._patterns.columns]
        self._trees = Trees.of(orjson.loads(self._booster), self._spec.slope, self._spec.intercept, len(self.columns))

    def inputs(self, moments: Moments) -> Floats:
        return np.concatenate((self._aggregates.values(moments), self._patterns.values(moments)), axis=1)

    def unseen(self, moments: Moments) -> Flags:
        return self._aggregates.unseen(moments)

    def predict(self, inputs: Floats) -> Prediction:
        return Prediction(self._trees.log_odds(inputs), None)

    def attribute(self, inputs: Floats) -> list[Attribution]:
        attributions = []
        for row, parts in zip(inputs.tolist(), self._leaves.shapley_values(inputs).tolist(), strict=True):
            contributions = [
                Contribution(name, text if value == 1 else otherwise, topic, part, column)
                for (name, text, topic, column), otherwise, value, part in zip(
                    self.columns, self._unmatched_texts, row, parts, strict=True
                )
            ]
            attributions.append(Attribution(self._base, contributions))
        return attributions

    def at_reference(self, inputs: Floats, names: Collection[str]) -> Floats:
        unknown = np.array([column.name in names for column in self.columns])
        return self._spec.intercept + self._leaves.total(inputs, unknown)

    def matched(self, row: Floats) -> list[Input]:
        """The patterns that one row of inputs matches."""
        flags = row.ravel()[len(self._aggregates.columns) :].tolist()
        return [column for column, flag in zip(self._patterns.columns, flags, strict=True) if flag]

    def inquiry_grid(self, moments: Moments, moment: int = 0) -> InquiryGrid:
        return inquiry_grid(self._patterns, moments, moment)

    @cached_property
    def _leaves(self) -> Leaves:
        return Leaves.of(orjson.loads(self._booster), self._spec.slope)

    @cached_property
    def _base(self) -> float:
        anyone = np.zeros((1, len(self.columns)), np.float32)
        return float(self.at_reference(anyone, {column.name for column in self.columns})[0])

    @cached_property
    def _unmatched_texts(self) -> list[str]:
        """What to say of each input when it is not 1: the text of a flag or a pattern would then be untrue."""
        texts = [column.text for column in self._aggregates.columns]
        for index, column in enumerate(self._aggregates.context_columns):
            if "=" in column.name:
                texts[index] = f"Whether {column.text[:1].lower()}{column.text[1:]}"
        window = "month" if self._spec.patterns.months == 1 else f"{self._spec.patterns.months} months"
        return texts + [f'Nothing in the last {window} fits "{column.text}"' for column in self._patterns.columns]


def load(files: Files, policy: Policy) -> DefaultModel:
    return DefaultModel(files)
