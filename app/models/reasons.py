"""From a model's contributions to the reasons for its score: grouped, ranked, and put in the borrower's own facts."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

from app.features.topics import Topic
from app.models import reasons_facts as facts
from app.models.predictor import Contribution
from app.models.reasons_facts import Facts, Record
from app.models.reasons_phrases import capital, column_label
from app.models.reasons_readings import NO_RECORD, Readings, is_pattern
from app.models.reasons_wording import HEADINGS, reason_code, reworded

LEAST_LOG_ODDS = 0.005  # what raises the odds by less than half a percent is no reason
KEY_FACTORS = 4

_FACTS: dict[Topic, Callable[[Record], Facts | None]] = {
    Topic.LATENESS: facts.lateness,
    Topic.TIMING: facts.timing,
    Topic.AMOUNTS: facts.amounts,
    Topic.ACTIVITY: facts.activity,
    Topic.TERMS: facts.terms,
    Topic.INQUIRIES: facts.inquiries,
}


class Group(NamedTuple):
    """Contributions that are explained together."""

    topic: Topic
    column: str | None
    contributions: list[Contribution]

    @property
    def code(self) -> str:
        return reason_code(self.topic, self.column)

    @property
    def title(self) -> str:
        return capital(column_label(self.column)) if self.column else HEADINGS[self.topic].title

    @property
    def log_odds(self) -> float:
        return sum(contribution.log_odds for contribution in self.contributions)


class Reason(NamedTuple):
    code: str
    title: str
    text: str
    driver: str | None  # the group's most adverse input and its value, where the text does not give it
    log_odds: float


def groups_of(contributions: Iterable[Contribution], record: Record) -> list[Group]:
    """Every contribution in one group, the most adverse group first."""
    members: dict[tuple[Topic, str | None], list[Contribution]] = defaultdict(list)
    for contribution in contributions:
        # For one who on balance pays late, when they pay and whether they pay on time are one cause.
        of_lateness = contribution.topic is Topic.TIMING and record.pays_late
        members[Topic.LATENESS if of_lateness else contribution.topic, contribution.column].append(contribution)
    groups = {key: Group(*key, found) for key, found in members.items()}
    for key, group in list(groups.items()):
        # Inputs on lateness can count against one who was never late, and so on for other topics. What the model
        # then sees is a window with too little in it, and that is a matter of the history's length.
        if group.log_odds > 0 and _facts(group, record) is None:
            history = groups.setdefault((Topic.ACTIVITY, None), Group(Topic.ACTIVITY, None, []))
            history.contributions.extend(groups.pop(key).contributions)
    return sorted(groups.values(), key=lambda group: (-group.log_odds, group.code))


def reasons_of(
    groups: Iterable[Group], record: Record, readings: Readings, wordings: Mapping[str, str]
) -> list[Reason]:
    reasons = []
    for group in groups:
        if group.log_odds >= LEAST_LOG_ODDS and (found := _facts(group, record)):
            sentence, driver = _with_driver(found.sentence, group, readings)
            text = reworded(group.topic, group.column, {"facts": sentence, **found.values}, wordings)
            reasons.append(Reason(group.code, group.title, text or f"{capital(sentence)}.", driver, group.log_odds))
    return reasons


def together(reasons: Iterable[Reason]) -> list[Reason]:
    """Several models' reasons as one ranking. Where a code comes twice, the more adverse one stands."""
    strongest: dict[str, Reason] = {}
    for reason in sorted(reasons, key=lambda reason: (-reason.log_odds, reason.code)):
        strongest.setdefault(reason.code, reason)
    return list(strongest.values())


def key_factors(reasons: Sequence[Reason]) -> list[Reason]:
    """The top four, and inquiries as a fifth if they count against the borrower and are not among those."""
    return [reason for rank, reason in enumerate(reasons) if rank < KEY_FACTORS or reason.code == Topic.INQUIRIES]


def _facts(group: Group, record: Record) -> Facts | None:
    if group.column is None:
        return _FACTS[group.topic](record)
    return (facts.background if group.topic is Topic.BACKGROUND else facts.indicator)(record, group.column)


def _with_driver(sentence: str, group: Group, readings: Readings) -> tuple[str, str | None]:
    """The sentence with the pattern that counted, if one did; and the input that counted most, unless it is said."""
    adverse = sorted((one for one in group.contributions if one.log_odds > 0), key=lambda one: -one.log_odds)
    lead = adverse[0]
    if is_pattern(lead.name):
        return f"{_clause(lead.text)}; {sentence}", None
    if pattern := next((one for one in adverse if one.log_odds >= LEAST_LOG_ODDS and readings.matches(one.name)), None):
        sentence = f"{sentence}; {_clause(pattern.text)}"
    reading = readings.of(lead.name)
    if (
        reading is None
        or reading.shown == NO_RECORD
        or lead.topic is not group.topic
        or group.topic is Topic.BACKGROUND
    ):
        return sentence, None
    return sentence, f"{capital(reading.text.removesuffix('.'))}: {reading.shown}"


def _clause(text: str) -> str:
    return text[:1].lower() + text[1:].removesuffix(".")
