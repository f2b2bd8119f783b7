"""How many applications a borrower made, and how recently: what patterns, which know only order, cannot say."""

from collections.abc import Sequence

import numpy as np

from app.features.inquiry_months import PLACES, month_of
from app.features.inquiry_sources import Source, membership, type_row
from app.features.topics import Input, Topic
from app.history.moments import Moments
from app.kernels import Flags, Floats, Ints, Records, kernel

_WINDOWS = (1, 3, 6, 12, 24)

# A name, a sentence, and whether more of it means more or more recent applications (1) or the reverse (-1).
# The kernel goes by this order.
_MEASURES = (
    ("last_month", "Applications to {} in the last month", 1),
    *((f"last_{months}_months", f"Applications to {{}} in the last {months} months", 1) for months in _WINDOWS[1:]),
    ("earlier", f"Applications to {{}} over {_WINDOWS[-1]} months ago", 0),
    ("all_history", "Applications to {} in the whole history", 0),
    ("days_since_last", "Days since the latest application to {}", -1),
    ("days_since_first", "Days since the first application to {}", -1),
    ("mean_age", "Average days since the applications to {}", -1),
    ("share", "Share of all applications that went to {}", 0),
)
MEASURE_NUMBERS = {name: number for number, (name, _, _) in enumerate(_MEASURES)}
_EARLIER, _ALL, _SINCE_LAST, _SINCE_FIRST, _MEAN_AGE, _SHARE = range(len(_WINDOWS), len(_MEASURES))


class InquiryCounts:
    def __init__(self, sources: Sequence[Source], wanted: Sequence[tuple[int, str]]) -> None:
        """`wanted` gives each column's source and measure."""
        self._membership = membership(sources)
        self._wanted = np.array([(source, MEASURE_NUMBERS[name]) for source, name in wanted], np.int64).reshape(-1, 2)
        self.columns, self.directions = [], []
        for source, measure in self._wanted.tolist():
            name, text, direction = _MEASURES[measure]
            lenders = f"{sources[source].lender}s"
            self.columns.append(
                Input(f"inquiries:{sources[source].name}.{name}", text.format(lenders), Topic.INQUIRIES)
            )
            self.directions.append(direction)

    def values(self, moments: Moments) -> Floats:
        rows = moments.asked, moments.inquiries, moments.inquiry_offsets
        return _counts(*rows, PLACES, *self._membership, self._wanted)


@kernel
def _counts(
    asked: Records, inquiries: Records, offsets: Ints, places: Ints, codes: Ints, members: Flags, wanted: Ints
) -> Floats:
    out = np.empty((len(asked), len(wanted)), np.float32)
    totals = np.empty((members.shape[1], _SHARE + 1))
    for moment in range(len(asked)):
        today, everywhere = asked[moment]["today"], 0.0
        totals[:] = 0
        for inquiry in inquiries[offsets[moment] : offsets[moment + 1]]:
            count, age = float(inquiry["count"]), today - inquiry["day"]
            if count == 0:
                continue
            everywhere += count
            month, row = month_of(places, inquiry["day"], today), type_row(codes, inquiry["institution_type"])
            window = 0
            for months in _WINDOWS:
                window += month >= months
            for source in range(members.shape[1]):
                if members[row, source]:
                    if totals[source, _ALL] == 0:
                        totals[source, _SINCE_FIRST] = age
                    totals[source, window] += count
                    totals[source, _ALL] += count
                    totals[source, _SINCE_LAST] = age
                    totals[source, _MEAN_AGE] += count * age
        for total in totals:
            for window in range(1, _EARLIER):
                total[window] += total[window - 1]
            total[_MEAN_AGE] /= total[_ALL]
            total[_SHARE] = total[_ALL] / everywhere
            if total[_ALL] == 0:
                total[_SINCE_LAST] = total[_SINCE_FIRST] = np.nan
        for column in range(len(wanted)):
            out[moment, column] = totals[wanted[column, 0], wanted[column, 1]]
    return out


@kernel
def unknown_types(inquiries: Records, offsets: Ints, known: Ints) -> Flags:
    """Which moments hold an application to a type whose code is not among the sorted `known`."""
    found = np.zeros(len(offsets) - 1, np.bool_)
    for moment in range(len(found)):
        for inquiry in inquiries[offsets[moment] : offsets[moment + 1]]:
            place = min(np.searchsorted(known, inquiry["institution_type"]), len(known) - 1)
            found[moment] |= inquiry["count"] > 0 and known[place] != inquiry["institution_type"]
    return found
