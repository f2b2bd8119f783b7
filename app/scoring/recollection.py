"""What was known when a stored score was made."""

from app.errors import UnknownBorrower
from app.history.moments import Moments
from app.history.packed import Histories
from app.history.policy import Policy
from app.scoring.answers import moments_for
from app.scoring.contract import ScoreRequest
from app.store import ledger
from app.store.database import Database, reading
from app.store.scores import StoredScore


def recollect(database: Database, stored: StoredScore, policy: Policy) -> tuple[Histories, Moments]:
    """`policy` is that of the score's own bundle."""
    with reading(database.ledger) as connection:
        packed = ledger.packed_at(connection, stored.borrower_id, stored.position)
    if packed is None:
        raise UnknownBorrower(stored.borrower_id)
    histories = Histories.of([packed])
    return histories, moments_for([ScoreRequest.model_validate(stored.request)], [stored.as_of], histories, policy)
