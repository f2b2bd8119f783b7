"""A few cells are matched by Python and many by Polars, so each pattern must mean the same to both."""

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from app.portfolio import dates, extras, texts
from app.portfolio.sheet import NO_VALUE, cut, is_one_of, matches

PIECES = [*"0159.,-+'() eET:/\t\n\0\x1c$€\u00a0\u2212\u0661", "00", "234", "2026-03-10", "10:00", "Mar", "MAY", "NaN"]
CELLS = st.lists(
    st.lists(st.sampled_from(PIECES), max_size=6).map(lambda pieces: "".join(pieces).strip() or None), max_size=20
)
PATTERNS = [
    *(texts._CONTROL, texts._ROUNDED, texts._WHOLE, texts._NAMED_BY_DATE),
    *(extras._NUMBER, extras._DATE, extras._ONE_WAY, extras._ISO, extras._PLAIN_WORDS),
]


@settings(max_examples=100)
@given(CELLS)
def test_a_cell_reads_the_same_among_few_as_among_many(cells):
    few, many = (pl.Series(cells + ["x"] * more, dtype=pl.String) for more in (0, 100))
    for pattern in PATTERNS:
        assert matches(few, pattern).to_list() == matches(many, pattern).to_list()[: len(cells)], pattern
    assert is_one_of(few, NO_VALUE).to_list() == is_one_of(many, NO_VALUE).to_list()[: len(cells)]
    for short, long in zip(cut(few, dates._CLOCK_PART), cut(many, dates._CLOCK_PART), strict=True):
        assert short.to_list() == long.to_list()[: len(cells)]


@pytest.mark.parametrize("sign", ["$", "£", "€", "₹", "₦", "֏", "៛"])
def test_any_currency_sign_may_stand_beside_a_number(sign):
    assert matches(pl.Series([f"{sign}5", f"5 {sign}"]), extras._NUMBER).all()
