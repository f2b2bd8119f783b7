from datetime import date, timedelta

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from app.features.inquiry_counts import MEASURE_NUMBERS, InquiryCounts
from app.features.inquiry_months import months_back
from app.features.inquiry_sources import ANY, Source
from app.features.itemsets import APPLICATIONS, INSTITUTIONS, Item, Itemsets
from app.features.patterns import Matcher, latest_match, pattern_name, pattern_text
from app.history.calendar import day_number
from tests.reference import inquiries as reference
from tests.reference.inquiries import Inquiry, moments_of

TODAY = date(2026, 3, 30)
BANK, P2P, MICROLOAN = (Source("type", word, (word,)) for word in ("bank", "p2p", "microloan"))
SOURCES = [BANK, P2P, MICROLOAN, Source("group", "online", ("p2p", "microloan")), ANY]
ITEMS = [
    Item(source, measure, *span)
    for source in range(len(SOURCES))
    for measure in (APPLICATIONS, INSTITUTIONS)
    for span in ((1, None), (1, 1), (2, 3), (4, None))
]


@st.composite
def portfolios(draw):
    today = draw(st.dates(date(2023, 1, 1), date(2025, 1, 1)))
    inquiry = st.builds(
        Inquiry,
        (st.integers(0, 70) | st.integers(0, 2100)).map(lambda age: today - timedelta(age)),
        st.sampled_from(["bank", "p2p", "microloan", "never met"]),
        st.sampled_from([None, "a", "b", "c"]),
        st.sampled_from([1, 1, 0, 3]),
        st.integers(1, 2),
    ).filter(lambda each: each.institutions <= max(each.applications, 1))
    return draw(st.lists(st.lists(inquiry, max_size=14), min_size=1, max_size=3)), today


@given(portfolios(), st.sampled_from([1, 2, 12, 64]))
def test_masks_equal_the_plain_itemsets(portfolio, months):
    histories, today = portfolio
    sequences = [reference.sequence_of(history, today, months, SOURCES, ITEMS) for history in histories]
    itemsets = Itemsets(months, SOURCES, ITEMS)
    masks = itemsets.masks(moments_of(histories, today))
    assert masks.tolist() == reference.masks_of(sequences, len(ITEMS)).tolist()
    for one, item in enumerate(ITEMS):
        implied = [other for other in range(len(ITEMS)) if itemsets.implies(item, ITEMS[other])]
        assert not (masks[:, [one]] & ~masks[:, implied]).any()


@given(portfolios())
def test_frequencies_count_the_months_with_each_count(portfolio):
    histories, today = portfolio
    expected = np.zeros((len(SOURCES), 2, 4), int)
    for history in histories:
        for index, source in enumerate(SOURCES):
            for applications, institutions in reference.monthly_counts(history, today, 12, source):
                expected[index, [0, 1], [min(applications, 3), min(institutions, 3)]] += 1
    found = Itemsets(12, SOURCES, []).frequencies(moments_of(histories, today), 3)
    assert found[:, :, 1:].tolist() == expected[:, :, 1:].tolist()


@given(portfolios())
def test_counts_and_ages_equal_plain_ones(portfolio):
    histories, today = portfolio
    wanted = [(source, measure) for source in range(len(SOURCES)) for measure in MEASURE_NUMBERS]
    found = InquiryCounts(SOURCES, wanted).values(moments_of(histories, today))
    for history, row in zip(histories, found, strict=True):
        expected = []
        for source in SOURCES:
            days = [each.day for each in reference.went_to(source, history) for _ in range(each.applications)]
            ages = [(today - day).days for day in days] or [np.nan]
            within = [sum(reference.months_back(day, today) < months for day in days) for months in (1, 3, 6, 12, 24)]
            share = len(days) / (sum(each.applications for each in history) or np.nan)
            expected += [*within, len(days) - within[-1], len(days), min(ages), max(ages), np.mean(ages), share]
        np.testing.assert_allclose(row, expected, rtol=1e-6)


def test_a_monthly_total_gives_the_same_items_as_its_applications():
    total = [Inquiry(date(2026, 2, 28), "p2p", applications=3, institutions=2), Inquiry(TODAY, "bank", None, 0, 0)]
    single = [Inquiry(date(2026, 3, day), "p2p", name) for day, name in ((2, "a"), (9, "b"), (20, "a"))]
    masks = Itemsets(12, SOURCES, ITEMS).masks(moments_of([total, single], TODAY))
    assert masks[0].tolist() == masks[1].tolist()
    assert masks[0, ITEMS.index(Item(1, INSTITUTIONS, 2, 3))] == 1 << 11


@pytest.mark.parametrize("shift", [0, 1], ids=["month starts", "month ends"])
def test_monthly_totals_fall_in_a_month_each_whatever_the_day(shift):
    totals = np.array([day_number(date(2023 + month // 12, month % 12 + 1, 1)) - shift for month in range(36)])
    for today in range(day_number(date(2024, 1, 1)), day_number(date(2025, 4, 1))):
        known = totals[totals <= today]
        assert months_back(known, today).tolist() == list(reversed(range(len(known))))


itemsets_of_four = st.sets(st.integers(0, 3), max_size=3)
patterns = st.lists(itemsets_of_four.filter(bool).map(sorted).map(tuple), min_size=1, max_size=3).map(tuple)


@given(st.lists(itemsets_of_four, max_size=7), st.sampled_from([0, 57]), st.lists(patterns, max_size=5))
def test_the_matcher_equals_the_plain_one(sequence, empty_months, wanted):
    sequence = [set()] * empty_months + sequence
    masks = reference.masks_of([sequence], 4)
    expected = [reference.matches(pattern, sequence) for pattern in wanted]
    assert Matcher(wanted)(masks)[0].tolist() == expected
    for pattern, matched in zip(wanted, expected, strict=True):
        months = latest_match(pattern, masks[0].tolist())
        assert (months is not None) == matched
        if months:
            assert months == sorted(set(months))
            assert all(set(itemset) <= sequence[month] for itemset, month in zip(pattern, months, strict=True))


@pytest.mark.parametrize(
    ("months", "name", "text"),
    [
        ([[Item(0)]], "type=bank", "applied to a bank"),
        (
            [[Item(2)], [Item(1, INSTITUTIONS, 2, 2)]],
            "type=microloan > type=p2p institutions 2",
            "applied to a microloan lender, then to 2 p2p lenders in a later month",
        ),
        (
            [[Item(0), Item(3)], [Item(1, APPLICATIONS, 1, 1)]],
            "type=bank & group=online > type=p2p applications 1",
            "applied to a bank and to an online lender in one month, "
            "then exactly once to a p2p lender in a later month",
        ),
        (
            [[Item(1), Item(3, APPLICATIONS, 3)]],
            "type=p2p & group=online applications 3+",
            "applied to a p2p lender and a total of 3 or more times to online lenders in one month",
        ),
        ([[Item(4, INSTITUTIONS, 2, 5)]], "any institutions 2-5", "applied to between 2 and 5 lenders in one month"),
    ],
)
def test_a_pattern_has_a_stable_name_and_a_plain_sentence(months, name, text):
    items = [item for month in months for item in month]
    pattern, itemsets = tuple(tuple(map(items.index, month)) for month in months), Itemsets(12, SOURCES, items)
    assert pattern_name(pattern, itemsets) == f"pattern:{name}"
    assert pattern_text(pattern, itemsets) == text
