import csv
import re

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from app.errors import LatecastError
from app.history.policy import Policy
from app.portfolio.events import check_events
from app.portfolio.folder import read_portfolio
from app.portfolio.writing import write_chunks, write_csv
from tests.portfolio.reading import plain
from training.simulation import simulate

AWKWARD = [
    "=1+1",
    "'=1+1",
    "''@x",
    "-5",
    "+1",
    "'a",
    'a,"b"',
    "NA",
    "1.234",
    "1,2",
    "007",
    "3/4/2026",
    "2026-04-03 00:00:00",
    "total",
    "é;=1",
]


def cells_of(path):
    with path.open(newline="", encoding="utf-8") as file:
        return [cell for row in csv.reader(file) for cell in row]


def runs(cell):
    return bool(re.match(r"[=+\-@\t\r]", cell)) and not re.fullmatch(r"-[\d.]+", cell)


def test_no_text_runs_as_a_formula_and_numbers_stay_numbers(tmp_path):
    write_csv(pl.DataFrame({"=id": ["=1+1", "'=1+1", "-5", "B1", None], "score": [-1.5] * 5}), tmp_path / "scores.csv")
    assert cells_of(tmp_path / "scores.csv")[::2] == ["'=id", "'=1+1", "''=1+1", "'-5", "B1", ""]
    assert cells_of(tmp_path / "scores.csv")[3] == "-1.5"


def test_simulated_rows_come_back_as_they_were_written(tmp_path):
    rows, policy = simulate(60)
    write_chunks(tmp_path / "out", [rows], policy)
    back = read_portfolio(tmp_path / "out")
    assert back.policy == policy
    assert all(plain(back.rows, name) == plain(rows, name) for name in rows if len(rows[name]))


awkward = st.sampled_from(AWKWARD) | st.text("=-'\"1.,0e N/A\\", min_size=1, max_size=6).filter(str.strip)
row = st.fixed_dictionaries(
    {"borrower_id": awkward, "due_date": st.just("2026-03-10"), "days_overdue": st.just(0)},
    optional={
        "loan_id": awkward,
        "product": awkward,
        "due_amount": st.integers(-(10**7), 10**7).map(lambda thousandths: thousandths / 1000),
        "start_date": st.sampled_from(
            ["2026-10-25T00:30Z", "2026-10-25T01:30Z", "2026-01-01", "1901-01-01 10:00:00.5"]
        ),
        "remark": awkward,
        "=sum": awkward,
        "row": st.floats(-2000, 2000).map(lambda number: round(number, 3)),
    },
)


@settings(max_examples=120)
@given(st.lists(row, min_size=1, max_size=5), st.sampled_from(["point", "comma"]))
def test_any_rows_come_back_exactly_and_none_runs(tmp_path_factory, sent, decimal):
    policy = Policy(timezone="Europe/Berlin", decimal=decimal)
    # Each comes in a request of its own, so a column may hold what no one file would give.
    rows = {"repayments": pl.concat(check_events({"repayments": [one]}, policy)["repayments"] for one in sent)}
    folder = tmp_path_factory.mktemp("export")
    write_chunks(folder, [rows], policy)
    assert not any(map(runs, cells_of(folder / "repayments.csv")))
    assert plain(read_portfolio(folder).rows) == plain(rows)


def test_a_column_named_like_one_of_ours_comes_back(tmp_path):
    rows = check_events(
        {"repayments": [{"borrower_id": "B", "due_date": "2026-03-10", "paid_date": None, "paid_late": "no"}]}, Policy()
    )
    write_chunks(tmp_path, [rows], Policy())
    assert plain(read_portfolio(tmp_path).rows) == plain(rows)


def test_settings_come_back_without_the_mapping(tmp_path):
    settings = {
        "tolerance": "0.1",
        "data_until": "2026-12-31",
        "inquiries": {"groups": {"non bank": ["p2p"]}, "months": 6},
        "reasons": {"late": 'Paid "late"'},
    }
    write_chunks(tmp_path, [{}], Policy().updated(settings | {"tables": {"repayments": {"file": "x.csv"}}}))
    assert read_portfolio(tmp_path).policy == Policy().updated(settings)


def test_a_folder_with_other_files_is_left_alone(tmp_path):
    (tmp_path / "payments.csv").write_text("mine")
    with pytest.raises(LatecastError, match="not an empty folder"):
        write_chunks(tmp_path, [{}], Policy())
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("payments.csv", "mine")]


@pytest.mark.parametrize("name", ["new", "."])
def test_an_export_that_fails_leaves_nothing(tmp_path, name):
    def chunks():
        yield check_events({"borrowers": [{"borrower_id": "B1"}]}, Policy())
        raise OSError("No space left on device")

    with pytest.raises(OSError, match="No space"):
        write_chunks(tmp_path / name, chunks(), Policy())
    assert not list(tmp_path.iterdir())
