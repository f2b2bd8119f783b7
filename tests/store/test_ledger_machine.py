"""Rows in any order, with repeats, corrections and voids, against the plain reference."""

from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from itertools import count

import pytest
from hypothesis import Phase
from hypothesis import settings as hypothesis_settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, precondition, rule, run_state_machine_as_test

from app.errors import AmbiguousResend
from app.history.calendar import now
from app.history.merge import merge
from app.history.packed import Packed
from app.history.packing import pack
from app.history.rows import TABLES
from app.history.view import history_view
from app.store import ledger
from app.store.database import reading
from tests.lending import Lender, instant
from tests.reference import ledger as reference

# Around the start of daylight saving time in Los Angeles, and few enough to collide.
START = datetime(2026, 3, 1, 8, tzinfo=UTC)
MOMENTS = [START + timedelta(days=days, hours=hours) for days in range(0, 20, 3) for hours in (-1, 0)]
TIMES = st.sampled_from(MOMENTS)
DUE_DATES = st.sampled_from([date(2026, 3, day) for day in (3, 6, 9, 15)])
AMOUNTS = st.sampled_from([Decimal(text) for text in ("0.4", "40", "60", "99.6", "100", "250")])
NAMES = st.sampled_from(["1", "2"])
RARELY = st.sampled_from([False] * 7 + [True])


def rows_of(required, **optional):
    return st.fixed_dictionaries(required, optional=optional)


@st.composite
def instalments(draw):
    """L1 is paid in the payments table, L2 in its own rows, and the card is reported."""
    loan_id = draw(st.sampled_from(["L1", "L1", "L2", "L2", "card"]))
    terms = {"loan_id": loan_id} | draw(rows_of({"due_date": DUE_DATES}, instalment=NAMES))
    if draw(RARELY):
        return [terms | {"void": True} | draw(rows_of({}, recorded_at=TIMES))]
    if loan_id == "card":
        return [terms | draw(rows_of({"days_overdue": st.sampled_from([0, 2, 30])}, recorded_at=TIMES))]
    terms |= draw(rows_of({"due_amount": st.sampled_from([100, 60])}, start_date=st.sampled_from(MOMENTS[:4])))
    if draw(RARELY):
        terms["cancelled_date"] = draw(TIMES)
    part = rows_of({"paid_date": TIMES}, paid_amount=AMOUNTS, recorded_at=TIMES)
    parts = draw(st.lists(part, max_size=3)) if loan_id == "L2" else []
    return [terms | each for each in parts or [draw(rows_of({}, recorded_at=TIMES))]]


@st.composite
def payments(draw):
    kind = draw(st.sampled_from(["payment", "payment", "waiver", "write_off"]))
    required = {
        "payment_id": st.sampled_from("ABCD"),
        "loan_id": st.just("L1") if kind == "payment" else st.sampled_from(["L1", "L2", "card"]),
        "paid_date": TIMES,
        "amount": AMOUNTS,
        "kind": st.just(kind),
    }
    row = draw(rows_of(required, instalment=NAMES | DUE_DATES.map(str), recorded_at=TIMES))
    if draw(RARELY):
        row["reversed_date"] = draw(TIMES)
    return [row | {"void": True} if draw(RARELY) else row]


@st.composite
def inquiries(draw):
    row = draw(rows_of({"date": st.sampled_from(MOMENTS[4:6]), "institution_type": st.just("bank")}, recorded_at=TIMES))
    return [row | {"void": True} if draw(RARELY) else row] * draw(st.integers(1, 3))


class Sending(RuleBasedStateMachine):
    def __init__(self, lender):
        super().__init__()
        self.lender = lender
        self.sent = []
        self.snapshots = []

    @initialize(grace_days=st.sampled_from([0, 3]), tolerance=st.sampled_from(["0", "0.5"]))
    def choose_policy(self, grace_days, tolerance):
        self.lender.set(timezone="America/Los_Angeles", grace_days=grace_days, tolerance=tolerance)
        self.reference = reference.Ledger(self.lender.policy)

    @rule(rows=instalments())
    def send_instalment(self, rows):
        self.send("repayments", rows)

    @rule(rows=payments())
    def send_payment(self, rows):
        self.send("payments", rows)

    @rule(rows=inquiries())
    def send_inquiries(self, rows):
        self.send("inquiries", rows)

    @precondition(lambda self: self.sent)
    @rule(choices=st.data())
    def send_again(self, choices):
        table, rows = choices.draw(st.sampled_from(self.sent))
        self.send(table, rows[::-1])

    def send(self, table, rows):
        self.sent.append((table, rows))
        try:
            self.reference.send(table, rows, datetime.now(UTC))
        except reference.Refused:
            with pytest.raises(AmbiguousResend):
                self.lender.send(*((table, row) for row in rows))
            return
        position = self.lender.send(*((table, row) for row in rows)).position
        self.snapshots.append((position, self.lender.packed()))
        self.compare(self.snapshots[-1][1])

    def compare(self, packed):
        for as_of in MOMENTS:
            history = history_view(packed, instant(as_of), self.lender.policy)
            expected = self.reference.instalments(as_of)
            fields = ("loan_id", "due_date", "paid_amount", "days_overdue", "overdue")
            assert [{name: each[name] for name in fields} for each in history["instalments"]] == expected, as_of
            known = [(each["date"], each["institution_type"]) for each in history["inquiries"]]
            assert known == self.reference.inquiries(as_of), as_of

    def teardown(self):
        """The ledger can be read as it stood, and its exported rows give the same history."""
        if not self.snapshots:
            return
        borrower_id = self.lender.borrower_id
        position, packed = self.snapshots[len(self.snapshots) // 2]
        with reading(self.lender.database.ledger) as connection:
            assert ledger.packed_at(connection, borrower_id, position) == packed
            exported = {name: ledger.read_rows(connection, name, [borrower_id]) for name in TABLES}
        exported = {name: rows for name, rows in exported.items() if len(rows)}
        self.compare(Packed(**pack(merge({}, exported, self.lender.policy, now()).live)[borrower_id]))


def test_the_ledger_equals_its_plain_reference(database):
    ids = count()
    # Shrinking a failure would take minutes, as every step writes to the database.
    quick = hypothesis_settings(max_examples=20, stateful_step_count=20, phases=[Phase.generate])
    run_state_machine_as_test(lambda: Sending(Lender(database, f"B{next(ids)}")), settings=quick)
