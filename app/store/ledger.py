"""The append-only ledger. Each function works in its caller's transaction."""

from app.store.ledger_reads import (
    borrower_chunks,
    packed_at,
    read_book,
    read_packed,
    read_rows,
    read_stored,
    read_versions,
)
from app.store.ledger_state import State, read_state, save_policy, take_turn
from app.store.ledger_writes import Receipt, append, erasure_digests, preview

__all__ = [
    "Receipt",
    "State",
    "append",
    "borrower_chunks",
    "erasure_digests",
    "packed_at",
    "preview",
    "read_book",
    "read_packed",
    "read_rows",
    "read_state",
    "read_stored",
    "read_versions",
    "save_policy",
    "take_turn",
]
