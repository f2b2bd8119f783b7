"""Are the reasons true of the model? `python -m benchmarks.faithfulness HOME`, for a trained LATECAST_HOME.

For the riskiest fifth of the samples, the top reason's inputs are set to the reference. That should lower the risk,
and by more than doing the same to another of the borrower's groups, picked at random. No label is used.
"""

import argparse
from pathlib import Path
from typing import NamedTuple

import numpy as np

from app.history.book import Book
from app.history.moments import Moments
from app.models.bundle import Bundle
from app.models.reasons import Group
from app.scoring.explanation import accounts_of
from app.settings import Settings
from app.store import ledger, registry
from app.store.database import Database, reading
from training.samples import samples_for


class Faithfulness(NamedTuple):
    riskiest: int
    lowered: float  # the share whose risk fell; one without any reason counts as not lowered
    top_fall: float  # mean, in log-odds
    other_fall: float
    beats_other: float  # the share for whom the top reason's fall is the larger
    largest_gap: float  # between base plus contributions and the served log-odds


def faithfulness(bundle: Bundle, model: str, moments: Moments, words: dict[int, str], most: int) -> Faithfulness:
    """On at most `most` of the moments, drawn at random."""
    predictor, random = bundle.models[model], np.random.default_rng(0)
    moments = moments.take(np.sort(random.permutation(len(moments))[:most]))
    inputs = predictor.inputs(moments)
    served = predictor.predict(inputs).log_odds
    riskiest = np.argsort(-served, kind="stable")[: len(served) // 5]

    def fall(sample: int, group: Group) -> float:
        names = {contribution.name for contribution in group.contributions}
        return float(served[sample] - predictor.at_reference(inputs[sample : sample + 1], names)[0])

    falls, gaps = [], []
    explained = accounts_of(bundle, moments.take(riskiest), {model: inputs[riskiest]}, words, {})
    for sample, accounts in zip(riskiest, explained, strict=True):
        base, groups, reasons, _ = accounts[model]
        falls.append((fall(sample, groups[0]) if reasons else 0, fall(sample, groups[random.integers(1, len(groups))])))
        gaps.append(abs(base + sum(group.log_odds for group in groups) - float(served[sample])))
    top, other = np.array(falls).T
    # A fall within float32's rounding is none.
    return Faithfulness(len(top), (top > 1e-4).mean(), top.mean(), other.mean(), (top > other).mean(), max(gaps))


def load(home: Path) -> tuple[Bundle, Book]:
    """The live bundle, and the stored portfolio."""
    database = Database.open(Settings.model_construct(home=home))
    with reading(database.service) as connection:
        bundle = registry.load_champion(connection)
    with reading(database.ledger) as connection:
        return bundle, ledger.read_book(connection)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("homes", nargs="+", type=Path)
    homes = parser.parse_args().homes
    print(
        "| Home | Model | Riskiest fifth | Risk fell | Mean fall | Random other group | Top fell more | Largest gap |"
    )
    print("|---" * 8 + "|")
    for home in homes:
        bundle, book = load(home)
        for model in ("overdue", "default"):
            if model not in bundle.models:
                continue
            moments = samples_for(book, model, 0)[0].moments
            found = faithfulness(bundle, model, moments, book.histories.words(), most=10_000)
            print(
                f"| {home.name} | {model} | {found.riskiest:,} | {found.lowered:.1%} | {found.top_fall:.3f} "
                f"| {found.other_fall:.3f} | {found.beats_other:.1%} | {found.largest_gap:.0e} |"
            )


if __name__ == "__main__":
    main()
