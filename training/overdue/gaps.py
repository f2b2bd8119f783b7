"""Takes from some samples what a request may lack: its terms, or any history at all."""

from dataclasses import replace

import numpy as np

from app.history.moments import Moments
from app.history.records import NO_LOAN
from app.kernels import Flags

BLANKED = 0.12  # half of these lose all their terms, and half lose some
EMPTIED = 0.05
_TERMS = ("principal", "due_amount", "due_day", "product", "lender")


def with_gaps(moments: Moments, seed: int, *, newcomers: bool) -> Moments:
    """With `newcomers`, some lose their history too. A seed makes the same gaps in any batch of the same size."""
    random = np.random.default_rng(seed)
    emptied = random.random(len(moments)) < EMPTIED * newcomers
    blank = moments.without_terms(random.random(len(moments)) < np.where(emptied, 0.5, BLANKED))
    partly = random.random(len(moments)) < 0.5
    for field in _TERMS:
        kept = partly & (random.random(len(moments)) < 0.5)
        blank.asked[field][kept] = moments.asked[field][kept]
    return _without_history(blank, emptied) if newcomers else blank


def _without_history(moments: Moments, emptied: Flags) -> Moments:
    asked, lengths = moments.asked.copy(), np.diff(moments.instalment_offsets)
    asked["loan"][emptied], asked["instalment"][emptied], asked["days_behind"][emptied] = NO_LOAN, -1, 0
    kept = np.flatnonzero(np.repeat(~emptied, lengths))
    return replace(
        moments,
        asked=asked,
        instalments=np.take(moments.instalments, kept),
        instalment_offsets=np.concatenate(([0], np.cumsum(lengths * ~emptied))),
        indicator_numbers=moments.indicator_numbers[kept],
        indicator_words=moments.indicator_words[kept],
    )
