"""Each month of a borrower's inquiries as a set of items, and each item as a bit mask of months."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from app.features.inquiry_months import PLACES, month_of
from app.features.inquiry_sources import Source, membership, type_row
from app.history.moments import Moments
from app.history.words import NO_WORD
from app.kernels import Flags, Ints, Records, inline, kernel

APPLICATIONS, INSTITUTIONS = range(2)
MEASURES = ("applications", "institutions")


class Item(NamedTuple):
    """In one month, a source's count is from `low` to `high`. The defaults make the plain item."""

    source: int
    measure: int = APPLICATIONS
    low: int = 1
    high: int | None = None

    @property
    def plain(self) -> bool:
        return self.low == 1 and self.high is None


class Itemsets:
    def __init__(self, months: int, sources: Sequence[Source], items: Sequence[Item]) -> None:
        self.months = months
        self.sources = sources
        self.items = items
        self._membership = membership(sources)
        unbounded = np.iinfo(np.int64).max
        self._bounds = np.array([(*item[:3], item.high or unbounded) for item in items], np.int64).reshape(-1, 4)

    def masks(self, moments: Moments) -> Ints:
        """For each moment and item, the months that hold it. Bit 0 is the oldest month."""
        return _masks(
            moments.asked,
            moments.inquiries,
            moments.inquiry_offsets,
            PLACES,
            self.months,
            *self._membership,
            self._bounds,
        )

    def frequencies(self, moments: Moments, most: int) -> Ints:
        """For each source, measure and count up to `most`: the months of these moments that reach exactly it."""
        return _frequencies(
            moments.asked, moments.inquiries, moments.inquiry_offsets, PLACES, self.months, *self._membership, most
        )

    def implies(self, item: Item, other: Item) -> bool:
        """Whether a month that holds `item` is sure to hold `other`."""
        if not self.sources[other.source].covers(self.sources[item.source]):
            return False
        comparable = other.measure in (item.measure, APPLICATIONS)
        return comparable and other.high is None and other.low <= item.low


@inline
def _count_month(
    inquiries: Records, start: int, end: int, today: int, places: Ints, codes: Ints, members: Flags, counts: Ints
) -> tuple[int, int]:
    """Fill `counts` for the month of the inquiry at `start`. Returns that month, and where the next one starts."""
    month = month_of(places, inquiries[start]["day"], today)
    stop, named = start, 0
    while stop < end and month_of(places, inquiries[stop]["day"], today) == month:
        named += inquiries[stop]["institution"] != NO_WORD
        stop += 1
    # Sorting brings an institution's rows together; the third row of `counts` remembers the last one counted.
    order = np.argsort(inquiries[start:stop]["institution"]) if named > 1 else counts[0, :0]
    counts[:] = 0
    for step in range(stop - start):
        inquiry = inquiries[start + (order[step] if named > 1 else step)]
        if inquiry["count"] == 0:
            continue
        row, institution = type_row(codes, inquiry["institution_type"]), inquiry["institution"]
        for source in range(members.shape[1]):
            if members[row, source]:
                counts[APPLICATIONS, source] += inquiry["count"]
                if institution == NO_WORD:
                    counts[INSTITUTIONS, source] += inquiry["institutions"]
                elif counts[2, source] != institution:
                    counts[INSTITUTIONS, source] += 1
                    counts[2, source] = institution
    return month, stop


@inline
def _window_start(inquiries: Records, start: int, end: int, today: int, places: Ints, months: int) -> int:
    while end > start and month_of(places, inquiries[end - 1]["day"], today) < months:
        end -= 1
    return end


@kernel
def _masks(
    asked: Records,
    inquiries: Records,
    offsets: Ints,
    places: Ints,
    months: int,
    codes: Ints,
    members: Flags,
    bounds: Ints,
) -> Ints:
    masks = np.zeros((len(asked), len(bounds)), np.uint64)
    counts = np.zeros((3, members.shape[1]), np.int64)
    for moment in range(len(asked)):
        today, end = asked[moment]["today"], offsets[moment + 1]
        start = _window_start(inquiries, offsets[moment], end, today, places, months)
        while start < end:
            month, start = _count_month(inquiries, start, end, today, places, codes, members, counts)
            for item in range(len(bounds)):
                count = counts[bounds[item, 1], bounds[item, 0]]
                holds = (bounds[item, 2] <= count) & (count <= bounds[item, 3])
                masks[moment, item] |= np.uint64(holds) << np.uint64(months - 1 - month)
    return masks


@kernel
def _frequencies(
    asked: Records, inquiries: Records, offsets: Ints, places: Ints, months: int, codes: Ints, members: Flags, most: int
) -> Ints:
    frequencies = np.zeros((members.shape[1], 2, most + 1), np.int64)
    counts = np.zeros((3, members.shape[1]), np.int64)
    for moment in range(len(asked)):
        today, end = asked[moment]["today"], offsets[moment + 1]
        start = _window_start(inquiries, offsets[moment], end, today, places, months)
        while start < end:
            _, start = _count_month(inquiries, start, end, today, places, codes, members, counts)
            for source in range(members.shape[1]):
                for measure in range(2):
                    frequencies[source, measure, min(counts[measure, source], most)] += 1
    return frequencies
