from app.store import ledger
from app.store.database import reading
from tests.lending import checked, instalment


def test_rows_of_many_borrowers_come_back_exactly_as_they_were_sent(lender):
    odd = {"product": '["a"]', "lender": "null", "principal": "9999999999999.9999", "note": 'é "\\ \x01\n\U0001f600'}
    rows = [instalment(borrower_id=f"B{number}", void=number % 2 == 0, **odd) for number in range(600)]
    lender.send(*rows)
    sent = checked(rows)["repayments"].drop("row", "ledger_arrival")
    with reading(lender.database.ledger) as connection:
        stored = ledger.read_stored(connection, ["repayments", "payments"], ["nobody", *sent["borrower_id"], "B0"])
    assert list(stored) == ["repayments"]
    assert stored["repayments"][sent.columns].sort("borrower_id").equals(sent.sort("borrower_id"))
