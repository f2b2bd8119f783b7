"""Takes events into the ledger. Each request is stored whole or not at all."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import polars as pl
from sqlalchemy import Connection

from app import metrics
from app.history.merge import Counts
from app.history.policy import Policy
from app.history.rows import Rows
from app.portfolio.events import check_events
from app.scoring.lanes import Batcher, Lane, ensure_awaited
from app.store import ledger
from app.store.database import LOCK_SECONDS, Database, reading, writing
from app.store.ledger import Receipt

BATCH = 64
QUEUE = 512
SHARED_ROWS = 5000

Tally = dict[str, Counts]  # by table


class Checked(NamedTuple):
    events: Mapping[str, Any]
    policy: Policy
    rows: Rows


def check(database: Database, events: Mapping[str, Any]) -> Checked:
    with reading(database.ledger) as connection:
        policy = ledger.read_state(connection).policy
    return Checked(events, policy, check_events(events, policy))


def append(connection: Connection, checked: Checked) -> Receipt:
    policy = ledger.take_turn(connection).policy
    # An import that went first may have brought other settings.
    return ledger.append(connection, checked.rows if policy == checked.policy else check_events(checked.events, policy))


def count(counts: Tally) -> None:
    for table, counted in counts.items():
        for result, rows in counted._asdict().items():
            metrics.ROWS.labels(table, result).inc(rows)


class Intake:
    def __init__(self, database: Database, general: Lane) -> None:
        self._database = database
        self._general = general
        # Writers take turns anyway. With a thread of their own, waiting for an import holds up nothing else.
        self.lane = Lane("ledger", threads=1, room=QUEUE, seconds=LOCK_SECONDS["ledger"])
        self._batcher = Batcher(self._store_batch, self.lane, size=BATCH, room=QUEUE)

    async def store(self, events: Mapping[str, Any]) -> Tally:
        """What became of the rows, once they are durable."""
        checked = await self._general.run(check, self._database, events)
        counts = await self._batcher.submit(checked) if checked.rows else {}
        count(counts)
        return counts

    def _store_batch(self, batch: list[Checked]) -> list[Tally | Exception]:
        outcomes: list[Tally | Exception] = []
        for group in _apart(batch):
            together = self._store_together(group) if len(group) > 1 else None
            outcomes += together or map(self._store_alone, group)
        return outcomes

    def _store_alone(self, checked: Checked) -> Tally | Exception:
        try:
            with writing(self._database.ledger) as connection:
                receipt = append(connection, checked)
                ensure_awaited()
        except Exception as error:
            return error
        return receipt.counts

    def _store_together(self, group: list[Checked]) -> list[Tally] | None:
        """An append costs much the same for one row as for a thousand. None if each request must go alone."""
        tables = {name for checked in group for name in checked.rows}
        rows = {name: pl.concat(checked.rows[name] for checked in group if name in checked.rows) for name in tables}
        try:
            with writing(self._database.ledger) as connection:
                policy = ledger.take_turn(connection).policy
                counts = ledger.append(connection, rows).counts
                # The totals can be split between the requests only if all of a table's rows fared alike.
                fates = {
                    name: fate for name in rows for fate, n in counts[name]._asdict().items() if n == len(rows[name])
                }
                if len(fates) < len(rows) or any(checked.policy != policy for checked in group):
                    connection.rollback()
                    return None
                ensure_awaited()
        except Exception:  # it comes again for the request that causes it
            return None
        return [{name: Counts(**{fates[name]: len(sent)}) for name, sent in one.rows.items()} for one in group]


def _apart(batch: list[Checked]) -> Iterator[list[Checked]]:
    """Runs of small requests that have no borrower in common. Rows sent together mean more than rows sent apart."""
    group: list[Checked] = []
    taken: set[str] = set()
    size = 0
    for checked in batch:
        borrowers = {borrower_id for sent in checked.rows.values() for borrower_id in sent["borrower_id"]}
        rows = sum(map(len, checked.rows.values()))
        if group and (size + rows > SHARED_ROWS or not taken.isdisjoint(borrowers)):
            yield group
            group, taken, size = [], set(), 0
        group.append(checked)
        taken |= borrowers
        size += rows
    yield group
