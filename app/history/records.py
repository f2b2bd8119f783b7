"""The records that kernels read: a question, and what was known when it was asked.

Days are local calendar dates, counted from 1970. Words are `word_code`s. Amounts are floats in the lender's
currency, NaN where unknown: every comparison of money is made earlier, on exact values.
"""

import numpy as np

MONEY_SCALE = 10_000
NO_DAY = -(2**30)
NO_KEY = -1
NO_LOAN = -1  # no loan was named
NEW_LOAN = -2  # the named loan is not among the borrower's
NAMELESS_LOAN = -3  # in a question only: no loan was named, and the borrower's first loan has no id either
STATUS_OPEN_DAYS = 45  # how long a status row shows its loan to be open
UNKNOWN = -1  # an outcome that is neither 0 nor 1 yet

# How an instalment stands.
OPEN, PAID, WAIVED, WRITTEN_OFF, CANCELLED, REPORTED = range(6)  # REPORTED: a status row
STATES = ("open", "paid", "waived", "written_off", "cancelled", "reported")

_TERMS = [
    ("principal", "f8"),
    ("due_amount", "f8"),
    ("loan", "i4"),  # index into the borrower's loan ids
    ("due_day", "i4"),
    ("product", "u4"),
    ("lender", "u4"),
]

QUESTION = np.dtype(
    [
        ("as_of", "i8"),  # microseconds since 1970, UTC
        *_TERMS,
        ("borrower", "i4"),  # index into the histories
        ("key", "i4"),  # a derived sample's own instalment, which its asker knows of; otherwise NO_KEY
    ],
    align=True,
)

# A question, with the terms that it left out taken from the instalment that it turned out to be about.
MOMENT = np.dtype(
    [
        ("as_of", "i8"),
        *_TERMS,
        ("borrower", "i4"),
        ("today", "i4"),
        ("instalment", "i4"),  # index among this moment's instalments, or -1 if the ledger does not hold it
        ("days_behind", "i4"),  # the most days overdue of anything that is overdue now; 0 if up to date
        ("written_off_day", "i4"),  # the first write-off above tolerance, or NO_DAY
        ("in_default", "?"),
    ],
    align=True,
)

INSTALMENT = np.dtype(
    [
        *_TERMS,
        ("paid_amount", "f8"),
        ("overdue_amount", "f8"),  # owed at the deadline, if overdue; otherwise 0
        ("owed", "f8"),  # still owed; 0 once settled
        ("key", "i4"),  # the same for an instalment at every moment of one history
        ("row", "i4"),  # the packed row that its other columns come from
        ("start_day", "i4"),  # NO_DAY without a start date
        ("known_day", "i4"),  # when its terms became known
        ("settled_day", "i4"),  # NO_DAY while open
        ("event_day", "i4"),  # the earlier of due_day and settled_day: windows, recency and weekdays go by it
        ("days_overdue", "i4"),
        ("days_early", "i4"),
        ("overdue", "i1"),  # 1, 0 or UNKNOWN
        ("state", "i1"),
        ("step", "?"),  # settled or past its deadline, and not withdrawn before that deadline
        ("starts_loan", "?"),  # the first step of its loan
        ("new_lender", "?"),  # the first step with its lender
        ("current", "?"),  # open, or the latest status row of a loan that still counts as open
    ],
    align=True,
)

INQUIRY = np.dtype(
    [
        ("day", "i4"),
        ("institution_type", "u4"),
        ("institution", "u4"),  # NO_WORD if unnamed: then `institutions` counts as distinct from all others
        ("count", "i4"),  # applications; 1 unless the row is a monthly total
        ("institutions", "i4"),  # distinct institutions among them
    ]
)
