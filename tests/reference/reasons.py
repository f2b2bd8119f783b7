"""Reads a reason's sentence back, clause by clause, and holds each claim against the borrower's history as JSON.

A clause that is not understood fails too, so no sentence can say more than is checked here.
"""

import re
from datetime import date, datetime
from decimal import Decimal

DAY = r"\d+ \w{3} \d{4}"
SPAN = r"\d+ (?:day|month|year)s?"
AGO = rf"today|{SPAN} ago"
SUM = r"\d+(?:\.\d+)?"
NOUN = r"repayments and statements|repayments?|statements?"
LAST = rf"the only (?:{NOUN}) on record|the last \d+ (?:{NOUN})"
CLAIMS = []


def claim(pattern):
    return lambda holds: CLAIMS.append((re.compile(pattern), holds)) or holds


class Truth:
    def __init__(self, history, asked, background, indicators, written_off):
        self.today = date.fromisoformat(history["as_of"][:10])
        self.instalments, self.inquiries = history["instalments"], history["inquiries"]
        self.steps = [
            one for one in self.instalments if one["overdue"] or one["state"] in ("paid", "waived", "reported")
        ]
        self.paid = [one for one in self.steps if one["state"] == "paid"]
        self.asked, self.background, self.indicators, self.written_off = asked, background, indicators, written_off

    def last(self, phrase):
        count = 1 if "only" in phrase else int(phrase.split()[2])
        assert len(self.steps) == 1 if "only" in phrase else 1 < count <= len(self.steps)
        assert noun(self.steps[-count:]) == re.search(NOUN, phrase)[0]
        return self.steps[-count:]

    def current(self):
        statuses = {one["loan_id"]: one for one in self.instalments if one["state"] == "reported"}.values()
        fresh = [one for one in statuses if self.age(one["due_date"]) <= 45]
        return fresh + [one for one in self.instalments if one["state"] == "open"]

    def age(self, day):
        return (self.today - date.fromisoformat(day)).days

    def ages(self):
        return [self.age(min(one["due_date"], one["settled_date"] or "9")) for one in self.steps]


def check(sentence, truth):
    """Gives the names of the claims that the sentence made."""
    sentence = re.sub(r"(?<=\d),(?=\d{3})", "", sentence)
    assert not re.search(r"(?<![\d.])1 (day|month|year|loan|application|repayment|statement)s\b", sentence)
    assert not re.search(r"(?<![\d.])(?!1 )\d+ (day|month|year|loan|application|repayment|statement)\b", sentence)
    made = set()
    for clause in (sentence[0].lower() + sentence[1:]).removesuffix(".").split("; "):
        found = [(match, holds) for pattern, holds in CLAIMS if (match := pattern.fullmatch(clause))]
        assert len(found) == 1, f"not understood: {clause}"
        match, holds = found[0]
        assert holds(truth, *match.groups()), f"not true: {clause}"
        made.add(holds.__name__)
    return made


def noun(steps):
    kinds = sorted({"statement" if one["state"] == "reported" else "repayment" for one in steps})
    return " and ".join(kind + "s" * (len(steps) > 1) for kind in kinds)


def iso(day):
    return datetime.strptime(f"{day} +0000", "%d %b %Y %z").date().isoformat()


def exact(amount):
    return None if amount is None else Decimal(str(amount))


def lasts(phrase, days):
    if phrase == "today":
        return days == 0
    count, unit = int(phrase.split()[0]), {"d": 1, "m": 30.4375, "y": 365.25}[phrase.split()[1][0]]
    return count > 0 and count * unit <= days < (count + 1) * unit


def ahead(instalment):
    return (date.fromisoformat(instalment["due_date"]) - date.fromisoformat(instalment["settled_date"])).days


def came(instalment, days, side):
    return ahead(instalment) == (0 if days is None else int(days) * (1 if side == "before" else -1)) and days != "0"


@claim(
    rf"(?:(\d+) of )?({LAST}) (was|were) (late|overdue),? (the latest )?by (\d+) days? \(due ({DAY})\)"
    r"(?: and the worst by (\d+) days?)?"
)
def some_were_late(truth, count, last, verb, word, latest, days, due, worst):
    steps = truth.last(last)
    late = [one for one in steps if (one["days_overdue"] if word == "late" else one["overdue"])]
    return (
        len(late) == int(count or 1)
        and (verb == "were") == bool(latest) == (len(late) > 1)
        and (late[-1]["days_overdue"], late[-1]["due_date"]) == (int(days), iso(due))
        and max(one["days_overdue"] for one in late) == int(worst or days)
    )


@claim(r"payments are now (\d+) days? behind")
def is_behind(truth, days):
    return max(one["days_overdue"] for one in truth.current() if one["overdue"]) == int(days)


@claim(rf"a debt was written off on ({DAY})")
def was_written_off(truth, day):
    return iso(day) == truth.written_off


@claim(r"(?:(the only repayment made so far)|the most recent) came (?:on|(\d+) days? (before|after)) its due date")
def last_came(truth, only, days, side):
    return bool(only) == (len(truth.paid) == 1) and came(truth.paid[-1], days, side)


@claim(r"of the last (\d+) repayments made, (none|\d+) (?:was|were) early(?:, by (?:at most )?(\d+) days?)?")
def some_came_early(truth, count, early, most):
    days = [ahead(one) for one in truth.paid[-int(count) :] if ahead(one) > 0]
    return (
        int(count) <= len(truth.paid) and early == str(len(days) or "none") and max(days, default=0) == int(most or 0)
    )


@claim(rf"(?:({SUM}) was paid (?:against ({SUM}) due )?|({SUM}) was due )on ({LAST})")
def totals(truth, paid, against, due, last):
    said = {"paid_amount": paid, "due_amount": against or due}
    return all(exact(said[name]) == sum(exact(one[name]) for one in truth.last(last)) for name in said if said[name])


@claim(rf"the most recent loan amount or credit limit was ({SUM})")
def last_principal(truth, amount):
    return exact(amount) == truth.asked["principals"][truth.steps[-1]["loan_id"]]


@claim(rf"({SUM}) is still to be paid")
def is_owed(truth, amount):
    unpaid = [one for one in truth.instalments if one["state"] == "open"]
    return exact(amount) == sum(exact(one["due_amount"]) - exact(one["paid_amount"]) for one in unpaid)


@claim("there is no record of past repayments")
def no_history(truth):
    return not truth.steps


@claim(rf"the record holds only 1 ({NOUN}), from ({AGO})")
def one_step(truth, kind, when):
    return len(truth.steps) == 1 and kind == noun(truth.steps) and lasts(when, truth.ages()[0])


@claim(rf"the record holds (\d+) ({NOUN})(?: on (\d+) loans)?(?:, going back ({SPAN}))?, the most recent ({AGO})")
def many_steps(truth, count, kind, loans, length, when):
    return (
        (int(count), kind) == (len(truth.steps), noun(truth.steps))
        and len({one["loan_id"] for one in truth.steps}) == int(loans or 1)
        and lasts(length or "today", max(truth.ages()))
        and lasts(when, min(truth.ages()))
    )


@claim(r"(\d+) loans are open")
def open_loans(truth, count):
    return int(count) == len({one["loan_id"] for one in truth.current()})


@claim("the terms of the next repayment are not known")
def no_terms(truth):
    return all(truth.asked[name] is None for name in ("due_date", "due_amount", "principal", "product"))


@claim(
    rf"the repayment (?:is for ({SUM})(?: \(up from ({SUM})\))?)?(?:, | and )?"
    r"(?:is due in (\d+) days?|was due (\d+) days? ago|is due (today))?(?: and )?"
    rf"(?:is on a loan(?: of ({SUM}))?(?: of the type “(.+)”)?)?"
)
def terms(truth, amount, before, wait, since, today, principal, product):
    asked = truth.asked
    days = -int(wait) if wait else int(since) if since else 0 if today else None
    return (
        (exact(amount), exact(principal), product) == (asked["due_amount"], asked["principal"], asked["product"])
        and days == (asked["due_date"] and truth.age(asked["due_date"]))
        and (before is None or exact(truth.steps[-1]["due_amount"]) == exact(before) < exact(amount))
    )


@claim("no application for credit is on record")
def no_inquiries(truth):
    return not any(one["count"] for one in truth.inquiries)


@claim(rf"(no|\d+) applications? for credit in the past year(?: and (\d+) in all)?, (the most recent )?({AGO})")
def inquiries(truth, recent, total, several, when):
    ages = [truth.age(one["date"]) for one in truth.inquiries for _ in range(one["count"])]
    return (
        recent == str(sum(age < 365 for age in ages) or "no")
        and int(total or recent) == len(ages)
        and bool(several) == (len(ages) > 1)
        and lasts(when, min(ages))
    )


@claim(r"(home town|usage|balance) is not recorded")
def not_recorded(truth, column):
    return not (truth.background if column == "home town" else truth.indicators[column])


@claim(rf"home town is recorded as (?:“(\D+)”|({SUM}))")
def background(truth, word, number):
    return (word or number) == truth.background


@claim(r"usage was last recorded as “(.+)”(?:, as in (\d+) of its last (\d+) entries)?")
def indicator_word(truth, word, times, count):
    entries = truth.indicators["usage"][-int(count or 1) :]
    return len(entries) == int(count or 1) and entries[-1] == word and entries.count(word) == int(times or 1)


@claim(rf"balance was last recorded as ({SUM})(?:, and ranged from ({SUM}) to ({SUM}) over its last (\d+) entries)?")
def indicator_number(truth, last, low, high, count):
    entries = truth.indicators["balance"][-int(count or 1) :]
    said = (exact(last), exact(low or last), exact(high or last), int(count or 1))
    return said == (entries[-1], min(entries), max(entries), len(entries))
