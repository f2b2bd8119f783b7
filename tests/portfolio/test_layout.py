import textwrap

import pytest

from app.errors import BadRows
from app.history.policy import Policy
from app.portfolio.folder import read_portfolio, read_requests
from tests.portfolio.reading import column, plain, read, refusal

EXPORT = "CustomerID,Ref,DueDate,Closed,Total,DaysLate\n0379-X,0061,2/1/2013,2/15/2013,55.94,14\n"
MAPPING = """
[tables.repayments]
file = "export.csv"
columns = { borrower_id = "customerID", loan_id = "Ref", paid_date = "Closed", due_amount = "Total" }
"""
CLEAN = "borrower_id,due_date\nB1,2026-03-10\n"
TRANSACTIONS = "borrower_id,payment_id,loan_id,paid_date,amount,Type\n" + "".join(
    f"B1,{number},L1,2026-03-10,{amount},{kind}\n"
    for number, (amount, kind) in enumerate([(-500, "Disbursal"), (5, "REPAYMENT"), (6, "Bad debt"), (7, "waiver")])
)
KINDS = """
[tables.payments]
columns = { kind = "Type" }
values.kind = { Repayment = "payment", "Bad debt" = "write_off", Disbursal = "ignore" }
"""


def test_an_export_with_names_of_its_own_is_mapped(folder):
    [row] = read(folder({"export.csv": EXPORT}, MAPPING))
    assert (row["borrower_id"], row["loan_id"], row["due_date"]) == ("0379-X", "0061", "2013-02-01")
    assert (row["paid_date"], str(row["due_amount"]), row["days_late"]) == ("2013-02-15", "55.94", "14")


def test_the_lines_shown_for_a_missing_column_fix_it(folder):
    text = "Customer ID,Date Due,Branch\nB1,2026-03-10,north\n"
    message = refusal(folder(repayments=text))
    assert "required columns are missing: borrower_id, due_date" in message
    assert "borrower_id: the nearest are 'Customer ID'" in message
    lines = textwrap.dedent(message[message.index("    [tables.") :])
    assert read(folder(repayments=text, settings=lines)) == [
        {"borrower_id": "B1", "due_date": "2026-03-10", "branch": "north"}
    ]


def test_transaction_types_are_mapped_or_left_out(folder):
    path = folder(payments=TRANSACTIONS, settings=KINDS)
    assert column(path, "kind", "payments") == ["payment", "write_off", "waiver"]
    assert read_portfolio(path).ignored == {"payments": 1}


def test_an_unknown_transaction_type_stops_the_import(folder):
    message = refusal(folder(payments=TRANSACTIONS + "B1,9,L1,2026-03-10,1,Fee\n", settings=KINDS))
    assert message.startswith("payments.csv, row 6, column Type: 'Fee': [tables.payments.values.kind]")


def test_a_date_that_stands_for_none_can_be_mapped_away(folder):
    text = "borrower_id,due_date,paid_date\nB1,2026-03-10,9999-12-31\nB2,2026-03-10,2026-03-09\n"
    path = folder(repayments=text, settings='[tables.repayments.values.paid_date]\n"9999-12-31" = ""')
    assert column(path, "paid_date") == [None, "2026-03-09"]


@pytest.mark.parametrize(
    ("header", "meant"),
    [
        ("paid_dat", "paid_date"),
        ("PaymentDate", "paid_date"),
        ("due_amonut", "due_amount"),
        ("DPD", "days_overdue"),
        ("Due Amount (EUR)", "due_amount"),
        ("paid_dt", "paid_date"),
        ("date_cancelled", "cancelled_date"),
    ],
)
def test_a_header_that_nearly_names_an_absent_column_is_never_passed_over(folder, header, meant):
    text = f"borrower_id,due_date,{header}\nB1,2026-03-10,\n"
    assert f'columns = {{ {meant} = "{header}" }}' in refusal(folder(repayments=text))
    for settings in (f'indicators = ["{header}"]', f'[tables.repayments]\nignore = ["{header}"]'):
        assert len(read(folder(repayments=text, settings=settings))) == 1


def test_ordinary_other_columns_are_not_taken_for_slips(folder):
    others = "product_type,loan_term,due_day,principal_paid,late_fee,payment_method,lender_type,product2,instalments"
    assert len(read(folder(repayments=f"borrower_id,due_date,{others}\nB1,2026-03-10{',' * 9}\n"))) == 1


@pytest.mark.parametrize(
    ("files", "settings", "cause"),
    [
        ({}, None, "holds no table"),
        ({"repayment.csv": CLEAN, "borrowers.csv": CLEAN}, None, "repayment.csv looks meant as repayments"),
        ({"Repayments (1).csv": CLEAN}, None, "looks meant as repayments"),
        ({"2026 repayments.csv": CLEAN}, None, "looks meant as repayments"),
        ({"repayments.csv": CLEAN, "enquiries.csv": CLEAN}, None, "looks meant as inquiries"),
        ({"repayments.csv": CLEAN, "payments.json": "[]"}, None, "looks meant as payments"),
        ({"repayments.csv": CLEAN, "repayments.tsv": CLEAN}, None, "repayments.csv and repayments.tsv both hold"),
        ({"repayments.csv": CLEAN, "latecast.toml.txt": ""}, None, "Rename it to latecast.toml"),
        ({"repayments.csv": "borrower_id,due_date,Due Date\nB1,,\n"}, None, "2 columns have this name"),
        ({"repayments.csv": CLEAN}, MAPPING, "there is no file"),
        ({"export.csv": EXPORT.replace("Closed", "Closing")}, MAPPING, "which the file lacks. It has 'Closing'"),
        ({"repayments.csv": CLEAN}, "grace_days = ", "not valid TOML"),
        ({"repayments.csv": CLEAN}, "[tables.repayment]", "there is no such table"),
        ({"repayments.csv": CLEAN}, "[tables.repayments]\nfiles = 'x'", "there is no such setting"),
        ({"repayments.csv": CLEAN}, "[tables.repayments]\ncolumns.paid_dat = 'x'", "has no column 'paid_dat'"),
        ({"repayments.csv": CLEAN}, "[tables.repayments]\nencoding = 'zip'", "is not an encoding"),
    ],
)
def test_a_folder_that_would_be_misread_is_refused(folder, files, settings, cause):
    assert cause in refusal(folder(files, settings))


def test_a_file_that_is_passed_over_is_named(folder):
    files = {"repayments.csv": CLEAN, "repayments_old.csv": CLEAN, "~$repayments.xlsx": "", "payments.md": ""}
    assert read_portfolio(folder(files)).notes == ["repayments_old.csv was not read, as it is no table's file."]


def test_a_column_without_a_name_is_noted(folder):
    notes = read_portfolio(folder(repayments=",borrower_id,due_date,\n0,B1,2026-03-10,\n")).notes
    assert notes == ["repayments.csv: column 1 has values but no name, and was left out."]


def test_a_stored_mapping_serves_the_next_export_and_gives_way_to_our_names(folder):
    first = read_portfolio(folder({"export.csv": EXPORT}, MAPPING))
    assert plain(read_portfolio(folder({"export.csv": EXPORT}), first.policy).rows) == plain(first.rows)
    assert plain(read_portfolio(folder(repayments=CLEAN), first.policy).rows) == read(folder(repayments=CLEAN))
    with pytest.raises(BadRows, match="maps paid_date to this column"):
        read_portfolio(folder({"export.csv": EXPORT.replace("Closed", "Shut")}), first.policy)


def test_requests_need_only_a_borrower_and_keep_their_order(folder):
    path = (
        folder(asked="Borrower ID;as_of;due_amount;overdue\nB2;;1,5;pending\n007;13.04.2026;;\nB2;;;\n") / "asked.csv"
    )
    assert plain({"outcomes": read_requests(path, Policy())}, "outcomes") == [
        {"borrower_id": "B2", "due_amount": 1.5},
        {"borrower_id": "007", "as_of": "2026-04-13"},
        {"borrower_id": "B2"},
    ]
    with pytest.raises(BadRows, match=r"asked\.csv, row 2, column as_of"):
        read_requests(folder(asked="borrower_id,as_of\nB1,soon\n") / "asked.csv", Policy())
