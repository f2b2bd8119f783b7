"""What stops training before it starts: columns that are not there, too few outcomes, and probable leaks."""

from collections.abc import Collection, Sequence
from difflib import get_close_matches

import numpy as np
import orjson
import polars as pl

from app.errors import BadSettings, LatecastError, TooLittleData
from app.history.book import Book
from app.history.words import word_code
from app.kernels import Floats, Ints, Records
from app.models.metrics import auc
from training.fitting import Samples
from training.splits import folds

LEAST_OUTCOMES = 50  # borrowers with a bad outcome, and with a good one
LEAK_AUC = 0.95
_LEAK_BANDS = 32
_LEAST_CASES = 10


class ProbableLeak(LatecastError):
    code = "probable_leak"
    title = "A column gives the outcome away"


def check_columns(book: Book) -> None:
    held = {name for stored in book.histories.background if stored for _, row in orjson.loads(stored) for name in row}
    codes = np.unique(book.histories.cells.records["column"])
    policy = book.policy
    faults = [
        *(_absent("background", name, "borrowers", held) for name in policy.background if name not in held),
        *(_absent("audit", name, "borrowers", held) for name in policy.audit if name not in held),
        *(_absent("indicators", name, "repayments", ()) for name in policy.indicators if word_code(name) not in codes),
    ]
    if faults:
        raise BadSettings("\n".join([*faults, "Correct latecast.toml or add the column, and import again."]))


def check_outcomes(samples: Samples) -> None:
    if not len(samples):
        raise TooLittleData(
            f"It needs at least {LEAST_OUTCOMES} bad outcomes, and no outcome is known: the outcomes table has no "
            "labels for it, and the ledger has no repayment that is old enough to give one."
        )
    for outcome, word in ((1, "bad"), (0, "good")):
        found = samples.borrowers[samples.labels == outcome]
        if (borrowers := len(np.unique(found))) < LEAST_OUTCOMES:
            shared = f", of {borrowers:,} borrower{'s' * (borrowers != 1)}" if borrowers < len(found) else ""
            raise TooLittleData(
                f"It needs at least {LEAST_OUTCOMES} {word} outcomes, each of a different borrower, and the portfolio "
                f"has {len(found):,}{shared}, among {len(samples):,} known outcomes."
            )


def check_inquiries(inquiries: Records) -> None:
    if not inquiries["count"].any():
        raise TooLittleData(
            "The default model learns from credit inquiries, and no borrower had one when their outcome was asked "
            "about. Import an inquiries table."
        )


def check_leaks(samples: Samples, columns: Sequence[str], model: str) -> None:
    splits = folds(samples.borrowers, samples.labels, 5, seed=0) if columns else []
    for column in columns:
        cells = pl.Series([row.get(column) for row in samples.moments.background], dtype=pl.String)
        power = max(auc(samples.labels, _held_out_rates(samples, groups, splits)) for groups in _groupings(cells))
        if power >= LEAK_AUC:
            raise ProbableLeak(
                f"The background column {column!r} alone predicts the {model} outcome almost perfectly (AUC "
                f"{power:.3f}). That is a probable leak: a value written after the outcome was known. Remove it from "
                "`background` in latecast.toml and import again, or give each borrowers row its `recorded_at`."
            )


def _absent(setting: str, name: str, table: str, held: Collection[str]) -> str:
    near = "".join(f" Did you mean {match!r}?" for match in get_close_matches(name, sorted(held), 1))
    return f"`{setting}` names {name!r}, but no {table} row has a value in a column of that name.{near}"


def _groupings(cells: pl.Series) -> tuple[Ints, Ints]:
    """The cells by value, and by band where they are numbers. A gap is a group too: it alone can be the leak."""
    words = cells.str.to_lowercase().rank("dense").fill_null(0).to_numpy().astype(np.int64)
    rare = (np.bincount(words)[words] < _LEAST_CASES) & (words > 0)
    by_value = np.where(rare, words.max() + 1, words)
    numbers = cells.cast(pl.Float64, strict=False).to_numpy()
    numeric = np.isfinite(numbers)
    edges = np.quantile(numbers[numeric], np.arange(1, _LEAK_BANDS) / _LEAK_BANDS) if numeric.any() else np.empty(0)
    bands = np.searchsorted(edges, numbers) + np.searchsorted(edges, numbers, side="right")
    return by_value, np.where(numeric, bands, 2 * _LEAK_BANDS + by_value)


def _held_out_rates(samples: Samples, groups: Ints, splits: list[tuple[Ints, Ints]]) -> Floats:
    """The bad rate of each sample's group among other borrowers, so that a column of unique values shows no power."""
    rates = np.empty(len(samples))
    size = int(groups.max()) + 1
    for kept, held in splits:
        bad = np.bincount(groups[kept], samples.labels[kept], size) + samples.labels.mean()
        rates[held] = (bad / (np.bincount(groups[kept], minlength=size) + 1))[groups[held]]
    return rates
