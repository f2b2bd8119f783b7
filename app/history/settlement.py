"""The kernel that settles one borrower's instalments with the money known at a moment. Amounts are exact."""

from typing import Any, NamedTuple

import numpy as np

from app.history.calendar import local_day
from app.history.packed import NEVER, NO_AMOUNT
from app.history.records import CANCELLED, NO_DAY, NO_KEY, OPEN, PAID, REPORTED
from app.kernels import Ints, Records, inline, kernel

_PAYMENT, _WRITE_OFF = 0, 2  # of PAYMENT_KINDS. PAID + kind is the state that money of that kind leaves.


class Rules(NamedTuple):
    grace_days: int
    tolerance: int
    default_days: int


# An instalment while money is applied to it.
ACCOUNT = np.dtype(
    [
        ("owed", "i8"),  # NO_AMOUNT while open without a due amount
        ("owed_at_deadline", "i8"),
        ("paid", "i8"),  # NO_AMOUNT if it was paid in full and nothing says how much that is
        ("first_money_at", "i8"),
        ("cancelled_at", "i8"),  # NEVER unless known by now
        ("row", "i4"),  # the first row of the version that wins
        ("latest_row", "i4"),  # the row of the latest part payment that counted, or -1
        ("next_row", "i4"),  # the first of its part payments that is not applied yet
        ("due_day", "i4"),
        ("settled_day", "i4"),
        ("next", "i4"),  # the loan's next account, or -1
        ("state", "i4"),
    ],
    align=True,
)


@kernel
def open_accounts(rows: Records, as_of: int, today: int, accounts: Records) -> int:
    """Fill `accounts` from each instalment's winning version, by due date, loan and instalment. Returns how many."""
    count = 0
    winner = -1
    in_order = True
    previous = -NEVER
    for index in range(len(rows)):
        row = rows[index]
        if (
            row.starts_version
            and row.known_from <= as_of
            and (row.void or row.reported_days < 0 or row.due_day <= today)
        ):
            winner = index
        if winner < 0 or (index + 1 < len(rows) and rows[index + 1].key == row.key):
            continue
        row = rows[winner]
        if not row.void and (row.reported_days >= 0 or row.start_at <= as_of or row.start_at == NEVER):
            account = accounts[count]
            count += 1
            account.row = account.next_row = winner
            account.latest_row = -1
            account.due_day = row.due_day
            account.owed = account.owed_at_deadline = row.due_amount
            account.first_money_at = NEVER
            account.cancelled_at = row.cancelled_at if row.cancelled_at <= as_of else NEVER
            reported = row.reported_days >= 0
            account.paid = row.paid_amount if reported else 0
            account.state = REPORTED if reported else OPEN
            account.settled_day = row.due_day if reported else NO_DAY
            in_order &= previous < _place(row)
            previous = _place(row)
        winner = -1
    if not in_order:  # a correction moved a due date
        places = np.empty(count, np.int64)
        for index in range(count):
            places[index] = _place(rows[accounts[index].row])
        unordered = accounts[:count].copy()
        for index, source in enumerate(np.argsort(places, kind="mergesort")):
            accounts[index] = unordered[source]
    return count


@inline
def _place(row: Any) -> int:
    return (int(row.due_day) << 32) + int(row.key)


@kernel
def _credit(account: Any, at: int, amount: int, kind: int, day_starts: Ints, rules: Rules) -> None:
    """NO_AMOUNT pays whatever is owed. Any money settles an instalment that has no due amount."""
    if amount == NO_AMOUNT and account.owed != NO_AMOUNT:
        amount = max(account.owed, 0)
    if kind == _PAYMENT and account.paid != NO_AMOUNT:
        account.paid = NO_AMOUNT if amount == NO_AMOUNT else min(account.paid + amount, NEVER)
    if account.owed != NO_AMOUNT:
        account.owed = max(account.owed - amount, 0)
    elif amount == 0:
        return
    account.first_money_at = min(account.first_money_at, at)
    day = local_day(day_starts, at)
    if day <= account.due_day + rules.grace_days:
        account.owed_at_deadline = account.owed
    if account.state == OPEN and account.owed <= rules.tolerance and at <= account.cancelled_at:
        account.state = PAID if kind == _WRITE_OFF and amount <= rules.tolerance else PAID + kind
        account.settled_day = day


@kernel
def _takes(account: Any, amount: int) -> int:
    if account.owed == NO_AMOUNT:
        return amount if account.state == OPEN else 0
    return int(min(amount, max(account.owed, 0)))


@kernel
def settle(
    rows: Records, payments: Records, as_of: int, today: int, accounts: Records, day_starts: Ints, rules: Rules
) -> int:
    """Apply all known money in the order it came. Returns the day of the first write-off above tolerance."""
    written_off_day = NO_DAY
    if len(payments):
        written_off_day = _allocate(rows, payments, as_of, accounts, day_starts, rules)
    for account in accounts:
        _pay_own(rows, account, NEVER, as_of, day_starts, rules)
        if account.state != OPEN:
            continue
        if account.cancelled_at != NEVER:
            account.state = CANCELLED
            account.settled_day = local_day(day_starts, account.cancelled_at)
        elif account.owed != NO_AMOUNT and account.owed <= rules.tolerance and account.due_day <= today:
            account.state = PAID
            account.settled_day = account.due_day
    return written_off_day


@kernel
def _pay_own(rows: Records, account: Any, until: int, as_of: int, day_starts: Ints, rules: Rules) -> None:
    """Apply the part payments in the instalment's own rows that were made by `until` and not applied yet."""
    for index in range(account.next_row, len(rows)):
        row = rows[index]
        if (index > account.row and row.starts_version) or row.paid_at > until:
            break
        account.next_row = index + 1
        if row.paid_known_from > as_of:
            continue
        last = rows[account.latest_row]
        repeats = account.latest_row >= 0 and (last.paid_at, last.paid_amount) == (row.paid_at, row.paid_amount)
        if not repeats or account.state == OPEN:
            _credit(account, row.paid_at, row.paid_amount, _PAYMENT, day_starts, rules)
            account.latest_row = index


@kernel
def _allocate(rows: Records, payments: Records, as_of: int, accounts: Records, day_starts: Ints, rules: Rules) -> int:
    standing = np.empty(len(payments), np.int64)
    order = np.empty(len(payments), np.int64)
    count, winner, loans = 0, -1, 0
    for index in range(len(payments)):
        if payments[index].known_from <= as_of:
            winner = index
        if winner >= 0 and (index + 1 == len(payments) or payments[index + 1].key != payments[index].key):
            payment = payments[winner]
            if not payment.void and payment.reversed_at > as_of:
                standing[count] = winner
                # At one instant, payments go before waivers and write-offs, and those that name an instalment first.
                order[count] = payment.paid_at * 8 + payment.kind * 2 + (payment.instalment == NO_KEY)
                loans = max(loans, payment.loan + 1)
                count += 1
            winner = -1

    oldest = np.full(loans, -1, np.int64)  # each loan's first account that may still be open
    latest = np.full(loans, -1, np.int64)  # and the one that its money last went to
    account_of = np.full(len(rows), -1, np.int64)
    for index in range(len(accounts) - 1, -1, -1):
        row = rows[accounts[index].row]
        if row.loan < loans and accounts[index].state != REPORTED:
            accounts[index].next = oldest[row.loan]
            oldest[row.loan] = account_of[row.key] = index

    written_off_day = NO_DAY
    for place in np.argsort(order[:count], kind="mergesort"):
        payment = payments[standing[place]]
        at, left, loan = payment.paid_at, payment.amount, payment.loan
        if payment.kind == _WRITE_OFF and left > rules.tolerance and written_off_day == NO_DAY:
            written_off_day = local_day(day_starts, at)
        named = -1 if payment.instalment == NO_KEY else account_of[payment.instalment]
        while left > 0:
            target = named if named >= 0 else oldest[loan] if oldest[loan] >= 0 else latest[loan]
            if target < 0:
                break
            account = accounts[target]
            _pay_own(rows, account, at, as_of, day_starts, rules)
            if named >= 0:
                named = -1
                eligible = at <= account.cancelled_at
            elif oldest[loan] >= 0:
                owing = account.owed == NO_AMOUNT or account.owed > rules.tolerance
                eligible = account.state == OPEN and owing and at < account.cancelled_at
                if not eligible:
                    oldest[loan] = account.next
            else:  # nothing is open, but the last one may have been settled with a little still owed
                eligible = at < account.cancelled_at and _takes(account, left) > 0
                if not eligible:
                    break
            taken = _takes(account, left)
            if eligible and taken > 0:
                _credit(account, at, taken, payment.kind, day_starts, rules)
                latest[loan] = target
                left -= taken
    return written_off_day
