"""Our binning beside toad's and OptBinning's, on features of the cube of a simulated portfolio.

    python -m benchmarks.binning

Each cuts features drawn at random into at most five intervals, on one thread, in turns. Ours starts from raw values
and ends with weights of evidence and their gain in each fold. toad is handed the edges of our pre-bins,
which is quickest for it, and must find our cuts. OptBinning solves another problem, so only the information
value of its bins is compared.
"""

import argparse
import random

import numpy as np

from app.features.cube import NEVER, Axes, Plan
from app.features.cube.layout import Rules
from app.kernels import Floats, Ints
from benchmarks.derivation import first_paper
from benchmarks.libraries import Library, timed
from training.fitting import Samples
from training.selection import Binning
from training.selection.binning import Binned, bin_features
from training.selection.folds import Folds

MAX_BINS = 5
PLAIN = Binning(MAX_BINS, min_share=0.0, chi_square=0.0, shrinkage=0.0, cross_fit=False)  # the rule that toad has too
BLOCK, FOR_OPTBINNING, ROUNDS = 200, 40, 8


class Features:
    """Draws blocks of features that take more than one ordinary value."""

    def __init__(self, samples: Samples, axes: Axes) -> None:
        self.folds = Folds.deal(samples.labels.astype(np.int64), samples.borrowers, 0)
        self._axes, self._layout = axes, Rules.of(axes).lay_out(samples.moments.take(self.folds.rows))
        self._all, self._random = list(axes.features()), random.Random(0)

    def draw(self, count: int) -> Floats:
        values = Plan(self._axes, self._random.sample(self._all, 2 * count)).by_feature(self._layout)
        varied = [row for row in values if np.ptp(row[row < NEVER] if (row < NEVER).any() else 0) > 0]
        return np.array(varied[:count])

    def bin(self, values: Floats, binning: Binning = PLAIN) -> Binned:
        return bin_features(values, self.folds, binning, np.zeros(len(values)))


def with_toad(toad: Library, values: Floats, labels: Ints, binned: Binned) -> tuple[float, float]:
    """toad's CPU seconds for each feature: in all, and in ChiMerge alone. Stops if its cuts are not ours."""
    preparing = toad.call("pre_bin", values, binned.edges, labels, NEVER)[1]
    cuts, merging = toad.call("cuts", MAX_BINS)
    if differing := sum(
        theirs != np.flatnonzero(ours)[1:].tolist() for theirs, ours in zip(cuts, binned.starts, strict=True)
    ):
        raise SystemExit(f"toad's cuts differ from ours for {differing} of {len(cuts)} features.")
    return (preparing + merging) / len(values), merging / len(values)


def information_value(row: Floats, labels: Ints, cuts: Floats) -> float:
    bins = np.searchsorted([*cuts, NEVER, np.inf], row, side="right")
    good, bad = (np.bincount(bins[labels == label], minlength=len(cuts) + 3) + 0.5 for label in (0, 1))
    good, bad = good / good.sum(), bad / bad.sum()
    return float((bad - good) @ np.log(bad / good))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--borrowers", type=int, default=68_000)
    features = Features(*first_paper(parser.parse_args().borrowers))
    labels = features.folds.labels
    features.bin(features.draw(4))  # loads the compiled kernels
    seconds: dict[str, list[float]] = {}
    information = []
    with Library("toad") as toad, Library("OptBinning") as optbinning:
        for _ in range(ROUNDS):
            values = features.draw(BLOCK)
            binned, spent = timed(features.bin, values)
            cross_fitted = timed(features.bin, values, Binning())[1]
            in_all, merging = with_toad(toad, values, labels, binned)
            few = values[:FOR_OPTBINNING]
            cuts, optimal = optbinning.call("cuts", few.astype(float), labels, MAX_BINS, NEVER)
            for name, each in [
                ("latecast", spent / len(values)),
                ("latecast, cross-fitted", cross_fitted / len(values)),
                ("latecast's floor: one read", timed(np.max, values.view(np.int32))[1] / len(values)),
                (toad.label, in_all),
                (f"{toad.label}, ChiMerge alone", merging),
                (optbinning.label, optimal / len(few)),
            ]:
                seconds.setdefault(name, []).append(each)
            for row, edges, starts, theirs in zip(few, binned.edges, binned.starts, cuts, strict=False):
                information.append([information_value(row, labels, each) for each in (edges[starts][1:], theirs)])

    print(f"{len(labels):,} rows. Features a CPU second, the median of {ROUNDS} rounds:")
    for name, spent in seconds.items():
        lead = np.median(np.divide(spent, seconds["latecast"]))
        print(f"  {name:<28}{1 / np.median(spent):>9,.0f}", "" if "latecast" in name else f"  latecast is {lead:.0f}x")
    print("toad found the same cuts for every feature.")
    print("Mean information value: ours {:.4f}, OptBinning's {:.4f}.".format(*np.mean(information, axis=0)))


if __name__ == "__main__":
    main()
