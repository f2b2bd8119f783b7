"""The ledger's rules in plain Python: dicts, Decimals and datetimes, one borrower, no thought for speed."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

LONG_AGO = datetime(1800, 1, 1, tzinfo=UTC)
KINDS = ("payment", "waiver", "write_off")


class Refused(Exception):
    pass


@dataclass
class Version:
    rows: list
    arrived: datetime

    @property
    def recorded_at(self):
        return max((row["recorded_at"] for row in self.rows if "recorded_at" in row), default=None)

    def says(self, *ignoring):
        return Counter(frozenset((k, v) for k, v in row.items() if k not in ignoring) for row in self.rows)


@dataclass
class Instalment:
    name: tuple
    terms: dict
    arrived: datetime
    money: list = field(default_factory=list)  # (when, amount, kind)

    def owed(self, before=None):
        return self.terms["due_amount"] - sum(amount for at, amount, _ in self.money if before is None or at < before)


def is_status(row):
    return "days_overdue" in row and "paid_date" not in row


def name_of(table, row):
    if table == "repayments":
        return row["loan_id"], row.get("instalment", row["due_date"].isoformat())
    return row["payment_id"] if table == "payments" else (row["date"], row["institution_type"])


class Ledger:
    def __init__(self, policy):
        self.policy = policy
        self.zone = ZoneInfo(policy.timezone)
        self.versions = {table: defaultdict(list) for table in ("repayments", "payments", "inquiries")}

    def start_of(self, day):
        return datetime(day.year, day.month, day.day, tzinfo=self.zone).astimezone(UTC)

    def day_of(self, moment):
        return moment.astimezone(self.zone).date()

    def send(self, table, rows, arrived):
        """`rows` are one instalment's part payments, one payment, or identical inquiries."""
        if table == "inquiries":
            for place, row in enumerate(rows):
                self._add(table, (*name_of(table, row), place), Version([row], arrived))
        else:
            self._add(table, name_of(table, rows[0]), Version(rows, arrived))

    def _add(self, table, name, version):
        stored = self.versions[table][name]
        peers = [other for other in stored if other.recorded_at == version.recorded_at]
        if peers and peers[-1].says() == version.says():
            return
        if stored and version.recorded_at is None:
            newest = self._live(stored)[-1]
            if newest.says("recorded_at") == version.says():
                return
            if table == "repayments" and self._might_be_an_increment(newest, version):
                raise Refused
        stored.append(version)

    def _might_be_an_increment(self, stored, sent):
        def payments(version):
            return Counter((row["paid_date"], row.get("paid_amount")) for row in version.rows if "paid_date" in row)

        terms = sent.rows[0]
        if stored.rows[0].get("void") or terms.get("void") or is_status(terms) or "cancelled_date" in terms:
            return False
        paid = sum(row.get("paid_amount", terms["due_amount"]) for row in sent.rows if "paid_date" in row)
        return bool(payments(stored) - payments(sent)) and terms["due_amount"] - paid > self.policy.tolerance

    def _live(self, stored):
        by_time = {}
        for version in stored:
            if version.recorded_at is None:
                by_time.clear()
            by_time[version.recorded_at or LONG_AGO] = version
        return [by_time[moment] for moment in sorted(by_time)]

    def _known(self, table, as_of):
        """Each name with its winning version."""
        for name, stored in self.versions[table].items():
            winner = None
            for place, version in enumerate(self._live(stored)):
                row = version.rows[0]
                times = [version.recorded_at or LONG_AGO]
                if row.get("void"):
                    pass
                elif table != "repayments":
                    times.append(row["paid_date" if table == "payments" else "date"])
                elif is_status(row):
                    times.append(self.start_of(row["due_date"]))
                elif place == 0:
                    times = [LONG_AGO]
                if max(times) <= as_of:
                    winner = version
            if winner and not winner.rows[0].get("void"):
                yield name, winner, stored[0].arrived

    def inquiries(self, as_of):
        known = (version.rows[0] for _, version, _ in self._known("inquiries", as_of))
        return sorted((self.day_of(row["date"]).isoformat(), row["institution_type"]) for row in known)

    def instalments(self, as_of):
        instalments, money = [], []
        for name, version, arrived in self._known("repayments", as_of):
            terms = version.rows[0]
            if is_status(terms) or terms.get("start_date", as_of) <= as_of:
                instalments.append(Instalment(name, terms, arrived))
                for row in version.rows:
                    if "paid_date" in row and max(row["paid_date"], row.get("recorded_at", LONG_AGO)) <= as_of:
                        order = (row["paid_date"], -1, "paid_amount" not in row, row.get("paid_amount", 0))
                        money.append((order, row, instalments[-1]))
        instalments.sort(key=lambda instalment: (instalment.terms["due_date"], instalment.name))
        for name, version, _ in self._known("payments", as_of):
            row = version.rows[0]
            if "reversed_date" not in row or row["reversed_date"] > as_of:
                money.append(((row["paid_date"], KINDS.index(row["kind"]), "instalment" not in row, name), row, None))

        last_paid, seen = {}, set()
        for order, row, own in sorted(money, key=lambda event: event[0]):
            if own is None:
                self._allocate(row, instalments, last_paid, as_of)
                continue
            if (own.name, order) not in seen or not self._settled_at(own, as_of):
                own.money.append((row["paid_date"], row.get("paid_amount", max(own.owed(), 0)), "payment"))
            seen.add((own.name, order))
        return [entry for instalment in instalments if (entry := self._entry(instalment, as_of))]

    def _cancelled(self, instalment, as_of):
        moment = instalment.terms.get("cancelled_date")
        return moment if moment and moment <= as_of else None

    def _settled_at(self, instalment, as_of):
        """When money settled it, if that was no later than its cancellation."""
        owed, cancelled = instalment.terms["due_amount"], self._cancelled(instalment, as_of)
        for at, amount, _ in instalment.money:
            owed -= amount
            if owed <= self.policy.tolerance and (cancelled is None or at <= cancelled):
                return at
        return None

    def _allocate(self, payment, instalments, last_paid, as_of):
        at, left, loan_id = payment["paid_date"], payment["amount"], payment["loan_id"]
        of_loan = [each for each in instalments if each.name[0] == loan_id and not is_status(each.terms)]

        def pay(instalment, even_if_cancelled_just_then=False):
            nonlocal left
            cancelled = self._cancelled(instalment, as_of)
            if cancelled is None or at < cancelled or (at == cancelled and even_if_cancelled_just_then):
                taken = min(left, instalment.owed())
                if taken > 0:
                    instalment.money.append((at, taken, payment["kind"]))
                    last_paid[loan_id] = instalment
                    left -= taken

        for instalment in of_loan:
            if instalment.name[1] == payment.get("instalment"):
                pay(instalment, even_if_cancelled_just_then=True)
        for instalment in of_loan:
            if not self._settled_at(instalment, as_of):
                pay(instalment)
        if loan_id in last_paid:
            pay(last_paid[loan_id])

    def _entry(self, instalment, as_of):
        terms, grace = instalment.terms, self.policy.grace_days
        due = terms["due_date"]
        entry = {"loan_id": terms["loan_id"], "due_date": due.isoformat()}
        if is_status(terms):
            days = terms["days_overdue"]
            return entry | {"paid_amount": None, "days_overdue": days, "overdue": days > grace}
        first_known = min(self.start_of(due), instalment.arrived, *(at for at, _, _ in instalment.money))
        if terms.get("start_date", first_known) > as_of:
            return None
        settled = self._settled_at(instalment, as_of) or self._cancelled(instalment, as_of)
        deadline = self.start_of(due + timedelta(grace + 1))
        if settled and settled < deadline:
            overdue = False
        else:
            overdue = instalment.owed(before=deadline) > self.policy.tolerance if as_of >= deadline else None
        return entry | {
            "paid_amount": float(sum(amount for _, amount, kind in instalment.money if kind == "payment")),
            "days_overdue": max((self.day_of(settled or as_of) - due).days, 0),
            "overdue": overdue,
        }
