"""Computes any list of the cube's features: 42 for one request, or a block of thousands in training."""

from collections.abc import Sequence

import numpy as np

from app.features.cube.axes import Axes, Feature
from app.features.cube.layout import GROUP_BIT, Layout, Rules, indicator_rows
from app.features.cube.statistics import fill
from app.features.cube.vocabulary import CONDITIONS, PERIODS, STATISTICS
from app.history.moments import Moments
from app.history.words import NO_WORD
from app.kernels import Flags, Floats

_STATISTICS = {name: number for number, name in enumerate(STATISTICS)}
_PERIODS = {name: number for number, name in enumerate(PERIODS)}
_CONDITIONS = {name: 1 << bit for bit, name in enumerate(CONDITIONS)}


class Plan:
    def __init__(self, axes: Axes, features: Sequence[Feature]) -> None:
        self._rules = Rules.of(axes)
        indicators, groups = indicator_rows(axes), {name: 1 << bit for bit, name in enumerate(axes.groups, GROUP_BIT)}
        by_slice: dict[tuple[int, int, int], list[tuple[int, int, int, int]]] = {}
        for row, (indicator, group, statistic, condition, period) in enumerate(features):
            longer = PERIODS[period].longer if statistic == "ratio_to_longer" else period
            spec = _STATISTICS[statistic], _PERIODS[period], _PERIODS[longer], row
            by_slice.setdefault((groups[group], _CONDITIONS[condition], indicators[indicator]), []).append(spec)
        slices, specs = [], []
        for key, its_specs in sorted(by_slice.items()):
            specs += sorted(its_specs)
            statistics, periods, longer_periods, _ = zip(*its_specs, strict=True)
            slices.append((*key, _mask(statistics), _mask(periods + longer_periods), len(specs)))
        self._slices = np.array(slices, np.int64).reshape(-1, 6)
        self._specs = np.array(specs, np.int64).reshape(-1, 4)

        names = {feature.indicator for feature in features}
        used = {column.position for column in axes.columns if column.word is not None and column.name in names}
        self._known_words = {at: {NO_WORD, *codes} for at, codes in axes.known_words.items() if at in used}

    def derive(self, moments: Moments) -> Floats:
        """A float32 row for each moment."""
        return np.ascontiguousarray(self.by_feature(self._rules.lay_out(moments)).T)

    def by_feature(self, layout: Layout) -> Floats:
        """A float32 row for each feature."""
        out = np.empty((len(self._specs), len(layout.offsets) - 1), np.float32)
        fill(out, *layout, self._slices, self._specs)
        return out

    def unseen(self, moments: Moments) -> Flags:
        """Which moments hold a word that training never met, in a column that these features use."""
        unseen = np.zeros(len(moments), np.bool_)
        for position, known in self._known_words.items():
            words = moments.indicator_words[:, position]
            if new := set(words.tolist()) - known:
                rows = np.flatnonzero(np.isin(words, list(new)))
                unseen[np.searchsorted(moments.instalment_offsets, rows, side="right") - 1] = True
        return unseen


def _mask(numbers: Sequence[int]) -> int:
    return sum(1 << number for number in set(numbers))
