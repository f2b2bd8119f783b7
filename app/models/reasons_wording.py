"""Reason codes, their titles, and the lender's own wording of them."""

from collections.abc import Mapping
from string import Formatter
from typing import NamedTuple

from app.errors import BadSettings
from app.features.topics import Topic
from app.history.policy import Policy


class Heading(NamedTuple):
    title: str
    placeholders: tuple[str, ...]  # besides `facts`, which is the standard sentence


HEADINGS = {
    Topic.LATENESS: Heading("Late repayments", ("late", "count", "days", "worst", "behind")),
    Topic.TIMING: Heading("Timing of repayments", ("early", "count")),
    Topic.AMOUNTS: Heading("Amounts borrowed and paid", ("paid", "due", "owed", "count")),
    Topic.ACTIVITY: Heading("Length and use of credit history", ("count", "loans", "months")),
    Topic.TERMS: Heading("Terms of the repayment", ("amount", "principal", "due_date", "product")),
    Topic.INQUIRIES: Heading("Applications for credit", ("count", "total")),
    Topic.INDICATORS: Heading("Account details", ("column", "value")),
    Topic.BACKGROUND: Heading("Background", ("column", "value")),
}


def reason_code(topic: Topic, column: str | None) -> str:
    """Each of the lender's own columns is a reason by itself."""
    return f"{topic}_{column}" if column else str(topic)


def reworded(topic: Topic, column: str | None, values: Mapping[str, object], wordings: Mapping[str, str]) -> str | None:
    """The lender's sentence, if there is one. A column's own wording comes before that of its topic."""
    wording = wordings.get(reason_code(topic, column)) or wordings.get(topic)
    if not wording:
        return None
    # Not `str.format`: a placeholder is only ever a key, and never a way to an attribute.
    return "".join(text + (str(values[name]) if name else "") for text, name, _, _ in Formatter().parse(wording))


def check_wordings(policy: Policy) -> None:
    """Refuse a wording that could not be filled in. An empty one withdraws the stored wording of its code."""
    topics = {str(topic): topic for topic in HEADINGS}
    for topic, columns in ((Topic.BACKGROUND, policy.background), (Topic.INDICATORS, policy.indicators)):
        topics |= {reason_code(topic, column): topic for column in columns}
    faults = [
        f"latecast.toml: reasons.{code}: {fault}"
        for code, wording in policy.reasons.items()
        if wording and (fault := _fault(code, wording, topics))
    ]
    if faults:
        raise BadSettings("\n".join(faults))


def _fault(code: str, wording: str, topics: Mapping[str, Topic]) -> str | None:
    if code not in topics:
        return f'there is no such reason. The codes are {", ".join(topics)}. Set it to "" to withdraw a stored wording.'
    if not wording.strip():
        return 'the wording is blank. Set it to "" for the standard sentence.'
    allowed = ("facts", *HEADINGS[topics[code]].placeholders)
    try:
        fields = list(Formatter().parse(wording))
    except ValueError:
        return "a brace is not paired. Write a placeholder as {facts}, and a brace itself as {{ or }}."
    for _, name, layout, conversion in fields:
        if name is not None and (name not in allowed or layout or conversion):
            typed = name + (f"!{conversion}" if conversion else "") + (f":{layout}" if layout else "")
            return f"{{{typed}}} is not a placeholder. This reason has {', '.join(f'{{{one}}}' for one in allowed)}."
    return None
