"""The overdue model beside a careful analyst's, on five folds by borrower. All of training is redone in each fold.

    python -m benchmarks.overdue_accuracy DATA_FOLDER [PORTFOLIO ...]

It also measures what the attention is worth, and how often a later payment lowers a score.
"""

import argparse
import time
from collections import defaultdict
from pathlib import Path

import numpy as np

from app.history.book import Book
from app.kernels import Floats, Ints
from app.models.metrics import brier, calibration_error, probability
from app.models.overdue import load
from app.portfolio.folder import read_portfolio
from app.tasks import Threads
from benchmarks import analyst
from benchmarks.folds import folds, mean_auc, paired_interval
from benchmarks.overdue_probes import LaterPayments, with_even_attention
from training.environment import prepare
from training.fitting import Job, Samples
from training.overdue.fit import fit
from training.samples import samples_for

PORTFOLIOS = ("superlender", "taiwan", "cards", "homecredit")
OURS, EVEN = "latecast", "latecast, attention forced even"
DROP = 0.005


def measure(folder: Path, seed: int) -> None:
    portfolio = read_portfolio(folder)
    book = Book.from_rows(portfolio.rows, portfolio.policy)
    samples, derived = samples_for(book, "overdue", seed)
    labels, borrowers, words = samples.labels, samples.borrowers, book.histories.words()
    later = LaterPayments(portfolio.rows, book, samples, seed)
    # Where the ledger gives the labels, anyone can tell that an account in arrears is a risk: judge the others.
    from_ledger = book.outcomes["overdue"].count() == 0
    judged = samples.moments.asked["days_behind"] == 0 if from_ledger else np.ones(len(samples), np.bool_)
    table = analyst.aggregates(samples.moments, book.policy)

    scores: dict[str, Floats] = defaultdict(lambda: np.empty(len(samples)))
    drops, seconds, splits = [], [], folds(borrowers, seed)
    for train, test in splits:
        helping = derived and _without(derived, borrowers[test])
        started = time.process_time()
        fitted = fit(Job(samples.take(train), helping, book.policy, words, "default", seed, Threads(), lambda _: None))
        seconds.append(time.process_time() - started)
        model, moments = load(fitted.files, book.policy), samples.moments.take(test)
        inputs = model.inputs(moments)
        scores[OURS][test] = model.predict(inputs).log_odds
        scores[EVEN][test] = load(with_even_attention(fitted.files), book.policy).predict(inputs).log_odds
        scores["the selection's scorecard"][test] = fitted.findings.scorecard_log_odds(moments)
        scores["analyst, XGBoost"][test] = analyst.xgboost_log_odds(table[train], labels[train], table[test])
        scores["analyst, logistic"][test] = analyst.logistic_log_odds(table[train], labels[train], table[test])
        drops.append(later.drops(model, borrowers[test]))

    splits = [(train, test[judged[test]]) for train, test in splits]
    print(f"\n{folder.name}: {judged.sum():,} samples judged, {labels[judged].sum():,} of them bad.")
    print(f"The analyst has {table.shape[1]} aggregates. Training takes {np.mean(seconds):.0f} CPU seconds a fold.\n")
    print("| Model | AUC | latecast's lead (95% interval) | Brier | Calibration error |\n|---|---|---|---|---|")
    for name, log_odds in scores.items():
        lead = "{:+.4f} ({:+.4f} to {:+.4f})".format(
            *paired_interval(labels, scores[OURS], log_odds, borrowers, splits)
        )
        outcomes = labels[judged], probability(log_odds[judged])
        cells = f"{mean_auc(labels, log_odds, splits):.4f}", "" if name == OURS else lead
        print(f"| {name} | {' | '.join(cells)} | {brier(*outcomes):.5f} | {calibration_error(*outcomes):.4f} |")
    moved = np.abs(probability(scores[OURS]) - probability(scores[EVEN]))
    print(f"\nEven attention moves a probability by {moved.mean():.4f} on average,", end=" ")
    print(f"and by over .01 for {np.mean(moved > 0.01):.1%} of all samples.")
    fell = np.hstack(drops) > DROP
    print(f"A later payment lowers the probability by over {DROP} for this share of {fell.shape[1]:,} borrowers:")
    for move, row in zip([*later.names, "any of these"], [*fell, fell.any(axis=0)], strict=True):
        print(f"  {move}: {row.mean():.2%}", flush=True)


def _without(samples: Samples, borrowers: Ints) -> Samples:
    return samples.take(np.flatnonzero(~np.isin(samples.borrowers, borrowers)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("portfolios", nargs="*", default=PORTFOLIOS)
    parser.add_argument("--seed", type=int, default=0, help="of the samples, the folds and training")
    options = parser.parse_args()
    prepare()
    for name in options.portfolios:
        measure(options.data / name, options.seed)


if __name__ == "__main__":
    main()
