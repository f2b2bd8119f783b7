"""The cube's kernel beside Polars, DuckDB and featuretools, on a simulated portfolio, with equal values checked.

    python -m benchmarks.derivation

All derive the 17,640 features that all can express: the paper's cube with six statistics. Ours starts from the
instalments and writes every value. The others are handed the indicators and a flag for each group, time condition and
period, and may leave out borrowers without records. Each runs on one thread and drops a piece's values once it has
them, which is quickest. They take turns group by group.
"""

import argparse
from contextlib import ExitStack
from itertools import product

import numpy as np

from app.features.cube import Axes, Feature, Plan, learn_axes
from app.features.cube.layout import GROUP_BIT, MEMBER, Layout, Rules
from app.features.cube.vocabulary import CONDITIONS
from app.history.book import Book
from app.history.moments import Moments
from app.kernels import Floats
from benchmarks.libraries import Library, timed
from training.fitting import Samples
from training.samples import samples_for
from training.simulation import FIRST_PAPER, simulate

STATISTICS = ("sum", "mean", "min", "max", "std", "count")
BATCH = 250  # the first batch's values are compared


def first_paper(borrowers: int) -> tuple[Samples, Axes]:
    book = Book.from_rows(*simulate(borrowers, shape=FIRST_PAPER))
    samples = samples_for(book, "overdue", 0)[0]
    return samples, learn_axes(samples.moments, book.policy, book.histories.words(), "paper")


def load(peer: Library, axes: Axes, layout: Layout) -> None:
    """Hand the peer one flat table, with a row for each step."""
    borrowers = np.repeat(np.arange(len(layout.offsets) - 1, dtype=np.int32), np.diff(layout.offsets))
    bits = [*CONDITIONS, *(f"group_{group}" for group in range(len(axes.groups)))]
    assert len(CONDITIONS) == GROUP_BIT
    steps = {"borrower": borrowers, **dict(zip(axes.built_in, layout.values, strict=False))}
    steps |= {name: layout.facts[MEMBER] >> bit & 1 == 1 for bit, name in enumerate(bits)}
    steps |= {name: np.arange(len(borrowers)) < layout.ends[at, borrowers] for at, name in enumerate(axes.periods)}
    peer.call("load", steps, axes.built_in)


def in_batches(moments: Moments) -> list[Moments]:
    return [moments.take(rows) for rows in np.split(np.arange(len(moments)), range(BATCH, len(moments), BATCH))]


def ours(axes: Axes, layouts: list[Layout], group: int) -> Floats:
    """Derives every batch, and returns the first one's values by window, indicator, statistic and borrower."""
    name, members = list(axes.groups)[group], product(CONDITIONS, axes.periods, axes.built_in, STATISTICS)
    plan = Plan(axes, [Feature(indicator, name, each, day, period) for day, period, indicator, each in members])
    for layout in reversed(layouts):
        values = plan.by_feature(layout)
    return values.reshape(-1, len(axes.built_in), len(STATISTICS), values.shape[1])


def theirs(peer: Library, axes: Axes, group: int, expected: Floats, every: int = 1) -> float:
    """The CPU seconds that the peer takes for one group, judged by every nth window. Stops if it differs from us."""
    job = f"group_{group}", list(product(CONDITIONS, axes.periods))[::every]
    if peer.name == "featuretools":
        peer.call("prepare", *job)
    seconds = peer.call("derive", *job, BATCH)[1]
    for rows, wanted in zip(peer.call("results")[0], expected[::every], strict=True):
        found = np.full(wanted.shape, np.nan)
        found[..., rows[:, 0].astype(int)] = rows[:, 1:].T.reshape(*wanted.shape[:2], -1)
        found = np.where(np.isnan(found[:, 1:2]), np.nan, found)  # where there is no mean, their sum of nothing is 0
        np.testing.assert_allclose(found, wanted, rtol=1e-5, atol=1e-4, err_msg=f"{peer.name} differs from us")
    return seconds * every


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--borrowers", type=int, default=85_236)
    samples, axes = first_paper(parser.parse_args().borrowers)
    rules = Rules.of(axes)
    layout, batches = rules.lay_out(samples.moments), in_batches(samples.moments)
    ours(axes, [rules.lay_out(batches[0])], 0)  # loads the compiled kernel
    layouts, our_seconds = timed(list, map(rules.lay_out, batches))
    groups = range(len(axes.groups))
    with ExitStack() as stack:
        peers = [stack.enter_context(Library(name)) for name in ("Polars", "DuckDB", "featuretools")]
        seconds: dict[Library, list[float]] = {peer: [] for peer in peers}
        for peer in peers:
            load(peer, axes, layout)
        for group in groups:
            expected, spent = timed(ours, axes, layouts, group)
            our_seconds += spent
            for peer in peers:
                if peer.name != "featuretools":
                    seconds[peer].append(theirs(peer, axes, group, expected))
                elif group == groups[-1]:  # it is slow, so it does a third of one sparse group
                    seconds[peer].append(theirs(peer, axes, group, expected, every=3))

    millions = expected[..., 0].size * len(samples) / 1e6
    our_rate = millions * len(groups) / our_seconds
    print(f"{len(samples):,} borrowers, {layout.offsets[-1]:,} past repayments, equal values.")
    print("Million values a CPU second:")
    print(f"  {'latecast':<22}{our_rate:>8,.1f}")
    for peer, spent in seconds.items():
        rate = millions * len(spent) / sum(spent)
        print(f"  {peer.label:<22}{rate:>8,.1f}   latecast is {our_rate / rate:.1f}x as fast")


if __name__ == "__main__":
    main()
