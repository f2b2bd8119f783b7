"""Small histories written by hand, and a ledger to send them to."""

from datetime import date, datetime
from decimal import Decimal

import numpy as np
import polars as pl

from app.history.calendar import calendar_of, day_number
from app.history.packed import Histories
from app.history.policy import Policy
from app.history.questions import question
from app.history.recall import recall
from app.history.records import MONEY_SCALE, QUESTION
from app.history.rows import TABLES, Kind, pack_extras
from app.history.view import history_view
from app.store import ledger
from app.store.database import reading, writing


def instalment(**columns):
    """100 due on 2026-03-10, of a loan that started on 2026-02-10."""
    usual = {"loan_id": "L1", "start_date": "2026-02-10", "due_date": "2026-03-10", "due_amount": 100}
    return "repayments", usual | columns


def status(due_date, days_overdue=0, **columns):
    return "repayments", {"loan_id": "card", "due_date": due_date, "days_overdue": days_overdue, **columns}


def payment(paid_date, amount=100, **columns):
    return "payments", {
        "payment_id": f"P{paid_date}",
        "loan_id": "L1",
        "paid_date": paid_date,
        "amount": amount,
    } | columns


def inquiry(day, institution_type="bank", **columns):
    return "inquiries", {"date": day, "institution_type": institution_type, **columns}


def instant(moment, timezone="UTC"):
    return calendar_of(timezone).instant(datetime.fromisoformat(str(moment)))


def checked(rows, timezone="UTC"):
    """(table, columns) pairs in their checked form. They are borrower B1's unless they say otherwise."""
    convert = {
        Kind.TIME: lambda value: instant(value, timezone),
        Kind.DAY: lambda value: day_number(date.fromisoformat(str(value))),
        Kind.MONEY: lambda value: int(Decimal(str(value)) * MONEY_SCALE),
    }
    frames = {}
    for name, table in TABLES.items():
        sent = [{"borrower_id": "B1"} | columns for of, columns in rows if of == name]
        if not sent:
            continue
        columns = {}
        for column in {column for row in sent for column in row}:
            change = convert.get(table.columns.get(column), lambda value: value)
            columns[column] = [None if row.get(column) is None else change(row[column]) for row in sent]
        frame = pl.DataFrame(columns)
        if others := [column for column in columns if column not in table.columns]:
            frame = frame.with_columns(pack_extras(frame[others].cast(pl.String)))
        frames[name] = table.complete(frame)
    return frames


class Lender:
    """Sends rows to a real ledger, and reads one borrower back."""

    def __init__(self, database, borrower_id="B1"):
        self.database, self.borrower_id, self.policy = database, borrower_id, Policy()

    def set(self, **settings):
        self.policy = self.policy.updated(settings)
        with writing(self.database.ledger) as connection:
            ledger.save_policy(connection, self.policy)

    def send(self, *rows, replace=False):
        rows = [(table, {"borrower_id": self.borrower_id} | columns) for table, columns in rows]
        with writing(self.database.ledger) as connection:
            return ledger.append(connection, checked(rows, self.policy.timezone), replace=replace)

    def packed(self):
        with reading(self.database.ledger) as connection:
            return ledger.read_packed(connection, [self.borrower_id])[self.borrower_id][1]

    def history(self, as_of):
        return history_view(self.packed(), instant(as_of, self.policy.timezone), self.policy)

    def standing(self, as_of="2026-12-01"):
        """Each instalment's paid amount, days overdue, and whether it is overdue."""
        return [
            (each["paid_amount"], each["days_overdue"], each["overdue"]) for each in self.history(as_of)["instalments"]
        ]

    def moment(self, as_of, **terms):
        histories = Histories.of([self.packed()])
        asked = question(histories, 0, instant(as_of, self.policy.timezone), **terms)
        return recall(histories, np.array([asked], QUESTION), self.policy)
