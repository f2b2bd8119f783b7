"""The selection chain's scorecard beside OptBinning with logistic regression, on the same five folds.

    python -m benchmarks.scorecard DATA_FOLDER

DATA_FOLDER/xinyan/features.csv holds the 42 derived features and the label that the AD-BiLSTM authors published
(github.com/zjersey/payment_overdue_dataset).
"""

import argparse
from pathlib import Path

import numpy as np
import polars as pl

from app.features.bins import Encoder
from app.features.topics import Input, Topic
from app.kernels import Floats, Ints
from benchmarks.folds import folds, mean_auc, paired_interval
from benchmarks.libraries import Library
from training.selection import PAPER, Column, Recipe, select_columns

SPECIALS = (-99998.0, -999976.0, -999977.0, -999978.0)
# OptBinning as it comes, and with smaller bins and a stronger penalty like ours.
THEIR_SETTINGS = {"defaults": ({}, 1.0), "bins of 2%, C = 0.03": ({"min_prebin_size": 0.02}, 0.03)}


def our_log_odds(train: Floats, labels: Ints, test: Floats, names: list[str], recipe: Recipe) -> Floats:
    specials = {value: f"code {value:.0f}" for value in SPECIALS}
    columns = [Column(Input(name, name, Topic.BACKGROUND), specials=specials) for name in names]
    found = select_columns(train, labels, columns, recipe=recipe)
    return found.scorecard.log_odds(Encoder(found.chosen.bins).woe(test[:, found.chosen.extras]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--seed", type=int, default=0, help="of the folds")
    options = parser.parse_args()
    frame = pl.read_csv(options.data / "xinyan" / "features.csv", infer_schema_length=None)
    labels, features = frame["target"].to_numpy(), frame.drop("target", "lend_day")
    values, borrowers = features.to_numpy().astype(float), np.arange(len(labels))
    splits = folds(borrowers, options.seed)

    scores: dict[str, Floats] = {}
    with Library("OptBinning") as peer:
        for train, test in splits:
            given = values[train], labels[train], values[test]
            found = {
                "latecast": our_log_odds(*given, features.columns, Recipe()),
                "latecast, paper preset": our_log_odds(*given, features.columns, PAPER),
            }
            for name, settings in THEIR_SETTINGS.items():
                found[f"{peer.label}, {name}"] = peer.call("log_odds", *given, SPECIALS, *settings)[0]
            for name, log_odds in found.items():
                scores.setdefault(name, np.empty(len(labels)))[test] = log_odds

    print(f"{len(labels):,} borrowers. Mean AUC, and latecast's lead with its 95% interval:")
    for name, theirs in scores.items():
        lead = "{:+.4f} ({:+.4f} to {:+.4f})".format(
            *paired_interval(labels, scores["latecast"], theirs, borrowers, splits)
        )
        print(f"  {name:<42}{mean_auc(labels, theirs, splits):.4f}  {lead if name != 'latecast' else ''}")


if __name__ == "__main__":
    main()
