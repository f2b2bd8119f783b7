"""The default model beside a careful analyst's, over five folds by borrower. All training is redone in each fold.

python -m benchmarks.default_accuracy PORTFOLIO_FOLDER
"""

import argparse
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from app.history.book import Book
from app.kernels import Floats
from app.models.default import load
from app.models.metrics import brier, calibration_error, probability
from app.portfolio.folder import read_portfolio
from app.tasks import Threads
from benchmarks import analyst
from benchmarks.folds import folds, mean_auc, paired_interval
from training.default.findings import Findings
from training.default.fitting import fit
from training.default.recipe import Recipe
from training.fitting import Job, Samples
from training.samples import samples_for


def book_of(folder: Path) -> Book:
    portfolio = read_portfolio(folder)
    return Book.from_rows(portfolio.rows, portfolio.policy)


def held_out_scores(book: Book, train: Samples, test: Samples, recipe: Recipe | None = None) -> tuple[Floats, Findings]:
    """What the served model says of `test`."""
    job = Job(train, None, book.policy, book.histories.words(), "default", 0, Threads(), lambda _: None)
    fitted = fit(job, recipe)
    model = load(fitted.files, book.policy)
    return model.predict(model.inputs(test.moments)).log_odds, fitted.findings


def table(book: Book, seed: int) -> Iterator[str]:
    samples = samples_for(book, "default", 0)[0]
    labels, splits = samples.labels, folds(samples.borrowers, seed)
    aggregates = analyst.aggregates(samples.moments, book.policy)
    names = ("latecast", "Analyst's XGBoost", "Analyst's logistic regression", "Plain scorecard")
    ours, trees, regression, scorecard = scores = np.zeros((len(names), len(samples)))
    seconds, pattern_gain = [], []
    for train, test in splits:
        start = time.process_time()
        ours[test], findings = held_out_scores(book, samples.take(train), samples.take(test))
        seconds.append(time.process_time() - start)
        pattern_gain.append(sum(pattern.importance for pattern in findings.patterns))
        scorecard[test] = findings.scorecard.log_odds(samples.moments.take(test))
        trees[test] = analyst.xgboost_log_odds(aggregates[train], labels[train], aggregates[test])
        regression[test] = analyst.logistic_log_odds(aggregates[train], labels[train], aggregates[test])

    yield f"Fold seed {seed}: {len(samples):,} samples, {labels.mean():.1%} in default.\n"
    yield "| Model | AUC | Our lead (95% interval) | Brier | Calibration error |\n|---|---|---|---|---|"
    for name, log_odds in zip(names, scores, strict=True):
        lead = "{:+.4f} ({:+.4f} to {:+.4f})".format(
            *paired_interval(labels, ours, log_odds, samples.borrowers, splits)
        )
        risk = probability(log_odds)
        figures = f"{brier(labels, risk):.5f} | {calibration_error(labels, risk):.4f}"
        yield f"| {name} | {mean_auc(labels, log_odds, splits):.4f} | {'' if name == names[0] else lead} | {figures} |"
    yield f"\nPatterns hold {min(pattern_gain):.1%} to {max(pattern_gain):.1%} of the booster's gain."
    yield f"One fit takes {np.median(seconds):.1f} CPU seconds.\n"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("portfolio", type=Path)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0], help="of the folds")
    options = parser.parse_args()
    book = book_of(options.portfolio)
    for seed in options.seeds:
        print(*table(book, seed), sep="\n", flush=True)


if __name__ == "__main__":
    main()
