from datetime import UTC, datetime, timedelta
from decimal import Decimal
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from app.history.policy import Policy
from app.portfolio.events import check_events
from tests.lending import instant
from tests.portfolio.reading import column, refusal


@pytest.fixture(params=[1, 70], ids=["few", "many"])
def cells(request, folder):
    """One column of repayments. Long columns take other code, so each test runs on a short and a long one."""

    class Cells:
        def write(self, name, texts, settings=None, separator=";"):
            others = {"borrower_id": "B1", "due_date": "2026-03-10", "days_overdue": "0"}
            rows = [separator.join((others | {name: f'"{text}"'}).values()) for text in texts * request.param]
            return folder(repayments="\n".join([separator.join(others | {name: ""}), *rows]), settings=settings)

        def read(self, name, texts, **options):
            return column(self.write(name, texts, **options), name)[: len(texts)]

        def refusal(self, name, texts, **options):
            return refusal(self.write(name, texts, **options))

    return Cells()


def test_numbers_as_people_write_them(cells):
    written = {
        "1234.5": "1234.5",
        "1,234.50": "1234.5",
        "1 234.5": "1234.5",
        "1'234.50": "1234.5",
        "12,34,567.89": "1234567.89",
        "$1,234": "1234",
        "1.234": "1.234",
        "1.2345E+3": "1234.5",
        "(12.50)": "-12.5",
        "12.50-": "-12.5",
        "\u221212": "-12",
        "\uff11\uff12": "12",
        ".5": "0.5",
        "0.30000000000000004": "0.3",
        "0.00005": "0",
        "0.00015": "0.0002",
        "9999999999999.9999": "9999999999999.9999",
    }
    assert cells.read("due_amount", list(written)) == [Decimal(right) for right in written.values()]
    assert cells.read("due_amount", ["1.234,5", "1.234", "1,234", "1\u00a0234,5 €"]) == [
        1234.5,
        1234,
        Decimal("1.234"),
        1234.5,
    ]


def test_the_usual_words_for_no_value(cells):
    words = ["", "NA", "n/a", "NULL", "None", "NaN", "-", "#N/A", "\\N"]
    assert cells.read("due_amount", words) == cells.read("start_date", words) == [None] * len(words)


@pytest.mark.parametrize("number", ["1.234", "1,234"])
def test_a_mark_that_nothing_settles_is_never_guessed(cells, number):
    assert 'Set decimal = "point"' in cells.refusal("due_amount", [number, "100"])
    readings = [cells.read("due_amount", [number], settings=f'decimal = "{mark}"')[0] for mark in ("point", "comma")]
    assert readings == ([Decimal("1.234"), 1234] if "." in number else [1234, Decimal("1.234")])


def test_a_comma_separated_file_has_decimal_points(cells):
    assert cells.read("due_amount", ["1.234"], separator=",") == [Decimal("1.234")]
    assert cells.read("due_amount", ["1.234", "2.5"], separator=",", settings='decimal = "comma"') == [
        Decimal("1.234"),
        2.5,
    ]
    assert "Set decimal" in cells.refusal("due_amount", ["1,234"], separator=",")


def test_another_column_settles_the_mark(folder):
    path = folder(repayments="borrower_id;due_date;principal;due_amount\nB1;2026-03-10;1.200;105,50\n")
    assert column(path, "principal") == [1200]


@pytest.mark.parametrize(
    ("name", "texts", "cause"),
    [
        ("due_amount", ["about 5"], "not a number"),
        ("due_amount", ["1,2,3"], "not a number"),
        ("due_amount", ["inf"], "not a number"),
        ("due_amount", ["12%"], "not a number"),
        ("due_amount", ["#DIV/0!"], "a spreadsheet's error"),
        ("due_amount", ["10000000000001"], "past the limit"),
        ("due_amount", ["1e999"], "past the limit"),
        ("due_amount", ["5 EUR", "$5"], "mixes currencies"),
        ("days_overdue", ["1.5"], "whole number"),
        ("start_date", ["2026-02-30"], "no such date"),
        ("start_date", ["0026-03-10"], "1900 to 2199"),
        ("start_date", ["9999-12-31"], "1900 to 2199"),
        ("start_date", ["1900-01-01T00:00+05:00"], "1900 to 2199"),
        ("start_date", ["46091"], "serial number"),
        ("start_date", ["2026-03"], "a month needs a day"),
        ("start_date", ["2026-03-10 25:00:00"], "time is not clear"),
        ("start_date", ["2026-03-10 10:00 EST"], "time is not clear"),
        ("start_date", ["03/04/2026"], 'dates = "day-first"'),
        ("start_date", ["26-03-10"], 'dates = "day-first"'),
        ("start_date", ["13/04/2026", "04/13/2026"], "mixes day-first and month-first"),
        ("void", ["maybe"], "neither true nor false"),
        ("loan_id", ["a\tb"], "an id cannot hold"),
        ("loan_id", ["x" * 257], "limit of 256 characters"),
        ("product", ["a\0"], "NUL"),
        ("remark", ["x" * 10_001], "limit of 10,000 characters"),
    ],
)
def test_a_bad_value_is_refused_with_its_place_and_cause(cells, name, texts, cause):
    message = cells.refusal(name, texts)
    assert message.startswith(f"repayments.csv, row 2, column {name}: ")
    assert cause in message


def test_dates_as_people_write_them(cells):
    days = [
        "2026-04-03",
        "2026/4/3",
        "20260403",
        "3 Apr 2026",
        "03-APR-26",
        "April 3rd, 2026",
        "Fri, 3 April 2026",
        "2026年4月3日",
    ]
    assert cells.read("start_date", days) == ["2026-04-03"] * len(days)
    times = [
        "2026-04-03 14:30:00",
        "2026-04-03T14:30",
        "Apr 3, 2026 2:30 PM",
        "2026-04-03T15:30:00+01:00",
        "2026-04-03 09:30:00.000 -0500",
        "2026-04-03 14:30:00+00",
    ]
    assert cells.read("start_date", times) == ["2026-04-03T14:30:00"] * len(times)
    assert cells.read("start_date", ["2026-04-03 12:05 am"]) == ["2026-04-03T00:05:00"]


@pytest.mark.parametrize(
    "longest", ["2026-04-03T14:30:00.123456789+01:00", "2026-04-03 14:30:00.1234567", "2026-04-03T14:30:00.5000000Z"]
)
def test_iso_times_of_mixed_forms_equal_those_of_the_standard_library(cells, longest):
    times = [
        longest,
        "2026-04-03",
        "2026-04-03T14:30:00",
        "2026-04-03 14:30:00",
        "2026-04-03T14:30:00Z",
        "2026-04-03T14:30:00-0530",
        "2026-04-03 14:30:00.25",
    ]
    read = cells.read("start_date", times, settings='timezone = "Africa/Nairobi"')
    assert [instant(time) for time in read] == [instant(time, "Africa/Nairobi") for time in times]


def test_one_clear_date_settles_the_order(cells, folder):
    assert cells.read("due_date", ["03/04/2026", "13/04/2026"]) == ["2026-04-03", "2026-04-13"]
    assert cells.read("due_date", ["3/4/26", "4/13/26"]) == ["2026-03-04", "2026-04-13"]
    path = folder(repayments="borrower_id,due_date,paid_date\nB1,03/04/2026,13/04/2026\n")
    assert column(path, "due_date") == ["2026-04-03"]


def test_the_dates_setting_settles_the_order_and_must_fit(cells):
    assert cells.read("due_date", ["03/04/2026"], settings='dates = "month-first"') == ["2026-03-04"]
    assert 'no date with dates = "month-first"' in cells.refusal(
        "due_date", ["13/04/2026"], settings='dates = "month-first"'
    )


def test_a_due_date_with_a_time_is_its_local_date(cells):
    texts = ["2026-03-11T03:30Z", "2026-03-10 23:59:00", "2026-03-10"]
    assert cells.read("due_date", texts, settings='timezone = "America/Los_Angeles"') == ["2026-03-10"] * 3


def test_a_time_at_a_clock_change_takes_the_offset_from_before_it(cells):
    texts = ["2026-10-25 02:30:00", "2026-03-29 02:30:00", "2026-03-29 12:00:00"]
    assert cells.read("start_date", texts, settings='timezone = "Europe/Berlin"') == [
        "2026-10-25T02:30:00+02:00",
        "2026-03-29T03:30:00+02:00",
        "2026-03-29T12:00:00+02:00",
    ]


@settings(max_examples=25)
@given(st.sampled_from(["America/Sao_Paulo", "America/Havana", "Australia/Lord_Howe"]), st.integers(0, 10**9))
def test_local_times_equal_those_of_the_standard_library(zone, seconds):
    first = datetime.fromisoformat("1995-01-01") + timedelta(seconds=seconds)
    times = [first + timedelta(hours=11 * step) for step in range(800)]
    rows = [{"borrower_id": "B1", "date": str(time), "institution_type": "bank"} for time in times]
    right = [instant(time.replace(tzinfo=ZoneInfo(zone)).astimezone(UTC)) for time in times]
    assert check_events({"inquiries": rows}, Policy(timezone=zone))["inquiries"]["date"].to_list() == right


def test_an_instalments_name_survives_a_spreadsheet(cells):
    names = ["1.0", "13/04/2026", "2026-04-13 00:00:00", "NULL", "1/12", "01", "1.10", "1234-01-02", "12-ABC-34"]
    assert cells.read("instalment", names) == [
        "1",
        "2026-04-13",
        "2026-04-13",
        None,
        "1/12",
        "01",
        "1.10",
        "1234-01-02",
        "12-ABC-34",
    ]


def test_words_are_trimmed_and_compared_without_case(cells):
    assert cells.read("product", ["P2P", "p2p", "P2P ", "Cash\u00a0 Loan"]) == ["p2p", "p2p", "p2p", "cash loan"]


def test_other_columns_get_one_spelling(cells):
    assert cells.read("x", ["1.234,50", "1.200", "7,0", "NA", "007", "+234"]) == [
        "1234.5",
        "1200",
        "7",
        None,
        "007",
        "+234",
    ]
    assert cells.read("x", ["NA", "EU", "Asia\u00a0 Pacific", "1.50", "1,2", "Asia"]) == [
        "NA",
        "EU",
        "Asia Pacific",
        "1.5",
        "1,2",
        "Asia",
    ]
    assert cells.read("x", ["13/04/2026", "3/4/2026 09:30", "n/a"]) == ["2026-04-13", "2026-04-03 09:30:00", None]
    assert cells.read("x", ["3/4/2026", "TRUE"]) == ["3/4/2026", "true"]
    assert cells.read("x", ["2026-04-03 00:00:00", "2026-04-03T09:30", "2026-04-03"]) == [
        "2026-04-03",
        "2026-04-03 09:30:00",
        "2026-04-03",
    ]
    assert cells.read("x", ["100", "10.0", "0.50", "-0.50", "-0.0", "1e-05"]) == [
        "100",
        "10",
        "0.5",
        "-0.5",
        "0",
        "0.00001",
    ]
    assert "Set decimal" in cells.refusal("x", ["1.200"])


@pytest.mark.parametrize(
    ("table", "text", "cause"),
    [
        ("repayments", "due_date\nB1,NA", "column due_date: 'NA': a value is required"),
        ("repayments", "due_date,due_amount\nB1,2026-03-10,-5", "column due_amount: '-5': the amount is negative"),
        (
            "repayments",
            "due_date,paid_amount\nB1,2026-03-10,5",
            "column paid_amount: '5': money was paid, but not when",
        ),
        ("repayments", "due_date,days_overdue\nB1,2026-03-10,-1", "negative number of days"),
        ("payments", "payment_id,loan_id,paid_date,amount\nB1,P,L,2026-03-10,-5", "give it a reversed_date"),
        ("payments", "payment_id,loan_id,paid_date,amount,kind\nB1,P,L,2026-03-10,5,fee", "no kind of payment"),
        (
            "payments",
            "payment_id,loan_id,paid_date,amount,reversed_date\nB1,P,L,2026-03-10,5,2026-03-09",
            "before it was made",
        ),
        ("payments", "payment_id,void\nB1,P,0", "column loan_id: a value is required"),
        ("inquiries", "date,institution_type,count\nB1,2026-03-31,bank,-1", "cannot be negative"),
        ("inquiries", "date,institution_type,count,institutions\nB1,2026-03-31,bank,2,3", "more institutions than"),
        ("inquiries", "inquiry_id,void\nB1,,1", "column date: a value is required"),
        ("outcomes", "as_of,overdue\nB1,2026-03-10,2", "neither true nor false"),
    ],
)
def test_a_row_that_contradicts_itself_is_refused(folder, table, text, cause):
    assert cause in refusal(folder(**{table: f"borrower_id,{text}"}))


@pytest.mark.parametrize(
    ("table", "text"),
    [
        ("repayments", "due_date,due_amount,paid_amount,days_overdue\nB1,2026-03-10,-5,7,0"),
        ("repayments", "due_date,paid_date,days_overdue\nB1,2026-03-10,2026-03-08,-2"),
        ("repayments", "due_date,paid_amount\nB1,2026-03-10,0"),
        ("payments", "payment_id,void\nB1,P,true"),
        (
            "payments",
            "payment_id,loan_id,paid_date,amount,reversed_date,kind\nB1,P,L,2026-03-10 14:00,5,2026-03-10,Write-off",
        ),
        ("inquiries", "inquiry_id,void\nB1,Q,yes"),
        ("inquiries", "date,institution_type,count,institutions\nB1,2026-03-31,bank,0,0"),
    ],
)
def test_rows_at_the_edge_of_the_rules_are_taken(folder, table, text):
    assert column(folder(**{table: f"borrower_id,{text}"}), "borrower_id", table) == ["B1"]


def test_faults_come_many_at_a_time_grouped_by_cause(folder):
    repayments = "borrower_id,Due Date,due_amount\n" + "B1,soon,5\n" * 7 + ",2026-03-10,x\n"
    assert refusal(folder(repayments=repayments, outcomes="borrower_id,as_of\nB1,\n")).splitlines() == [
        "repayments.csv, row 2, column Due Date: 'soon': this is not a date. "
        "Write one such as 2026-03-10 or 2026-03-10 14:30.",
        "  The same in row 3 'soon', row 4 'soon', row 5 'soon', row 6 'soon', and 2 more.",
        "repayments.csv, row 9, column due_amount: 'x': this is not a number. "
        "Write one such as 1234.50, or leave the cell empty.",
        "repayments.csv, row 9, column borrower_id: a value is required. Fill it in, or remove the row.",
        "outcomes.csv, row 2, column as_of: a value is required. Fill it in, or remove the row.",
    ]
