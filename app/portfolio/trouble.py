"""Signs that an export is not what its sender thinks, though every row in it is valid."""

from collections import Counter
from collections.abc import Iterator

import numpy as np
import polars as pl

from app.history.calendar import calendar_of, iso_day, now
from app.history.packed import NEVER
from app.history.policy import Policy
from app.history.records import NO_DAY, NO_KEY, OPEN, PAID, REPORTED, WRITTEN_OFF
from app.history.rows import REPAYMENTS
from app.kernels import Flags, Ints
from app.portfolio.chunk import Chunk, loan_name
from app.portfolio.folder import Portfolio
from app.portfolio.layout import lookalikes
from app.portfolio.rules import LIVE
from app.store.ledger import State

_BEFORE_LOAN = "Payments dated before their loan's start: {}. Check the date order, and for dates that stand for none."
_DUE_BEFORE_LOAN = "Instalments due before their loan's start: {}. Check the date order."
_FUTURE = "Payments dated in the future: {}. Check the date order and the year."
_NO_LOAN = "Payments to a loan without instalments: {}. They pay nothing until its instalments are in repayments."
_NO_INSTALMENT = "Payments that name an instalment which their loan lacks: {}. They pay its oldest open one instead."
_MIXED = (
    "Status rows in a loan that also has instalments: {}. A row with days_overdue and no paid_date is a status row: "
    "it never ages and takes no payments. If these are unpaid instalments, leave their days_overdue empty."
)
_ENOUGH = 20  # instalments, before it says anything that all or none were paid
_PLACEHOLDERS = ["NULL", "null", "\\N", "N/A", "n/a", "#N/A", "nan", "NaN", "None"]


class Trouble:
    def __init__(self, portfolio: Portfolio, state: State, until: int) -> None:
        self.portfolio = portfolio
        self.state = state
        self.until = until
        self.calendar = calendar_of(portfolio.policy.timezone)
        self.counts: Counter[str] = Counter()
        self.examples: dict[str, str] = {}
        self.paid = self.unpaid = self.instalments = 0
        self.borrowing: list[pl.Series] = []  # the borrowers who have instalments
        self.naming = None
        if (sent := portfolio.rows.get("payments")) is not None and sent["instalment"].null_count() < len(sent):
            naming = sent.lazy().filter(LIVE, pl.col("instalment").is_not_null())
            self.naming = naming.select("borrower_id", "loan_id", "paid_date", "amount").sort("borrower_id").collect()

    def look_at(self, chunk: Chunk) -> None:
        instalments, loans = chunk.instalments, chunk.instalment_loans
        states, start_days = np.ascontiguousarray(instalments["state"]), instalments["start_day"]
        scheduled, started = states != REPORTED, start_days != NO_DAY
        self.instalments += int(scheduled.sum())
        self.paid += int((states == PAID).sum())
        old = instalments["due_day"] + self.portfolio.policy.grace_days < self.until
        self.unpaid += int((((states == OPEN) & old) | (states == WRITTEN_OFF)).sum())
        has_rows = np.diff(chunk.hindsight.moments.instalment_offsets) > 0
        self.borrowing.append(pl.Series(chunk.ids, dtype=pl.String).filter(pl.Series(has_rows)))

        has_schedule = np.zeros(chunk.first_loans[-1], bool)
        has_schedule[loans[scheduled]] = True
        self._count(_MIXED, chunk, loans[~scheduled & has_schedule[loans]])
        self._count(_DUE_BEFORE_LOAN, chunk, loans[started & (instalments["due_day"] < start_days)])
        self._count(_NO_LOAN, chunk, chunk.payment_loans[~has_schedule[chunk.payment_loans]])

        loan_starts = np.full(len(has_schedule), NEVER)
        np.minimum.at(loan_starts, loans[started], self.calendar.start_of(start_days[started]))
        loan_starts[loan_starts == NEVER] = -NEVER
        rows, offsets = chunk.histories.instalments
        own_paid_at = rows["paid_at"][offsets[chunk.hindsight.borrowers] + instalments["row"]]
        for paid_at, paid_loans in ((own_paid_at, loans), (chunk.payments["paid_at"], chunk.payment_loans)):
            self._count(_BEFORE_LOAN, chunk, paid_loans[paid_at < loan_starts[paid_loans]])
            future = paid_at >= self.calendar.start_of(self.calendar.day_of(now()) + 1)
            self._count(_FUTURE, chunk, paid_loans[future & (paid_at != NEVER)])
        if self.naming is not None:
            self._look_at_names(chunk, chunk.own_part(self.naming), has_schedule)

    def _look_at_names(self, chunk: Chunk, naming: pl.DataFrame, has_schedule: Flags) -> None:
        unnamed = (chunk.payments["instalment"] == NO_KEY) & has_schedule[chunk.payment_loans]
        if len(naming) and unnamed.any():
            loans, payments = chunk.payment_loans[unnamed], chunk.payments[unnamed]
            stored = chunk.loans[loans].with_columns(
                loan=loans, paid_date=payments["paid_at"], amount=payments["amount"]
            )
            self._count(
                _NO_INSTALMENT, chunk, stored.join(naming, on=naming.columns, how="semi")["loan"].sort().to_numpy()
            )

    def _count(self, sign: str, chunk: Chunk, loans: Ints) -> None:
        if len(loans):
            self.counts[sign] += len(loans)
            if sign not in self.examples:
                self.examples[sign] = loan_name(*chunk.loans.row(int(loans[0])))

    def signs(self, ids: pl.Series) -> list[str]:
        found = [sign.format(f"{count:,}, such as for {self.examples[sign]}") for sign, count in self.counts.items()]
        return [*found, *self._of_history(), *self._of_ids(ids), *self._of_columns()]

    def _of_history(self) -> Iterator[str]:
        policy = self.portfolio.policy
        if self.paid >= _ENOUGH and not self.unpaid:
            yield (
                "The history has no unpaid loan: nothing is still open past its deadline, or written off. If the "
                "export holds only repaid loans, add the others, or the models will learn too low a risk."
            )
        if self.instalments >= _ENOUGH and not self.paid:
            yield "No instalment was paid. Give paid_date in repayments, or a payments table, or all will be overdue."
        if self.state.is_stale(now(), policy):
            latest = self.state.latest_payment
            day = self.state.latest_status if latest is None else self.calendar.day_of(latest)
            yield (
                f"The latest payment or status is from {iso_day(int(day or 0))}. Until newer ones come, open "
                "instalments age as if unpaid, and scores as of today carry the notice stale_feed."
            )

    def _of_ids(self, ids: pl.Series) -> Iterator[str]:
        borrowing = pl.concat([pl.Series(dtype=pl.String), *self.borrowing])
        alike = pl.DataFrame({"id": ids, "key": ids.str.normalize("NFC").str.to_lowercase().str.strip_chars_start("0")})
        alike = alike.with_columns(pl.col("key").str.strip_suffix(".0")).filter(pl.col("key").is_duplicated())
        if len(alike):
            first, second = alike.filter(pl.col("key") == alike["key"][0])["id"][:2]
            yield (
                f"Borrowers whose ids differ only in leading zeros, case or spelling: {len(alike):,}, such as "
                f"{first!r} and {second!r}. They are kept apart. A spreadsheet may have changed one file's ids."
            )
        for name, rows in self.portfolio.rows.items():
            source = self.portfolio.sources[name]
            if (
                name != "repayments"
                and len(rows)
                and len(borrowing)
                and not rows["borrower_id"].is_in(borrowing.implode()).any()
            ):
                yield f"No borrower in {source} has a repayment. Check that the files use the same ids."
            for column in ("borrower_id", "loan_id", "inquiry_id", "institution_id"):
                if column in rows and rows[column].null_count() < len(rows):
                    empty = rows[column].filter(rows[column].is_in(_PLACEHOLDERS))
                    if len(empty):
                        yield (
                            f"{source} has {empty[0]!r} as {column} ({len(empty):,} in all), which is read as an id. "
                            f'If it means none, put {empty[0]!r} = "" under [tables.{name}.values.{column}].'
                        )

    def _of_columns(self) -> Iterator[str]:
        policy, others = self.portfolio.policy, self.portfolio.others
        for setting, table in (("background", "borrowers"), ("audit", "borrowers"), ("indicators", "repayments")):
            if table in others and (
                lacking := [name for name in getattr(policy, setting) if name not in others[table]]
            ):
                source = self.portfolio.sources[table]
                yield f"{setting} names {', '.join(lacking)}, which is not among the other columns of {source}."
        if "repayments" in others and self.portfolio.rows["repayments"]["days_overdue"].is_null().all():
            for other, name in lookalikes(REPAYMENTS, (), others["repayments"], Policy()).items():
                if name == "days_overdue":
                    yield f"{other} looks like days_overdue. Map it to that, to have it checked against our own count."
