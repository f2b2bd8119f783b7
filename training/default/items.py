"""The sources, months and items that patterns are made of, as they suit one portfolio."""

from collections.abc import Iterator, Mapping

import numpy as np

from app.features.inquiry_months import MOST_MONTHS, months_back
from app.features.inquiry_sources import ANY, Source
from app.features.itemsets import APPLICATIONS, INSTITUTIONS, Item, Itemsets
from app.history.moments import Moments
from app.history.policy import Policy
from app.kernels import Ints, Records
from training.fitting import Samples
from training.selection.chimerge import chimerge

MOST_TYPES = 24  # rarer ones count only in their groups and among all inquiries
LEAST_APPLICANTS = 0.005  # the share of samples that a type needs
FREQUENCY_BINS = 3
LEAST_BIN_SHARE = 0.05
LARGEST_COUNT = 255  # in one month; larger counts share its bin
SIGNIFICANT = 3.84  # chi-square at 5%, with one degree of freedom
WINDOWS = (12, 24, 36, 48, MOST_MONTHS)
ENOUGH_MONTHS = 3.0  # with an inquiry, for the average applicant


def learn_sources(moments: Moments, policy: Policy, words: Mapping[int, str]) -> list[Source]:
    owners, inquiries = _applications(moments)
    pairs = np.unique(owners << 32 | inquiries["institution_type"])
    codes, applicants = np.unique(pairs & 0xFFFFFFFF, return_counts=True)
    common = [
        rank for rank in np.argsort(-applicants, kind="stable") if applicants[rank] >= LEAST_APPLICANTS * len(moments)
    ]
    types = sorted(words[int(codes[rank])] for rank in common[:MOST_TYPES])
    groups = [Source("group", name, members) for name, members in sorted(policy.inquiries.groups.items()) if members]
    return [*(Source("type", word, (word,)) for word in types), *groups, ANY]


def learn_months(moments: Moments) -> int:
    """The shortest window in which there is order to find, or that holds nearly all the inquiries."""
    owners, inquiries = _applications(moments)
    ages = months_back(inquiries["day"], moments.asked["today"][owners])
    active = np.unique(owners << 32 | ages) & 0xFFFFFFFF
    wanted = min(ENOUGH_MONTHS * len(np.unique(owners)), 0.9 * len(active))
    return next((months for months in WINDOWS if (active < months).sum() >= wanted), MOST_MONTHS)


def frequency_items(samples: Samples, months: int, sources: list[Source], *, open_ended: bool) -> list[Item]:
    """An item for each bin of each source's monthly counts."""
    counter = Itemsets(months, sources, [])
    good, bad = (
        counter.frequencies(samples.moments.take(np.flatnonzero(samples.labels == label)), LARGEST_COUNT)
        for label in (0, 1)
    )
    return [
        Item(source, measure, low, None if open_ended else high)
        for source in range(len(sources))
        for measure in (APPLICATIONS, INSTITUTIONS)
        for low, high in _bins(good[source, measure], bad[source, measure])
        if low > 1 or not open_ended
    ]


def _bins(good: Ints, bad: Ints) -> Iterator[tuple[int, int | None]]:
    """ChiMerge on the months with an application, each month carrying its borrower's label."""
    counts = 1 + np.flatnonzero((good + bad)[1:])
    if len(counts) < 2:
        return
    least = LEAST_BIN_SHARE * (good + bad)[1:].sum()
    starts = chimerge(
        good[counts].astype(np.float64), bad[counts].astype(np.float64), FREQUENCY_BINS, least, SIGNIFICANT, 0
    )
    if cuts := counts[starts[1:]].tolist():
        yield from zip([1, *cuts], [*(cut - 1 for cut in cuts), None], strict=True)


def _applications(moments: Moments) -> tuple[Ints, Records]:
    """The inquiries that hold an application, and the moment of each."""
    owners = np.repeat(np.arange(len(moments)), np.diff(moments.inquiry_offsets))
    applied = moments.inquiries["count"] > 0
    return owners[applied], moments.inquiries[applied]
