import csv

import pytest

from app.errors import BadRows, LatecastError
from app.history.calendar import calendar_of, iso_day
from app.scoring import batch
from app.scoring.batch import score_file
from app.settings import Settings
from app.store import ledger
from app.store.database import writing
from app.tasks import Threads, tasks_on
from tests.serving import AS_OF, BORROWERS, Deployment, loan
from tests.test_cluster import local_cluster
from tests.trained import trained


@pytest.fixture(scope="module", params=["sqlite", "postgresql"])
def deployment(request, tmp_path_factory):
    url = request.getfixturevalue("postgres").new_database() if request.param == "postgresql" else None
    with Deployment(Settings(home=tmp_path_factory.mktemp("home"), database_url=url)) as deployment:
        yield deployment


@pytest.fixture(scope="module")
def client(deployment):
    with deployment.served() as client:
        yield client


@pytest.fixture
def scored(deployment, tmp_path):
    def run(requests, tasks=None, **options):
        path = None if requests is None else tmp_path / "requests.csv"
        if path:
            with path.open("w", newline="", encoding="utf-8") as file:
                writer = csv.DictWriter(file, list(dict.fromkeys(name for row in requests for name in row)))
                writer.writeheader()
                writer.writerows(requests)
        score_file(deployment.database, path, tmp_path / "scores.csv", tasks or Threads(), **options)
        with (tmp_path / "scores.csv").open(newline="", encoding="utf-8") as file:
            return list(csv.DictReader(file))

    return run


@pytest.mark.parametrize("model", ["overdue", "default"])
def test_a_score_is_the_same_in_training_in_a_file_and_over_http(deployment, client, scored, model):
    portfolio = trained()
    tested = portfolio.evaluated(model).head(25)
    theirs = {name: rows.join(tested, on="borrower_id", how="semi") for name, rows in portfolio.rows.items()}
    with writing(deployment.database.ledger) as connection:
        ledger.append(connection, theirs)
    iso = calendar_of(portfolio.policy.timezone).iso
    requests = [
        {"borrower_id": borrower_id, "as_of": iso(as_of), "loan_id": loan_id, "due_date": iso_day(due_day)}
        for borrower_id, as_of, loan_id, due_day, _ in tested.iter_rows()
    ]
    expected = pytest.approx(tested["probability"].to_list(), abs=1e-6)
    lines, answers = scored(requests), [client.scored(**request) for request in requests]
    assert [float(line[f"{model}_probability"]) for line in lines] == expected
    assert [answer[f"{model}_probability"] for answer in answers] == expected
    for line, answer in zip(lines, answers, strict=True):
        assert (line["as_of"], line["notices"].split()) == (answer["as_of"], answer["notices"])
        assert (line["loan_id"], line["due_date"], float(line["due_amount"])) == tuple(answer["repayment"].values())


def test_rows_keep_their_order_over_chunks_on_a_cluster_and_unknown_borrowers_get_a_notice(scored, monkeypatch):
    ids = ["gone", "=1+1", *BORROWERS[5::-1], "7", BORROWERS[0]]
    requests = [{"borrower_id": borrower_id, "as_of": AS_OF} for borrower_id in ids]
    whole = scored(requests)
    monkeypatch.setattr(batch, "CHUNK", 2)
    with local_cluster(2, processes=False) as cluster, tasks_on(cluster.scheduler_address) as tasks:
        lines = scored(requests, tasks)
    assert [line["borrower_id"] for line in lines] == ["gone", "'=1+1", *ids[2:]]
    assert [line["overdue_points"] for line in lines] == [line["overdue_points"] for line in whole]
    unknown = [(line["overdue_probability"], line["default_probability"], line["notices"]) for line in lines[:2]]
    assert unknown == [("", "", "unknown_borrower")] * 2


def test_without_requests_each_open_loan_is_scored(client, scored):
    terms = {"start_date": "2001-01-01", "due_date": "2001-03-10"}
    rows = [
        loan("open", **terms, loan_id="paid", paid_date="2001-01-20"),
        loan("open", **terms, loan_id="running"),
        loan("open", **terms | {"due_date": "2001-04-10"}, loan_id="running"),
        loan("open", **terms | {"due_date": "2001-01-20"}, loan_id="behind"),
        loan("unnamed", **terms, loan_id=None),
    ]
    client.events(repayments=rows).raise_for_status()
    lines = scored(None, as_of="2001-02-01")
    assert [(line["borrower_id"], line["loan_id"], line["due_date"]) for line in lines] == [
        ("open", "behind", ""),
        ("open", "running", "2001-03-10"),
        ("unnamed", "", "2001-03-10"),
    ]
    answer = client.scored("open", as_of="2001-02-01", loan_id="running")
    assert float(lines[1]["overdue_probability"]) == pytest.approx(answer["overdue_probability"], abs=1e-6)
    assert scored(None, as_of="2000-01-01") == []


def test_explain_adds_the_reasons_that_http_gives(client, scored):
    lines = scored(
        [{"borrower_id": borrower_id} for borrower_id in ["gone", *BORROWERS[:4]]], as_of=AS_OF, explain=True
    )
    answers = [client.scored(borrower_id, explain=True) for borrower_id in BORROWERS[:4]]
    firsts = [next(iter(answer["overdue"]["key_factors"]), {}).get("text", "") for answer in answers]
    assert any(firsts)
    assert [line["overdue_reason_1"] for line in lines] == ["", *firsts]


def test_a_failure_leaves_the_earlier_output_as_it_was(deployment, scored, tmp_path, monkeypatch):
    requests = [{"borrower_id": borrower_id} for borrower_id in BORROWERS[:4]]
    scored(requests)
    before = (tmp_path / "scores.csv").read_bytes()
    with pytest.raises(BadRows, match=r"requests\.csv.*as_of"):
        scored([*requests, {"borrower_id": "B1", "as_of": "soon"}])
    monkeypatch.setattr(batch, "predict", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        scored(requests)
    with pytest.raises(LatecastError, match="overwrite"):
        score_file(deployment.database, tmp_path / "scores.csv", tmp_path / "scores.csv", Threads())
    assert (tmp_path / "scores.csv").read_bytes() == before
    assert sorted(path.name for path in tmp_path.iterdir()) == ["requests.csv", "scores.csv"]
