from contextlib import closing

from app.settings import Settings
from app.store import ledger
from app.store.database import Database, reading
from tests.lending import Lender, checked, instalment


def test_rows_of_many_borrowers_come_back_exactly_as_they_were_sent(lender):
    odd = {"product": '["a"]', "lender": "null", "principal": "9999999999999.9999", "note": 'é "\\ \x01\n\U0001f600'}
    rows = [instalment(borrower_id=f"B{number}", void=number % 2 == 0, **odd) for number in range(600)]
    lender.send(*rows)
    sent = checked(rows)["repayments"].drop("row", "ledger_arrival")
    with reading(lender.database.ledger) as connection:
        stored = ledger.read_stored(connection, ["repayments", "payments"], ["nobody", *sent["borrower_id"], "B0"])
    assert list(stored) == ["repayments"]
    assert stored["repayments"][sent.columns].sort("borrower_id").equals(sent.sort("borrower_id"))


def test_a_database_whose_encoding_orders_ids_otherwise_loses_no_history(postgres, tmp_path):
    url = postgres.new_database("ENCODING 'WIN1252' LOCALE 'C' TEMPLATE template0")
    ids = ["Émile", "Šimon"]  # there, the second comes first
    with closing(Database.open(Settings(home=tmp_path, database_url=url))) as database:
        for loan_id in ("L1", "L2"):
            Lender(database).send(*(instalment(borrower_id=borrower_id, loan_id=loan_id) for borrower_id in ids))
        assert [Lender(database, borrower_id).packed().loan_ids for borrower_id in ids] == [b"L1\0L2"] * 2
