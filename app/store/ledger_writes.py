"""Appends rows to the ledger, and keeps the packed histories in step with them."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import NamedTuple

import numpy as np
import polars as pl
import sqlalchemy as sa

from app.errors import BadRows, Fault
from app.history.calendar import DAY, calendar_of
from app.history.columns import coded
from app.history.feed import payment_times, status_days
from app.history.merge import Counts, merge
from app.history.packed import ALWAYS, Packed
from app.history.packing import GROUPS, pack
from app.history.rows import Rows
from app.kernels import Ints
from app.store.bulk import delete_rows, fetch, insert_frame, insert_rows
from app.store.erasure_fence import digest_of
from app.store.ledger_reads import read_packed, read_stored
from app.store.ledger_state import State, next_position, read_state, save_progress, take_turn
from app.store.ledger_tables import ROWS, erased, histories, portfolio

CHUNK_ROWS = 100_000
_ANY_ERASED = sa.select(erased.c.digest).limit(1)


class Receipt(NamedTuple):
    position: int  # also the time of arrival: a score as of now must not be dated before it
    counts: dict[str, Counts]  # for each table that rows were sent for


class _Batch(NamedTuple):
    """Some whole borrowers' rows, and what the ledger holds of them."""

    ids: list[str]
    sent: Rows
    before: dict[str, Packed]
    stored: Rows


class _Change(NamedTuple):
    fresh: Rows
    counts: dict[str, Counts]
    after: dict[str, Packed]  # of the borrowers with a fresh row
    replaced: list[str]  # those of them that had a history


def append(
    connection: sa.Connection,
    rows: Rows,
    *,
    replace: bool = False,
    progress: Callable[[int], None] = lambda rows_done: None,
) -> Receipt:
    """Store what is new in these rows. If this raises, the caller's transaction must not commit."""
    state = take_turn(connection)
    state = state._replace(position=next_position(state))
    rows, counts = _without_erased(connection, rows)
    refusals: list[BadRows] = []
    batches = (_read(connection, ids, chunk) for ids, chunk in _chunks(rows))
    for outcome in _one_ahead(partial(_change, state=state, replace=replace), batches):
        try:
            change = outcome()
        except BadRows as refusal:  # go on, so that one run shows every fault
            refusals.append(refusal)
            continue
        if not refusals:
            _store(connection, change, state.position)
            state = _with_latest(state, change.fresh)
            for name, counted in change.counts.items():
                counts[name] = counts[name].plus(counted)
        progress(sum(map(sum, change.counts.values())))
    if refusals:
        raise _together(refusals)
    save_progress(connection, state)
    return Receipt(state.position, counts)


def preview(connection: sa.Connection, borrower_id: str, rows: Rows) -> tuple[State, Packed | None]:
    """The state and the borrower's history that appending these rows would give. Nothing is written."""
    state = read_state(connection)
    state = state._replace(position=next_position(state))
    rows, _ = _without_erased(connection, rows)
    ids = sorted({borrower_id, *(sent_id for sent in rows.values() for sent_id in sent["borrower_id"])})
    batch = _read(connection, ids, rows)
    change = _change(batch, state, replace=False)
    return _with_latest(state, change.fresh), change.after.get(borrower_id) or batch.before.get(borrower_id)


def erasure_digests(connection: sa.Connection, ids: Sequence[str]) -> list[str]:
    """What stands for each id once its borrower is erased."""
    salt = connection.execute(sa.select(portfolio.c.salt)).scalar_one()
    return [digest_of(salt, borrower_id) for borrower_id in ids]


def _without_erased(connection: sa.Connection, rows: Rows) -> tuple[Rows, dict[str, Counts]]:
    kept = rows
    if any(map(len, rows.values())) and fetch(connection, _ANY_ERASED):
        ids = pl.concat(sent["borrower_id"].unique() for sent in rows.values()).unique().to_list()
        gone: list[str] = []
        for start in range(0, len(ids), 10_000):
            batch = ids[start : start + 10_000]
            by_digest = dict(zip(erasure_digests(connection, batch), batch, strict=True))
            found = connection.scalars(sa.select(erased.c.digest).where(erased.c.digest.in_(by_digest)))
            gone.extend(by_digest[digest] for digest in found)
        kept = {name: sent.filter(~pl.col("borrower_id").is_in(gone)) for name, sent in rows.items()}
    counts = {name: Counts(skipped=len(rows[name]) - len(sent)) for name, sent in kept.items()}
    return {name: sent for name, sent in kept.items() if len(sent)}, counts


def _chunks(rows: Rows) -> Iterator[tuple[list[str], Rows]]:
    """The rows by whole borrowers, in the order of their ids, with those ids."""
    if not rows:
        return
    sent_ids = pl.concat(sent["borrower_id"] for sent in rows.values())
    if len(sent_ids) <= CHUNK_ROWS:
        yield coded(sent_ids)[0], rows
        return
    sizes = sent_ids.value_counts(name="rows").sort("borrower_id")
    ids, chunk_of = sizes["borrower_id"], (sizes["rows"].cum_sum() // CHUNK_ROWS).rle_id().cast(pl.UInt16)
    places = {}
    for name, sent in rows.items():
        chunk = sent["borrower_id"].replace_strict(ids, chunk_of).to_numpy()
        ends = np.bincount(chunk, minlength=chunk_of[-1] + 1).cumsum()
        places[name] = np.split(np.argsort(chunk, kind="stable").astype(np.uint32), ends[:-1])
    for number in range(chunk_of[-1] + 1):
        picked = {name: sent[places[name][number]] for name, sent in rows.items() if len(places[name][number])}
        yield ids.filter(chunk_of == number).to_list(), picked


def _read(connection: sa.Connection, ids: list[str], rows: Rows) -> _Batch:
    before = {borrower_id: packed for borrower_id, (_, packed) in read_packed(connection, ids).items()}
    tables = [name for group in GROUPS if rows.keys() & group for name in group]
    return _Batch(ids, rows, before, read_stored(connection, tables, list(before)) if before else {})


def _one_ahead(work: Callable[[_Batch], _Change], batches: Iterator[_Batch]) -> Iterator[Callable[[], _Change]]:
    """A call for each batch's change. While the caller stores one, another thread works out the next."""
    with ThreadPoolExecutor(1) as other:
        waiting: Callable[[], _Change] | None = None
        for batch in batches:
            following = other.submit(work, batch).result if waiting else partial(work, batch)
            if waiting:
                yield waiting
            waiting = following
        if waiting:
            yield waiting


def _change(batch: _Batch, state: State, replace: bool) -> _Change:
    merged = merge(batch.stored, batch.sent, state.policy, state.position, replace=replace)
    changed = {borrower_id for fresh in merged.fresh.values() for borrower_id in coded(fresh["borrower_id"])[0]}
    touched = merged.live
    if len(changed) < len(batch.ids):
        touched = {name: live.filter(pl.col("borrower_id").is_in(changed)) for name, live in touched.items()}
    sections = pack({name: live for name, live in touched.items() if len(live)})
    after = {
        borrower_id: batch.before.get(borrower_id, Packed())._replace(**sections.get(borrower_id, {}))
        for borrower_id in batch.ids
        if borrower_id in changed
    }
    return _Change(merged.fresh, merged.counts, after, list(changed & batch.before.keys()))


def _store(connection: sa.Connection, change: _Change, position: int) -> None:
    if not change.after:
        return
    for name, fresh in change.fresh.items():
        insert_frame(connection, ROWS[name], fresh.with_row_index("line"))
    delete_rows(connection, histories, change.replaced)
    packed = ((borrower_id, position, *history) for borrower_id, history in change.after.items())
    insert_rows(connection, histories, histories.c.keys(), packed)


def _with_latest(state: State, fresh: Rows) -> State:
    """A date in the future says nothing about how far the ledger reaches."""
    payment, status = state.latest_payment, state.latest_status
    for name in fresh.keys() & {"repayments", "payments"}:
        payment = _latest(payment, payment_times(fresh[name])[0], state.position + DAY)
    if "repayments" in fresh:
        status = _latest(status, status_days(fresh["repayments"])[0], state.position // DAY + 1)
    return state._replace(
        latest_payment=payment,
        latest_status=status,
        feed=state.feed.including(fresh, calendar_of(state.policy.timezone)),
    )


def _latest(before: int | None, times: Ints, limit: int) -> int | None:
    times = times[times <= limit]
    return int(times.max(initial=ALWAYS if before is None else before)) if len(times) else before


def _together(refusals: list[BadRows]) -> BadRows:
    """Each column's fault once, with its first rows."""
    faults: dict[tuple[str, str | None], Fault] = {}
    for fault in sorted(
        (fault for refusal in refusals for fault in refusal.faults), key=lambda fault: fault.examples[0][0]
    ):
        first = faults.get((fault.table, fault.column))
        faults[fault.table, fault.column] = first._replace(total=first.total + fault.total) if first else fault
    return type(refusals[0])(list(faults.values()))
