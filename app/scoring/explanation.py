"""Why a score is what it is: each model's contributions and reasons, as JSON and as columns."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from app.history.calendar import calendar_of
from app.history.moments import Moments
from app.history.words import word_code
from app.kernels import Floats
from app.models.bundle import MODELS, Bundle
from app.models.reasons import KEY_FACTORS, Group, Reason, groups_of, key_factors, reasons_of, together
from app.models.reasons_facts import Record
from app.models.reasons_readings import Readings
from app.scoring.prediction import Predicted
from app.scoring.recollection import recollect
from app.store import ledger
from app.store.database import Database, reading
from app.store.scores import StoredScore

# One more than the key factors' four, for inquiries.
REASON_COLUMNS = [
    f"{model}_reason_{rank}{part}" for model in MODELS for rank in range(1, KEY_FACTORS + 2) for part in ("_code", "")
]


class Account(NamedTuple):
    """One model's account of one score."""

    base: float
    groups: list[Group]
    reasons: list[Reason]
    readings: Readings


class Explained(NamedTuple):
    stored: StoredScore
    bundle: Bundle
    record: Record
    accounts: dict[str, Account]  # by model

    def as_json(self) -> dict[str, Any]:
        scored_at = calendar_of(self.bundle.policy.timezone).iso(self.stored.scored_at)
        return self.stored.answer | {"scored_at": scored_at} | _as_json(self.accounts)


def explain_stored(database: Database, bundle: Bundle, stored: StoredScore) -> Explained:
    """`bundle` is the score's own. Only the lender's wording is taken as it is today."""
    histories, moments = recollect(database, stored, bundle.policy)
    with reading(database.ledger) as connection:
        wordings = ledger.read_state(connection).policy.reasons
    words = with_terms(histories.words(), map(stored.request.get, ("product", "lender")))
    (accounts,) = accounts_of(bundle, moments, stored.inputs, words, wordings)
    return Explained(stored, bundle, Record(moments, 0, words, bundle.policy), accounts)


def with_terms(words: Mapping[int, str], terms: Iterable[str | None]) -> dict[int, str]:
    """The ledger's words, and the products and lenders that requests name, which the ledger may never have held."""
    return {**words, **{word_code(term): term for term in terms if term}}


def accounts_of(
    bundle: Bundle,
    moments: Moments,
    inputs: Mapping[str, Floats],
    words: Mapping[int, str],
    wordings: Mapping[str, str],
) -> Iterator[dict[str, Account]]:
    """For each moment, the account of each model that has `inputs`."""
    attributions = {model: bundle.models[model].attribute(rows) for model, rows in inputs.items()}
    for moment in range(len(moments)):
        record = Record(moments, moment, words, bundle.policy)
        accounts = {}
        for model, rows in inputs.items():
            base, contributions = attributions[model][moment]
            groups = groups_of(contributions, record)
            readings = Readings(bundle.models[model].columns, rows[moment])
            accounts[model] = Account(base, groups, reasons_of(groups, record, readings, wordings), readings)
        yield accounts


def reasons_for(
    bundle: Bundle, predicted: Predicted, words: Mapping[int, str], wordings: Mapping[str, str]
) -> list[dict[str, Any]]:
    """For each row, the fields that an explanation adds to its score."""
    return list(map(_as_json, accounts_of(bundle, predicted.moments, predicted.inputs, words, wordings)))


def reason_columns(
    bundle: Bundle, predicted: Predicted, words: Mapping[int, str], wordings: Mapping[str, str]
) -> dict[str, list[str | None]]:
    """Each model's key factors, under the names in REASON_COLUMNS."""
    columns: dict[str, list[str | None]] = {name: [None] * len(predicted.moments) for name in REASON_COLUMNS}
    for row, accounts in enumerate(accounts_of(bundle, predicted.moments, predicted.inputs, words, wordings)):
        for model, account in accounts.items():
            for rank, reason in enumerate(key_factors(account.reasons), 1):
                columns[f"{model}_reason_{rank}_code"][row] = reason.code
                columns[f"{model}_reason_{rank}"][row] = reason.text
    return columns


def _as_json(accounts: Mapping[str, Account]) -> dict[str, Any]:
    models = {model: _model_json(accounts[model]) if model in accounts else None for model in MODELS}
    return models | _ranked(together(reason for account in accounts.values() for reason in account.reasons))


def _model_json(account: Account) -> dict[str, Any]:
    coded = [(contribution, group.code) for group in account.groups for contribution in group.contributions]
    coded.sort(key=lambda pair: -pair[0].log_odds)
    features = list(account.readings)
    return {
        "base": account.base,
        "contributions": [
            {"name": one.name, "text": one.text, "log_odds": one.log_odds, "code": code} for one, code in coded
        ],
        **_ranked(account.reasons),
        "features": [feature._asdict() for feature in features],
        "patterns": [{"name": one.name, "text": one.text} for one in features if account.readings.matches(one.name)],
    }


def _ranked(reasons: Sequence[Reason]) -> dict[str, Any]:
    return {
        "reasons": [reason._asdict() for reason in reasons],
        "key_factors": [reason._asdict() for reason in key_factors(reasons)],
    }
