"""Scores a file of requests, or every open loan, to a CSV file. These scores are not stored."""

import io
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
from sqlalchemy import Connection

from app.errors import LatecastError
from app.history.calendar import calendar_of
from app.history.packed import Histories, Packed
from app.history.questions import open_questions, questions_of
from app.history.recall import recall
from app.history.records import MONEY_SCALE, NO_DAY
from app.kernels import Records
from app.models.bundle import MODELS, Bundle
from app.portfolio.folder import read_requests
from app.portfolio.writing import replacing, write_csv
from app.scoring.contract import Notice
from app.scoring.explanation import REASON_COLUMNS, reason_columns, with_terms
from app.scoring.history import instant_at
from app.scoring.prediction import notices, predict, risks
from app.store import ledger, registry
from app.store.database import Database, reading
from app.store.ledger import State
from app.tasks import Tasks

CHUNK = 2048  # requests
CHUNK_BYTES = 2**25  # of packed histories

_SCHEMA = {
    "borrower_id": pl.String,
    "as_of": pl.String,
    "loan_id": pl.String,
    "due_date": pl.Date,
    "due_amount": pl.Float64,
    **{
        f"{name}_{risk}": dtype
        for name in MODELS
        for risk, dtype in (("probability", pl.Float64), ("points", pl.Int64))
    },
    "notices": pl.String,
    "model_version": pl.String,
}


class Summary(NamedTuple):
    model_version: str
    scored: int
    unknown: int


class _Job(NamedTuple):
    bundle: Bundle
    state: State
    as_of: int  # where a request has none
    explain: bool

    @property
    def schema(self) -> pl.Schema:
        return pl.Schema(_SCHEMA | dict.fromkeys(REASON_COLUMNS if self.explain else (), pl.String))


class _Chunk(NamedTuple):
    requests: pl.DataFrame
    packed: list[Packed | None]  # for each request; None for an unknown borrower


class _Lines(NamedTuple):
    csv: bytes
    scored: int
    unknown: int


def score_file(
    database: Database,
    requests: Path | None,
    output: Path,
    tasks: Tasks,
    *,
    as_of: str | None = None,
    explain: bool = False,
) -> Summary:
    """All scores come from one bundle and one snapshot of the ledger. The output appears whole or not at all."""
    if requests is not None and output.exists() and requests.exists() and output.samefile(requests):
        raise LatecastError(f"The scores would overwrite the requests in {output}. Name another --output.")
    with reading(database.service) as connection:
        bundle = registry.load_champion(connection)
    scored = unknown = 0
    with reading(database.ledger) as connection, replacing(output) as file:
        state = ledger.read_state(connection)
        job = _Job(bundle, state, instant_at(as_of, state, bundle.policy), explain)
        if requests is None:
            frames = (pl.DataFrame({"borrower_id": ids}) for ids in ledger.borrower_chunks(connection))
            results = tasks.map(_score_open_loans, job, _chunks(connection, frames))
        else:
            # How files are written is the lender's present setting; what their times mean is the bundle's.
            asked = read_requests(requests, state.policy.model_copy(update={"timezone": bundle.policy.timezone}))
            asked = asked.with_columns(pl.col("as_of").fill_null(job.as_of))
            results = tasks.map(_score_requests, job, _chunks(connection, [asked]))
        write_csv(pl.DataFrame(schema=job.schema), file)
        for lines in results:
            file.write(lines.csv)
            scored, unknown = scored + lines.scored, unknown + lines.unknown
    return Summary(bundle.version, scored, unknown)


def _chunks(connection: Connection, frames: Iterable[pl.DataFrame]) -> Iterator[_Chunk]:
    for requests in (piece for frame in frames for piece in frame.iter_slices(CHUNK)):
        ids = requests["borrower_id"].to_list()
        found = ledger.read_packed(connection, list(set(ids)))
        yield from _within_size(_Chunk(requests, [found[one][1] if one in found else None for one in ids]))


def _within_size(chunk: _Chunk) -> Iterator[_Chunk]:
    half = len(chunk.packed) // 2
    if half and sum(map(len, chain.from_iterable(filter(None, chunk.packed)))) > CHUNK_BYTES:
        for part in (slice(half), slice(half, None)):
            yield from _within_size(_Chunk(chunk.requests[part], chunk.packed[part]))
    else:
        yield chunk


def _score_requests(job: _Job, chunk: _Chunk) -> _Lines:
    requests = chunk.requests.with_row_index("place")
    known = pl.Series([history is not None for history in chunk.packed])
    asked, histories = requests.filter(known), Histories.of([history for history in chunk.packed if history])
    scores = _scores(job, asked, histories, questions_of(asked, range(len(asked)), histories))
    if not known.all():
        unknown = requests.filter(~known)
        unscored = unknown.select(
            "place",
            "borrower_id",
            "loan_id",
            pl.col("due_date").cast(pl.Date),
            pl.col("due_amount") / MONEY_SCALE,
            as_of=_local_times(job, unknown["as_of"].to_list()),
            notices=pl.lit(Notice.UNKNOWN_BORROWER.value),
        )
        scores = pl.concat([scores.with_columns(asked["place"]), unscored], how="diagonal").sort("place").drop("place")
    return _Lines(_csv(scores), len(asked), len(requests) - len(asked))


def _score_open_loans(job: _Job, chunk: _Chunk) -> _Lines:
    histories = Histories.of([history or Packed() for history in chunk.packed])
    known = recall(histories, open_questions(np.arange(len(histories)), job.as_of), job.bundle.policy)
    owners = np.repeat(np.arange(len(histories)), np.diff(known.instalment_offsets))
    borrowers, loans = np.unique(np.stack([owners, known.instalments["loan"]])[:, known.instalments["current"]], axis=1)
    questions = open_questions(borrowers, job.as_of)
    questions["loan"] = loans
    unnamed = dict.fromkeys(("loan_id", "product", "lender"), pl.lit(None, pl.String))
    asked = chunk.requests[borrowers].with_columns(**unnamed)
    # Each question copies its borrower's instalments, so one with many loans goes a few questions at a time.
    rows = np.diff(known.instalment_offsets)[borrowers].cumsum() // (CHUNK * 256)
    parts = np.split(np.arange(len(questions)), np.flatnonzero(np.diff(rows)) + 1)
    csv = b"".join(_csv(_scores(job, asked[part], histories, questions[part])) for part in parts)
    return _Lines(csv, len(questions), 0)


def _scores(job: _Job, requests: pl.DataFrame, histories: Histories, questions: Records) -> pl.DataFrame:
    if not len(questions):
        return pl.DataFrame(schema=job.schema)
    bundle = job.bundle
    predicted = predict(bundle, recall(histories, questions, bundle.policy))
    asked = predicted.moments.asked
    instants = asked["as_of"].tolist()
    stale = job.state.stale_at(instants, bundle.policy)
    loans = zip(asked["borrower"].tolist(), asked["loan"].tolist(), requests["loan_id"].to_list(), strict=True)
    columns = {
        "borrower_id": requests["borrower_id"],
        "as_of": _local_times(job, instants),
        "loan_id": [named if loan < 0 else histories.loan_ids(borrower)[loan] for borrower, loan, named in loans],
        "due_date": pl.Series(asked["due_day"].copy()).replace(NO_DAY, None).cast(pl.Date),
        "due_amount": pl.Series(asked["due_amount"].copy(), nan_to_null=True),
        **risks(bundle, predicted),
        "notices": [" ".join(found) or None for found in notices(bundle, predicted, stale)],
        "model_version": [bundle.version] * len(asked),
    }
    if job.explain:
        words = with_terms(histories.words(), [*requests["product"].unique(), *requests["lender"].unique()])
        columns |= reason_columns(bundle, predicted, words, job.state.policy.reasons)
    return pl.DataFrame(columns, job.schema)


def _local_times(job: _Job, instants: Sequence[int]) -> pl.Series:
    return pl.Series(calendar_of(job.bundle.policy.timezone).iso_each(instants), dtype=pl.String)


def _csv(scores: pl.DataFrame) -> bytes:
    text = io.BytesIO()
    write_csv(scores, text, header=False)
    return text.getvalue()
