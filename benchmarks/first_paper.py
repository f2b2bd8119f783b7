"""The first paper's two tables: the AD-BiLSTM of `--preset paper`, its six baselines and its five ablations.

    python -m benchmarks.first_paper DATA_FOLDER [PORTFOLIO ...] [--folds N]

Every network is trained with the paper's settings. Accuracy and recall are at a probability of one half.
"""

import argparse
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import tensorflow as tf
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier

from app.history.book import Book
from app.kernels import Floats
from app.models.metrics import auc, ks
from app.models.overdue import load
from app.models.overdue_inputs import Encoded, Encoding
from app.portfolio.folder import read_portfolio
from app.tasks import Threads
from benchmarks.analyst import xgboost_log_odds
from benchmarks.folds import folds, paired_interval
from training.fitting import Job, Samples
from training.overdue.fit import VALIDATION, fit
from training.overdue.learning import learn_outcomes, log_odds_of
from training.overdue.lessons import Lessons
from training.overdue.network import Network, Tensor
from training.overdue.preparation import at_most, prepare
from training.overdue.recipes import RECIPES
from training.overdue.scaling import learn_scales
from training.samples import samples_for
from training.splits import hold_out

PORTFOLIOS = ("superlender", "taiwan", "homecredit", "cards")
PAPER, WHOLE = RECIPES["paper"], "AD-BiLSTM"
FACTORS = 8


class LastState(Network):
    def attend(self, states: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        forward, backward = tf.split(states, 2, axis=2)
        last = tf.concat([tf.gather(forward, tf.maximum(lengths - 1, 0), batch_dims=1), backward[:, 0]], 1)
        return last * tf.cast(lengths > 0, tf.float32)[:, None], None


class PlainRecurrent(LastState):
    def lstm(self, name: str, steps: Tensor) -> Tensor:
        kernel, bias = (self.weights[f"{name}.{part}"][..., : PAPER.units] for part in ("kernel", "bias"))
        start = tf.zeros((tf.shape(steps)[1], PAPER.units))
        return tf.scan(lambda state, step: tf.tanh(tf.concat([step, state], 1) @ kernel + bias), steps, start)


class NoSequence(Network):
    def states(self, steps: Tensor, lengths: Tensor) -> Tensor:
        return tf.zeros((1, tf.shape(steps)[1], 2 * PAPER.units))


class FactorizationMachine(Network):
    """It borrows its weights from the first dense layer, and the output's for the calibration to scale."""

    def __call__(self, steps: Tensor, lengths: Tensor, static: Tensor) -> Tensor:
        linear, factors = self.weights["dense_1.kernel"][:, :1], self.weights["dense_1.kernel"][:, 1 : FACTORS + 1]
        pairs = tf.reduce_sum(tf.square(static @ factors) - tf.square(static) @ tf.square(factors), 1) / 2
        return ((static @ linear)[:, 0] + pairs) * self.weights["output.kernel"][0, 0] + self.weights["output.bias"]


def contenders(job: Job, test: Samples) -> Iterator[tuple[str, Floats]]:
    """Each model's log-odds for the test samples."""
    whole = load(fit(job).files, job.policy)
    yield WHOLE, whole.predict(whole.inputs(test.moments)).log_odds

    random = np.random.default_rng(job.seed)
    samples = at_most(job.samples, PAPER.most_samples, random)
    training, validation = map(samples.take, hold_out(samples.borrowers, samples.labels, VALIDATION, job.seed))
    _, inputs, scales, known_rows, _ = prepare(job, training, random)
    rows = known_rows, inputs.of(validation.moments), inputs.of(test.moments)
    flags = list(map(Encoding(inputs, scales), rows))
    records = list(map(Encoding(inputs, learn_scales(inputs, known_rows, flags_only=False)), rows))

    def network(kind: type[Network], parts: list[Encoded]) -> Floats:
        lessons = Lessons(parts[0], training.labels.astype(np.float32), paired=False)
        weights = learn_outcomes(lessons, parts[1], validation.labels, PAPER, np.random.default_rng(job.seed), kind)
        return log_odds_of(kind(weights), parts[2])

    def without_static(parts: list[Encoded]) -> list[Encoded]:
        return [part._replace(static=np.zeros((len(part.lengths), 1), np.float32)) for part in parts]

    known, unknown = flags[0].static, flags[2].static
    yield (
        "Logistic regression",
        LogisticRegression(max_iter=1000).fit(known, training.labels).decision_function(unknown),
    )
    yield "XGBoost", xgboost_log_odds(known, training.labels, unknown)
    yield "Factorization machine", network(FactorizationMachine, flags)
    dense = MLPClassifier(PAPER.dense, batch_size=128, early_stopping=True, random_state=job.seed)
    good, bad = np.log(dense.fit(known, training.labels).predict_proba(unknown).T + 1e-9)
    yield "Dense network", bad - good
    yield "Two-layer BiRNN", network(PlainRecurrent, without_static(records))
    yield "Two-layer BiLSTM", network(LastState, without_static(records))

    underived = [
        part._replace(static=np.hstack([part.static[:, : len(scales.context)], record.steps[0]]))
        for part, record in zip(flags, records, strict=True)
    ]
    yield "Ablation: no attention", network(LastState, flags)
    yield "Ablation: no derivation", network(Network, underived)
    yield "Ablation: neither", network(LastState, underived)
    yield "Ablation: no sequence", network(NoSequence, flags)
    yield "Ablation: no static features", network(Network, without_static(flags))


def measure(folder: Path, count: int, seed: int) -> None:
    portfolio = read_portfolio(folder)
    book = Book.from_rows(portfolio.rows, portfolio.policy)
    samples, words = samples_for(book, "overdue", seed)[0], book.histories.words()
    labels, splits = samples.labels, folds(samples.borrowers, seed)[:count]
    scores: dict[str, Floats] = defaultdict(lambda: np.empty(len(samples)))
    for train, test in splits:
        job = Job(samples.take(train), None, book.policy, words, "paper", seed, Threads(), lambda _: None)
        for name, log_odds in contenders(job, samples.take(test)):
            scores[name][test] = log_odds

    tested = np.concatenate([test for _, test in splits])
    print(f"\n{folder.name}, {count} of 5 folds: {len(tested):,} samples tested, {labels[tested].sum():,} bad.\n")
    print("| Model | Accuracy | Recall | AUC | KS | AD-BiLSTM's lead (95% interval) |\n|---|---|---|---|---|---|")
    for name, log_odds in scores.items():
        right = (log_odds[tested] > 0) == labels[tested]
        ranking = (np.mean([metric(labels[test], log_odds[test]) for _, test in splits]) for metric in (auc, ks))
        figures = " | ".join(f"{figure:.3f}" for figure in (right.mean(), right[labels[tested] == 1].mean(), *ranking))
        lead = paired_interval(labels, scores[WHOLE], log_odds, samples.borrowers, splits)
        print(
            f"| {name} | {figures} | {'' if name == WHOLE else '{:+.3f} ({:+.3f} to {:+.3f})'.format(*lead)} |",
            flush=True,
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("portfolios", nargs="*", default=PORTFOLIOS)
    parser.add_argument("--folds", type=int, default=5, choices=range(1, 6), help="how many of the five to run")
    parser.add_argument("--seed", type=int, default=0, help="of the samples, the folds and training")
    options = parser.parse_args()
    for name in options.portfolios:
        measure(options.data / name, options.folds, options.seed)


if __name__ == "__main__":
    main()
