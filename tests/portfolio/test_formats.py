import gzip
import io
from datetime import UTC, date, datetime
from decimal import Decimal

import polars as pl
import pytest
import xlsxwriter

from app import limits
from app.history.policy import Policy
from app.portfolio import delimited
from app.portfolio.events import check_events
from app.portfolio.folder import read_portfolio
from tests.portfolio.reading import column, plain, read, refusal

HEADER = ["borrower_id", "instalment", "due_date", "due_amount", "paid_date", "product", "rate", "branch"]
CLEAN = (
    ",".join(HEADER) + "\n"
    "007,1,2026-03-13,1234.5,2026-03-14 09:30:00,Crédit,1.234,042\n"
    "Muñoz,2,2026-04-03,100,,P2P,,north\n"
)
TYPED = [
    ["007", 1.0, date(2026, 3, 13), 1234.5, datetime.fromisoformat("2026-03-14 09:30"), "Crédit", 1.234, "042"],
    ["Muñoz", 2.0, date(2026, 4, 3), 100.0, None, "P2P", None, "north"],
]
RIGHT = [
    {
        "borrower_id": "007",
        "instalment": "1",
        "due_date": "2026-03-13",
        "due_amount": Decimal("1234.5"),
        "paid_date": "2026-03-14T09:30:00",
        "product": "crédit",
        "rate": "1.234",
        "branch": "042",
    },
    {
        "borrower_id": "Muñoz",
        "instalment": "2",
        "due_date": "2026-04-03",
        "due_amount": 100,
        "product": "p2p",
        "branch": "north",
    },
]
GERMAN = (
    "Kreditbuch März;;;;;;;\r\n;;;;;;;\r\n"
    "Borrower ID;Installment;Due Date;DueAmount;PAID_DATE ;product;Rate;Branch\r\n"
    "007;1,0;13.03.2026;1.234,50;14.03.2026 09:30;CRÉDIT ;1,2340;042\r\n;;;;;;;\r\n"
    "Muñoz;2,0;03.04.2026;100,00;n/a;p2p;NULL;north\r\n"
    "Total;;;1.334,50;;;;\r\n"
)


def workbook(**sheets):
    file = io.BytesIO()
    with xlsxwriter.Workbook(file, {"default_date_format": "dd/mm/yyyy hh:mm", "in_memory": True}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for number, row in enumerate(rows):
                for place, cell in enumerate(row):
                    if isinstance(cell, str) and cell.startswith("#"):
                        sheet.write_formula(number, place, "=1/0", None, cell)
                    else:
                        sheet.write(number, place, cell)
    return file.getvalue()


def parquet(frame):
    file = io.BytesIO()
    frame.write_parquet(file)
    return file.getvalue()


SAVED = {
    "clean": ("repayments.csv", CLEAN),
    "tabs": ("repayments.tsv", CLEAN.replace(",", "\t")),
    "bars": ("Repayments.TXT", CLEAN.replace(",", "|")),
    "old Mac line ends": ("repayments.csv", CLEAN.replace("\n", "\r")),
    "mixed line ends": ("repayments.csv", CLEAN.replace("\n", "\r\n", 1).rstrip()),
    "byte order mark": ("repayments.csv", CLEAN.encode("utf-8-sig")),
    "Windows-1252": ("repayments.csv", CLEAN.encode("cp1252")),
    "UTF-16": ("repayments.txt", CLEAN.replace(",", "\t").encode("utf-16")),
    "gzip": ("repayments.csv.gz", gzip.compress(CLEAN.encode())),
    "quotes and spaces": ("repayments.csv", "".join(f'"{line}"\n' for line in CLEAN.replace(",", '", "').splitlines())),
    "separator line": ("repayments.csv", "sep=,\nProduct,all\n\n" + CLEAN + "  \n,,,\n"),
    "trailing separators": ("repayments.csv", CLEAN.replace("\n", ",\n").replace(",\n", "\n", 1)),
    "two files joined": ("repayments.csv", CLEAN.replace("Muñoz", ",".join(HEADER) + "\nMuñoz")),
    "German spreadsheet": ("repayments.csv", GERMAN.encode("cp1252")),
    "Excel": (
        "repayments.xlsx",
        workbook(Notes=[["read me"]], Export=[["Loan book"], [], HEADER, TYPED[0], [], TYPED[1]]),
    ),
    "Parquet": ("repayments.parquet", parquet(pl.DataFrame(TYPED, HEADER, orient="row"))),
}


@pytest.mark.parametrize("form", SAVED)
def test_a_file_as_people_save_it_gives_the_clean_files_rows(folder, form):
    name, content = SAVED[form]
    assert read(folder({name: content})) == RIGHT


def test_json_gives_the_clean_files_rows():
    rows = [[str(cell) if isinstance(cell, date) else cell for cell in row] for row in TYPED]
    assert plain(check_events({"repayments": [dict(zip(HEADER, row, strict=True)) for row in rows]}, Policy())) == RIGHT


@pytest.mark.parametrize("form", ["Excel", "Parquet"])
def test_a_true_number_is_not_changed_by_the_decimal_setting(folder, form):
    name, content = SAVED[form]
    assert read(folder({name: content}, 'decimal = "comma"')) == RIGHT


def test_windows_1252_is_read_and_shown(folder):
    names = ["Müller", "Crédit à la consommation", "Añón", "João", "Søren"]
    path = folder(borrowers="\n".join(["borrower_id", *names]).encode("cp1252"))
    assert column(path, "borrower_id", "borrowers") == names
    [note] = read_portfolio(path).notes
    assert "read as Windows-1252" in note
    assert "Müller" in note


@pytest.mark.parametrize(("encoding", "name"), [("cp1251", "Иван"), ("gbk", "小额贷款"), ("cp932", "銀行")])
def test_another_script_is_not_garbled_but_asks_for_its_encoding(folder, encoding, name):
    text = f"borrower_id\n{name}".encode(encoding)
    assert "name its encoding" in refusal(folder(borrowers=text))
    named = folder(borrowers=text, settings=f'tables.borrowers.encoding = "{encoding}"')
    assert column(named, "borrower_id", "borrowers") == [name]


def test_utf8_with_a_damaged_byte_is_refused_and_not_garbled(folder):
    assert "Save it as UTF-8" in refusal(folder(borrowers="borrower_id\nJosé\nZoë\n".encode() + b"Ren\xe9\n"))


def test_utf8_is_right_when_its_first_accent_comes_late(folder, monkeypatch):
    monkeypatch.setattr(delimited, "_BLOCK", 60)
    assert column(folder(borrowers="borrower_id\n" + "B1\n" * 50 + "José"), "borrower_id", "borrowers")[-1] == "José"


@pytest.mark.parametrize("block", [60, 2**24])
def test_a_rows_number_is_the_line_that_an_editor_shows(folder, monkeypatch, block):
    monkeypatch.setattr(delimited, "_BLOCK", block)
    rows = "".join(f"B{number},2026-03-10,\n" for number in range(8))
    text = f'Loan book\n\nborrower_id,due_date,remark\n{rows}\nB9,2026-03-10,"{"a, b" * 20}\nmore"\n{rows}B10,never,\n'
    assert "repayments.csv, row 23, column due_date: 'never'" in refusal(folder(repayments=text))


def test_a_rows_number_is_the_one_that_excel_shows(folder):
    rows = [[], ["", "Loan book"], ["", "borrower_id", "due_date", "paid_date"], ["", "B1", date(2026, 3, 10), "#REF!"]]
    assert "row 4, column paid_date: '#REF!'" in refusal(folder({"repayments.xlsx": workbook(Sheet1=rows)}))


def test_one_bad_row_among_very_many_is_named(folder):
    rows = [f"B{number},2026-03-10,{number}.50" for number in range(300_000)]
    rows[234_567] = "B,2026-02-30,1"
    assert refusal(folder(repayments="borrower_id,due_date,due_amount\n" + "\n".join(rows))) == (
        "repayments.csv, row 234569, column due_date: '2026-02-30': the calendar has no such date. "
        "Mend the day or the month."
    )


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("B2,2026-03-10,1,234.50,", "row 3: 4 cells are expected, and it has 5"),
        ("B2,2026-03-10,12", "row 3: 4 cells are expected, and it has 3"),
        ('B2,2026-03-10,"1,2"', "row 3: 4 cells are expected, and it has 3"),
        ('B2,2026-03-10,12,"open', "row 3: a quotation mark is not closed"),
    ],
)
def test_a_ragged_row_is_refused(folder, row, cause):
    text = f"borrower_id,due_date,due_amount,remark\nB1,2026-03-10,5,\n{row}\nB3,2026-03-10,5,\n"
    assert cause in refusal(folder(repayments=text))


def test_rows_that_all_have_a_cell_more_than_the_header_are_refused(folder):
    assert "3 cells are expected" in refusal(folder(repayments="borrower_id,due_date,due_amount\nB1,2026-03-10,1,50\n"))


def test_a_row_of_totals_is_no_borrower(folder):
    path = folder(borrowers="borrower_id,income\nB1,10\nB2,20\nTotal,30\n")
    assert column(path, "borrower_id", "borrowers") == ["B1", "B2"]
    assert read_portfolio(path).notes == ["borrowers.csv: row 4 holds totals, and was left out."]
    company = folder(borrowers="borrower_id,income\nB1,10\nB2,20\nTotal,900\n")
    assert column(company, "borrower_id", "borrowers") == ["B1", "B2", "Total"]


def test_ids_are_exact_text_in_every_form(folder):
    ids = ["007", "7", "NA", "9007199254740993", "a/b", "José", "1e5", "'=1+1", "-5"]
    forms = {
        "borrowers.csv": "\n".join(["borrower_id", *ids]),
        "borrowers.xlsx": workbook(Sheet1=[["borrower_id"], *([7 if it == "7" else it] for it in ids)]),
        "borrowers.parquet": parquet(pl.DataFrame({"borrower_id": ids})),
    }
    for name, content in forms.items():
        assert column(folder({name: content}), "borrower_id", "borrowers") == ids


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("borrowers.csv", "borrower_id\n9.0072E+15\n"),
        ("borrowers.xlsx", workbook(Sheet1=[["borrower_id"], [9007199254740993]])),
        ("borrowers.parquet", parquet(pl.DataFrame({"borrower_id": [9007199254740993.0]}))),
        ("borrowers.parquet", parquet(pl.DataFrame({"borrower_id": [1e17]}))),
        ("borrowers.parquet", parquet(pl.DataFrame({"borrower_id": [123456789.0]}, {"borrower_id": pl.Float32}))),
    ],
)
def test_an_id_that_was_rounded_as_a_number_is_refused(folder, name, content):
    assert "has lost its last digits" in refusal(folder({name: content}))


def test_parquet_types_are_read_exactly(folder):
    frame = pl.DataFrame(
        {
            "borrower_id": [9007199254740993],
            "loan_id": [7.0],
            "due_date": [datetime(2026, 3, 10, 21, 30, tzinfo=UTC)],
            "due_amount": [Decimal("1.234")],
            "principal": [float("nan")],
            "product": pl.Series(["P2P"], dtype=pl.Categorical),
            "secured": [True],
            "nothing": [None],
        }
    )
    assert read(folder({"repayments.parquet": parquet(frame)}, 'timezone = "Africa/Nairobi"')) == [
        {
            "borrower_id": "9007199254740993",
            "loan_id": "7",
            "due_date": "2026-03-11",
            "due_amount": Decimal("1.234"),
            "product": "p2p",
            "secured": "true",
        }
    ]


def test_a_workbook_with_two_likely_sheets_asks_which(folder):
    book = workbook(March=[HEADER, TYPED[0]], April=[HEADER, TYPED[1]])
    assert "not clear which sheet" in refusal(folder({"repayments.xlsx": book}))
    assert read(folder({"repayments.xlsx": book}, '[tables.repayments]\nsheet = "April"')) == RIGHT[1:]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("repayments.csv", "", "is empty"),
        ("repayments.csv", "\n\n", "has no header"),
        ("repayments.csv.gz", gzip.compress(CLEAN.encode())[:-20], "is cut off"),
        ("repayments.csv", SAVED["Excel"][1], "Save it as"),
        ("repayments.xlsx", CLEAN, "cannot be read as a workbook"),
        ("repayments.parquet", SAVED["Parquet"][1][:-9], "cannot be read as Parquet"),
        ("repayments.parquet", parquet(pl.DataFrame({"borrower_id": [[1]]})), "cannot be a list"),
    ],
    ids=range(7),
)
def test_a_broken_file_gets_a_clear_refusal(folder, name, content, cause):
    assert cause in refusal(folder({name: content}))


@pytest.mark.parametrize("form", ["clean", "gzip", "Excel", "Parquet"])
def test_a_file_past_the_unpacked_limit_is_refused(folder, monkeypatch, form):
    monkeypatch.setattr(limits, "UNPACKED_FILE_BYTES", 100)
    assert "past the limit" in refusal(folder(dict([SAVED[form]])))


def test_a_sheet_with_one_far_cell_is_refused_before_it_is_laid_out(folder):
    file = io.BytesIO()
    with xlsxwriter.Workbook(file, {"in_memory": True}) as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, HEADER)
        sheet.write("XFD1048576", "stray")
    assert "XFD1048576" in refusal(folder({"repayments.xlsx": file.getvalue()}))
