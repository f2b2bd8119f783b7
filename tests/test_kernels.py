import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from app.kernels import first_place

CODES = st.integers(0, 5) | st.integers(2**32 - 5, 2**32 - 1) | st.integers(0, 2**32 - 1)  # some share a slot


@given(st.lists(CODES, max_size=40))
def test_each_code_keeps_the_place_where_it_was_first_met(codes):
    table = np.full(2 * len(codes), -1)
    assert [first_place(table, code, place) for place, code in enumerate(codes)] == list(map(codes.index, codes))
