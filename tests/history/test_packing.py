from app.history.merge import merge
from app.history.packing import pack
from app.history.policy import Policy
from tests.lending import checked, inquiry, instalment, payment, status


def history(number):
    loan_id = f"L{number % 7}"
    rows = [
        instalment(loan_id=loan_id, instalment="1", product=f"p{number % 3}"),
        instalment(loan_id=loan_id, instalment="1", due_date="2026-01-10", recorded_at="2026-03-01", void=True),
        payment("2026-03-12", loan_id=loan_id, instalment=str(number % 2)),
        instalment(loan_id=None, paid_date="2026-03-09", paid_amount=60, channel="Web"),
        instalment(loan_id=None, paid_date="2026-03-08", paid_amount=40, channel=str(number)),
        status("2026-01-31", number),
        inquiry("2026-01-05", institution_id=f"I{number % 5}"),
        ("borrowers", {"age": number}),
    ]
    return [(table, row | {"borrower_id": f"B{number}"}) for table, row in rows[number % 4 :]]


def packed(rows):
    return pack(merge({}, checked(rows), Policy(), 1).live)


def test_a_borrower_is_packed_the_same_alone_as_among_many_and_in_any_order():
    together = packed([row for number in range(400) for row in history(number)][::-1])
    for number in range(0, 400, 13):
        alone = packed(history(number))[f"B{number}"]
        assert {field: blob for field, blob in together[f"B{number}"].items() if blob or field in alone} == alone
