"""Requests for the API's documentation. They work on any portfolio."""

from app.web.paths import EXAMPLE_BORROWER

_LOAN = {"borrower_id": EXAMPLE_BORROWER, "loan_id": "L1", "start_date": "2026-01-10", "due_amount": 100}
_ROWS = {
    "repayments": [
        _LOAN | {"due_date": "2026-02-10", "paid_date": "2026-02-09"},
        _LOAN | {"due_date": "2026-03-10", "paid_date": "2026-03-15"},
        _LOAN | {"due_date": "2026-04-10"},
    ],
    "inquiries": [{"borrower_id": EXAMPLE_BORROWER, "date": "2026-01-05", "institution_type": "bank"}],
}
_ASKED = {"borrower_id": EXAMPLE_BORROWER, "as_of": "2026-03-20"}

EVENTS = {"loan": {"summary": "A loan of three instalments, and an inquiry. This stores them.", "value": _ROWS}}
SCORES = {
    "what_if": {
        "summary": "What if: score rows, with reasons, and store nothing",
        "value": _ASKED | {"events": _ROWS, "explain": True, "dry_run": True},
    },
    "next_instalment": {"summary": "The next instalment (send the example of /events first)", "value": _ASKED},
    "application": {
        "summary": "A new loan (send the example of /events first)",
        "value": _ASKED | {"principal": 500, "due_date": "2026-04-20", "due_amount": 550},
    },
}
