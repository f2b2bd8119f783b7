"""The table of Guo and Chen (2022): patterns of inquiries beside eight baselines, and what each part adds.

    python -m benchmarks.second_paper [PORTFOLIO_FOLDER]

Without a folder it simulates a portfolio of the paper's shape. Our rows use five folds by borrower. The baselines
from libraries are slow, so they run on the first fold, some on a sample of its training borrowers.
"""

import argparse
import subprocess
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from app.features.inquiry_months import months_back
from app.history.book import Book
from app.history.words import word_code
from app.kernels import Floats, Ints
from benchmarks.default_accuracy import book_of, held_out_scores
from benchmarks.environments import python_with
from benchmarks.folds import Splits, folds, mean_auc, paired_interval
from training.default.items import learn_sources
from training.default.recipe import Recipe, recipe_for
from training.fitting import Samples
from training.samples import samples_for
from training.simulation import SECOND_PAPER, simulate

BORROWERS = 13_000
PEERS = ("aeon==1.6.0", "hmmlearn==0.3.3")
# Each one's name in the peer's script, and the most training borrowers that it is given.
LIBRARIES = {
    "DTW nearest neighbours": ("dtw", 3_000),
    "Proximity forest": ("proximity_forest", 2_000),
    "Shapelets": ("shapelets", 3_000),
    "Hidden Markov model": ("hidden_markov", 3_000),
}
BASELINES = [*LIBRARIES, "LSTM", "FCN", "MLSTM-FCN"]


def recipes(book: Book, samples: Samples) -> dict[str, Recipe]:
    paper, default = Recipe(), recipe_for("default", book.policy.inquiries, samples)
    inquiries_alone = replace(default, aggregates=False)
    return {
        "The paper's method": paper,
        "... without the minority threshold": replace(paper, default_support=None),
        "... without frequency items": replace(paper, frequency_items=None),
        "... without patterns: single items": replace(paper, longest=1, top_share=1.0),
        "... with the top 0.4%, for a higher cap": replace(paper, top_share=0.004),
        "The default preset's patterns alone": inquiries_alone,
        "The default preset without patterns": replace(default, longest=0),
        "The default preset": default,
    }


def monthly_counts(book: Book, samples: Samples, months: int) -> Ints:
    """Applications by sample, type and month, the oldest month first."""
    moments = samples.moments
    types = [each.word for each in learn_sources(moments, book.policy, book.histories.words()) if each.kind == "type"]
    owners = np.repeat(np.arange(len(moments)), np.diff(moments.inquiry_offsets))
    ages = months_back(moments.inquiries["day"], moments.asked["today"][owners])
    counts = np.zeros((len(moments), len(types), months), np.int64)
    for series, word in enumerate(types):
        own = (moments.inquiries["institution_type"] == word_code(word)) & (ages < months)
        np.add.at(counts, (owners[own], series, months - 1 - ages[own]), moments.inquiries["count"][own])
    return counts


def library_scores(method: str, train: Ints, labels: Ints, test: Ints) -> Floats:
    with tempfile.TemporaryDirectory() as folder:
        source, target = Path(folder) / "in.npz", Path(folder) / "out.npy"
        np.savez(source, train=train, labels=labels, test=test)
        script = Path(__file__).parent / "peers" / "with_aeon.py"
        subprocess.run([python_with(*PEERS), script, method, source, target], check=True)
        return np.asarray(np.load(target))


def our_scores(book: Book, samples: Samples, splits: Splits, recipe: Recipe) -> tuple[Floats, str]:
    scores = np.zeros(len(samples))
    for train, test in splits:
        scores[test], found = held_out_scores(book, samples.take(train), samples.take(test), recipe)
    return scores, f"{len(found.patterns):,} patterns of {found.mined:,}, cap {found.length_cap}, {found.months} months"


def our_rows(book: Book, samples: Samples, splits: Splits) -> Iterator[tuple[str, Floats, str]]:
    for name, recipe in recipes(book, samples).items():
        yield name, *our_scores(book, samples, splits, recipe)


def baseline_rows(book: Book, samples: Samples, splits: Splits, names: list[str]) -> Iterator[tuple[str, Floats, str]]:
    yield "The paper's method", *our_scores(book, samples, splits, Recipe())
    [(train, test)], labels, counts = splits, samples.labels, monthly_counts(book, samples, Recipe().months)
    train = np.random.default_rng(0).permutation(train)
    for name in names:
        scores = np.zeros(len(samples))
        if name in LIBRARIES:
            method, most = LIBRARIES[name]
            used = train[:most]
            scores[test] = library_scores(method, counts[used], labels[used], counts[test])
            alike = mean_auc(labels, our_scores(book, samples, [(np.sort(used), test)], Recipe())[0], splits)
            yield name, scores, f"{len(used):,} training borrowers, on whom the paper's method gets {alike:.3f}"
        else:
            from benchmarks.second_paper_networks import network_scores

            scores[test] = network_scores(name, counts[train], labels[train], counts[test])
            yield name, scores, f"{len(train):,} training borrowers"


def show(rows: Iterator[tuple[str, Floats, str]], samples: Samples, splits: Splits) -> None:
    """The first row is the one that the others are measured against."""
    print(f"\n| Method | AUC, {len(splits)} of 5 folds | Against the first (95%) | Notes |\n|---|---|---|---|")
    first = None
    for name, scores, notes in rows:
        gap = ""
        if first is None:
            first = scores
        else:
            interval = paired_interval(samples.labels, scores, first, samples.borrowers, splits)
            gap = "{:+.3f} ({:+.3f} to {:+.3f})".format(*interval)
        print(f"| {name} | {mean_auc(samples.labels, scores, splits):.3f} | {gap} | {notes} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("portfolio", type=Path, nargs="?")
    parser.add_argument("--only", nargs="+", choices=["ours", *BASELINES], default=["ours", *BASELINES], metavar="ROW")
    options = parser.parse_args()
    book = book_of(options.portfolio) if options.portfolio else Book.from_rows(*simulate(BORROWERS, shape=SECOND_PAPER))
    samples = samples_for(book, "default", 0)[0]
    splits = folds(samples.borrowers)
    if "ours" in options.only:
        show(our_rows(book, samples, splits), samples, splits)
    if names := [name for name in BASELINES if name in options.only]:
        show(baseline_rows(book, samples, splits[:1], names), samples, splits[:1])


if __name__ == "__main__":
    main()
