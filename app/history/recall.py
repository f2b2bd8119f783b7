"""What was known at each moment: the one path from rows to model inputs."""

from typing import Any

import numpy as np
import orjson

from app.history.calendar import calendar_of, local_day, month_on
from app.history.moments import Moments
from app.history.packed import NEVER, NO_AMOUNT, Histories
from app.history.policy import Policy
from app.history.records import (
    CANCELLED,
    INQUIRY,
    INSTALMENT,
    MOMENT,
    MONEY_SCALE,
    NAMELESS_LOAN,
    NO_DAY,
    NO_KEY,
    NO_LOAN,
    OPEN,
    PAID,
    REPORTED,
    STATUS_OPEN_DAYS,
    UNKNOWN,
    WRITTEN_OFF,
)
from app.history.settlement import ACCOUNT, Rules, open_accounts, settle
from app.history.words import NO_WORD, word_code
from app.kernels import Floats, Ints, Records, first_place, inline, kernel


def recall(histories: Histories, questions: Records, policy: Policy) -> Moments:
    day_starts = calendar_of(policy.timezone).day_starts
    rules = (policy.grace_days, policy.exact_tolerance, policy.default_days)
    asked, instalments, offsets = _instalments(
        questions, *histories.instalments, *histories.payments, day_starts, rules
    )
    columns = np.array([word_code(name) for name in policy.indicators], np.uint32)
    numbers, words = _indicators(questions, instalments, offsets, *histories.instalments, *histories.cells, columns)
    inquiries, inquiry_offsets = _inquiries(questions, *histories.inquiries, day_starts)
    background = [
        _background(histories.background[borrower], as_of)
        for borrower, as_of in zip(questions["borrower"].tolist(), questions["as_of"].tolist(), strict=True)
    ]
    return Moments(asked, instalments, offsets, numbers, words, inquiries, inquiry_offsets, background)


def _background(versions: bytes, as_of: int) -> dict[str, str]:
    known: dict[str, str] = {}
    for known_from, columns in orjson.loads(versions) if versions else ():
        if known_from <= as_of:
            known = columns
    return known


@inline
def _room(questions: Records, offsets: Ints) -> tuple[int, int]:
    """The rows that the questions' borrowers have in all, and the most that one has."""
    total = most = 0
    for question in questions:
        rows = offsets[question.borrower + 1] - offsets[question.borrower]
        total += rows
        most = max(most, rows)
    return total, most


@kernel
def _instalments(
    questions: Records,
    all_rows: Records,
    row_offsets: Ints,
    all_payments: Records,
    payment_offsets: Ints,
    day_starts: Ints,
    settings: tuple[int, int, int],
) -> tuple[Records, Records, Ints]:
    rules = Rules(*settings)
    total, most = _room(questions, row_offsets)
    asked = np.zeros(len(questions), MOMENT)
    known = np.empty(total, INSTALMENT)
    offsets = np.zeros(len(questions) + 1, np.int64)
    room = np.empty(most, ACCOUNT)
    loans_met = np.empty(most + _room(questions, payment_offsets)[1], np.bool_)
    lenders_met = np.empty(2 * most, np.int64)
    for index in range(len(questions)):
        question, moment = questions[index], asked[index]
        borrower, as_of = question.borrower, question.as_of
        rows = all_rows[row_offsets[borrower] : row_offsets[borrower + 1]]
        payments = all_payments[payment_offsets[borrower] : payment_offsets[borrower + 1]]
        today = local_day(day_starts, as_of)
        moment.borrower, moment.as_of, moment.today = borrower, as_of, today

        accounts = room[: open_accounts(rows, as_of, today, room)]
        moment.written_off_day = settle(rows, payments, as_of, today, accounts, day_starts, rules)
        end = offsets[index]
        for account in accounts:
            row = rows[account.row]
            known_day = _known_day(row, account, as_of, day_starts)
            if known_day <= today or row.key == question.key:
                _describe(known[end], row, account, min(known_day, today), today, day_starts, rules)
                end += 1
        offsets[index + 1] = end
        instalments = known[offsets[index] : end]
        _mark(instalments, moment, loans_met[: len(rows) + len(payments)], lenders_met[: 2 * len(rows)], rules)
        _ask(question, instalments, moment)
    return asked, known[: offsets[-1]], offsets


@inline
def _known_day(row: Any, account: Any, as_of: int, day_starts: Ints) -> int:
    if account.state == REPORTED:
        return int(row.due_day)
    if row.start_at != NEVER:
        return local_day(day_starts, row.start_at)
    first = min(row.arrived_at, account.first_money_at)
    return int(min(row.due_day, local_day(day_starts, first)) if first <= as_of else row.due_day)


@inline
def _money(amount: int) -> float:
    return np.nan if amount == NO_AMOUNT else amount / MONEY_SCALE


@kernel
def _describe(out: Any, row: Any, account: Any, known_day: int, today: int, day_starts: Ints, rules: Rules) -> None:
    out.key, out.loan, out.due_day = row.key, row.loan, row.due_day
    out.row = max(account.row, account.latest_row)
    out.product, out.lender = row.product, row.lender
    out.principal, out.due_amount, out.paid_amount = _money(row.principal), _money(row.due_amount), _money(account.paid)
    out.start_day = NO_DAY if row.start_at == NEVER else local_day(day_starts, row.start_at)
    out.known_day, out.state, out.settled_day = known_day, account.state, account.settled_day
    is_open = account.state == OPEN
    out.event_day = row.due_day if is_open else min(row.due_day, account.settled_day)
    out.days_early = row.due_day - out.event_day if account.state == PAID else 0
    out.owed = _money(account.owed) if is_open else 0.0
    if account.state == REPORTED:
        out.days_overdue = row.reported_days
        short = out.due_amount - out.paid_amount
        short = 0.0 if short < 0 else short
    else:
        out.days_overdue = max((today if is_open else account.settled_day) - row.due_day, 0)
        short = _money(account.owed_at_deadline)
    overdue = out.days_overdue > rules.grace_days
    out.overdue = 1 if overdue else UNKNOWN if is_open else 0
    out.overdue_amount = short if overdue else 0.0
    out.step = overdue or not (is_open or account.state == WRITTEN_OFF or account.state == CANCELLED)


@kernel
def _mark(instalments: Records, moment: Any, loans_met: Any, lenders_met: Ints, rules: Rules) -> None:
    """Set what depends on a borrower's other instalments, and how far behind the borrower is."""
    loans_met[:], lenders_met[:] = False, -1
    for index in range(len(instalments)):
        out = instalments[index]
        out.starts_loan = out.step and not loans_met[out.loan]
        loans_met[out.loan] |= out.step
        out.new_lender = (
            out.step and out.lender != NO_WORD and first_place(lenders_met, np.int64(out.lender), index) == index
        )

    loans_met[:] = False
    for index in range(len(instalments) - 1, -1, -1):
        out = instalments[index]
        out.current = out.state == OPEN
        if out.state == REPORTED:
            out.current = not loans_met[out.loan] and moment.today - out.due_day <= STATUS_OPEN_DAYS
            loans_met[out.loan] = True
        if out.current and out.overdue == 1:
            moment.days_behind = max(moment.days_behind, out.days_overdue)
    moment.in_default = moment.days_behind >= rules.default_days or moment.written_off_day != NO_DAY


@kernel
def _ask(question: Any, instalments: Records, moment: Any) -> None:
    """Find the repayment that the question is about, and take from it the terms that the question leaves out."""
    moment.loan, moment.due_day, moment.instalment = question.loan, question.due_day, -1
    moment.product, moment.lender = question.product, question.lender
    moment.principal, moment.due_amount = question.principal, question.due_amount
    if question.loan == NAMELESS_LOAN:  # only its due date and amount can name such an instalment
        moment.loan = NO_LOAN
        for own in instalments:
            if own.loan == 0 and own.due_day == question.due_day and own.due_amount == question.due_amount:
                moment.loan = 0
    named, dated = moment.loan != NO_LOAN, question.due_day != NO_DAY
    has_amounts = not (np.isnan(question.principal) and np.isnan(question.due_amount))
    if not named and (has_amounts or question.product != NO_WORD or question.lender != NO_WORD):
        return  # an application for a new loan

    found, found_due, found_rank = -1, NO_DAY, NEVER
    for index in range(len(instalments)):
        candidate = instalments[index]
        if (named and candidate.loan != moment.loan) or NO_KEY != question.key != candidate.key:
            continue
        if candidate.state == REPORTED:
            due = month_on(candidate.due_day)
            fits = candidate.current and (named or not dated or due == question.due_day)
        else:
            due = candidate.due_day
            awaited = candidate.overdue == UNKNOWN
            fits = due == question.due_day and (named or awaited) if dated else awaited
        # An open instalment goes before a settled one that is due on the same day.
        rank = 2 * due + (not candidate.current)
        if fits and rank < found_rank:
            found, found_due, found_rank = index, due, rank
    if found < 0:
        return
    source = instalments[found]
    moment.loan = source.loan
    if not dated:
        moment.due_day = found_due
    if moment.product == NO_WORD:
        moment.product = source.product
    if moment.lender == NO_WORD:
        moment.lender = source.lender
    if np.isnan(moment.principal):
        moment.principal = source.principal
    if source.state != REPORTED:
        moment.instalment = found
        if np.isnan(moment.due_amount):
            moment.due_amount = source.due_amount


@kernel
def _indicators(
    questions: Records,
    instalments: Records,
    offsets: Ints,
    rows: Records,
    row_offsets: Ints,
    cells: Records,
    cell_offsets: Ints,
    columns: Ints,
) -> tuple[Floats, Ints]:
    numbers = np.full((len(instalments), len(columns)), np.nan, np.float32)
    words = np.zeros((len(instalments), len(columns)), np.uint32)
    for moment in range(len(questions) if len(columns) else 0):
        borrower = questions[moment].borrower
        for index in range(offsets[moment], offsets[moment + 1]):
            if instalments[index].state == OPEN:
                continue
            row = rows[row_offsets[borrower] + instalments[index].row]
            first = cell_offsets[borrower] + row.first_cell
            for place in range(first, first + row.cells):
                for column in range(len(columns)):
                    if cells[place].column == columns[column]:
                        numbers[index, column], words[index, column] = cells[place].number, cells[place].word
    return numbers, words


@kernel
def _inquiries(questions: Records, rows: Records, row_offsets: Ints, day_starts: Ints) -> tuple[Records, Ints]:
    total, most = _room(questions, row_offsets)
    known = np.empty(total, INQUIRY)
    offsets = np.zeros(len(questions) + 1, np.int64)
    standing, times = np.empty(most, np.int64), np.empty(most, np.int64)
    for moment in range(len(questions)):
        question = questions[moment]
        count, winner, end = 0, -1, row_offsets[question.borrower + 1]
        for index in range(row_offsets[question.borrower], end):
            if rows[index].known_from <= question.as_of:
                winner = index
            if winner >= 0 and (index + 1 == end or rows[index + 1].key != rows[index].key):
                if rows[winner].count > 0:
                    standing[count], times[count] = winner, rows[winner].at
                    count += 1
                winner = -1
        for place, source in enumerate(np.argsort(times[:count], kind="mergesort")):
            out, row = known[offsets[moment] + place], rows[standing[source]]
            out.day = local_day(day_starts, row.at)
            out.institution_type, out.institution = row.institution_type, row.institution
            out.count, out.institutions = row.count, row.institutions
        offsets[moment + 1] = offsets[moment] + count
    return known[: offsets[-1]], offsets
