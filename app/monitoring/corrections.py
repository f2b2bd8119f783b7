"""Finds the stored scores that used a row which has since been corrected or withdrawn."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import polars as pl

from app.history.calendar import calendar_of
from app.history.rows import IS_STATUS, TABLES, Rows
from app.history.versions import ROW, current
from app.models.bundle import MODELS, Bundle
from app.monitoring.as_it_stood import LATEST, histories_at, read_versions, rows_at, shares
from app.monitoring.replay import BATCH, bundles_of, rescore, selection
from app.monitoring.stored import opened, pages
from app.scoring.prediction import risks
from app.store import ledger
from app.store.database import Database, reading
from app.store.scores import StoredScore, id_at

COLUMNS = pl.Schema(
    dict.fromkeys(("score_id", "borrower_id", "as_of", "caller", "corrected"), pl.String)
    | {f"{name}_probability{when}": pl.Float64 for name in MODELS for when in ("", "_now")}
)


class _Reading(NamedTuple):
    """How a table's row looked at a score's `as_of`."""

    known: pl.Expr
    facts: list[pl.Expr]  # each is one thing that the row said, or null
    title: pl.Expr


def corrected_scores(
    database: Database, start: int, end: int, borrower_id: str | None = None
) -> Iterator[pl.DataFrame]:
    """Frames of `COLUMNS`, for the scores made from `start` up to `end`. `_now` is the same request on today's rows."""
    bundles = bundles_of(database)
    for page in pages(database, selection(borrower_id), id_at(start), id_at(end), BATCH):
        with reading(database.ledger) as connection:
            versions = ledger.read_versions(connection, list({row.borrower_id for row in page}))
        by_version = defaultdict(list)
        for row in page:
            if versions.get(row.borrower_id, 0) > row.position and (score := opened(row)):
                by_version[score.model_version].append(score)
        for version, made in by_version.items():
            ids = [score.borrower_id for score in made]
            stored = read_versions(database, ids)
            yield from (_listed(bundles(version), made[share], stored) for share in shares(stored, ids))


def _listed(bundle: Bundle, made: Sequence[StoredScore], stored: Rows) -> pl.DataFrame:
    corrected = _corrected_rows(made, stored, bundle.policy.timezone)
    used = [made[place] for place in sorted(corrected)]
    if not used:
        return pl.DataFrame(schema=COLUMNS)
    histories = histories_at(stored, [score.borrower_id for score in used], [LATEST] * len(used))
    today = risks(bundle, rescore(bundle, used, histories))
    columns = {field: [score.answer[field] for score in used] for field in COLUMNS if field in used[0].answer}
    columns |= {f"{field}_now": values for field, values in today.items() if field in COLUMNS}
    columns["caller"] = [score.caller for score in used]
    columns["corrected"] = ["; ".join(corrected[place]) for place in sorted(corrected)]
    return pl.DataFrame({field: columns[field] for field in COLUMNS}, COLUMNS)


def _corrected_rows(made: Sequence[StoredScore], stored: Rows, timezone: str) -> dict[int, list[str]]:
    """By each score's place. News of what happened after its `as_of`, such as a payment, corrects nothing."""
    ids = [score.borrower_id for score in made]
    asked = pl.DataFrame({"borrower_id": map(str, range(len(made))), "asked_at": [score.as_of for score in made]})
    asked = asked.with_columns(today=pl.Series(calendar_of(timezone).day_of(asked["asked_at"].to_numpy())))
    then, now = rows_at(stored, ids, [score.position for score in made]), rows_at(stored, ids, [LATEST] * len(made))
    found = defaultdict(list)
    for table in then:
        view = _READINGS[table]
        old, new = (rows[table].join(asked, on="borrower_id", maintain_order="left") for rows in (then, now))
        # A row whose newest version is the one that it had then has not been corrected.
        touched = new.join(old, on=(*ROW, "position"), how="anti").select(ROW)
        old = old.filter(_by("dated").fill_null(True)) if table != "repayments" else old
        old, new = (rows.join(touched, on=ROW, how="semi", maintain_order="left") for rows in (old, new))
        if old.is_empty():
            continue
        old, new = _said(current(old).filter(view.known), view), _said(current(new), view)
        changed = old.join(new, on=ROW, how="left").filter(pl.col("said").ne_missing(pl.col("said_right")))
        for place, title in changed.sort("title").select("borrower_id", "title").iter_rows():
            found[int(place)].append(title)
    return found


def _said(rows: pl.DataFrame, view: _Reading) -> pl.DataFrame:
    facts = pl.concat(rows.select(*ROW, fact=fact, title=view.title) for fact in view.facts).drop_nulls("fact")
    return facts.group_by(ROW).agg(pl.col("title").first(), said=pl.col("fact").unique().sort().str.join("\n"))


def _by(column: str) -> pl.Expr:
    return pl.col(column) <= pl.col("asked_at")


def _fact(*columns: str | pl.Expr) -> pl.Expr:
    return pl.struct(*columns).struct.json_encode()


def _own(table: str, *, but: Sequence[str] = ()) -> list[str]:
    apart = ("borrower_id", "recorded_at", "void", *but)
    return [name for name in TABLES[table].columns if name not in apart and not name.startswith("ledger_")]


_PAID = ("paid_date", "paid_amount")
_READINGS = {
    "borrowers": _Reading(pl.lit(True), [_fact("extras")], pl.lit("background")),
    "repayments": _Reading(
        pl.when(IS_STATUS).then(pl.col("due_date") <= pl.col("today")).otherwise(_by("start_date").fill_null(True)),
        [
            _fact(*_own("repayments", but=(*_PAID, "days_overdue", "cancelled_date"))),
            pl.when(_by("paid_date")).then(_fact(*_PAID, "extras")),
            pl.when(IS_STATUS).then(_fact("days_overdue", "paid_amount", "extras")),
            pl.when(_by("cancelled_date")).then(_fact("cancelled_date")),
        ],
        pl.concat_str(
            pl.lit("instalment due "),
            pl.col("due_date").cast(pl.Date).cast(pl.String),
            " of loan " + pl.col("loan_id"),
            ignore_nulls=True,
        ),
    ),
    "payments": _Reading(
        _by("paid_date"),
        [_fact(*_own("payments", but=["reversed_date"]), pl.when(_by("reversed_date")).then("reversed_date"))],
        "payment " + pl.col("payment_id"),
    ),
    "inquiries": _Reading(
        _by("date"),
        [_fact(*_own("inquiries"))],
        "inquiry " + pl.coalesce("inquiry_id", "at " + pl.col("institution_type")),
    ),
}
