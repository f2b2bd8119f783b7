import math
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
import sqlalchemy as sa

from app.errors import AmbiguousResend, BadRows, BadSettings, Unavailable
from app.portfolio.transfer import export_portfolio, import_portfolio
from app.portfolio.writing import write_chunks
from app.settings import Settings
from app.store import ledger
from app.store.database import Database, reading
from app.store.ledger_tables import metadata
from tests.lending import Lender, inquiry, instalment, payment, status
from tests.serving import BORROWERS, Deployment
from training.simulation import simulate

HEADER = "borrower_id,loan_id,start_date,due_date,due_amount,paid_date,paid_amount\n"
PART_PAID = HEADER + "B1,L1,2026-02-10,2026-03-10,100,2026-03-08,40\n"


def stored(database):
    """The number of rows in each of the ledger's tables, and its settings."""
    with reading(database.ledger) as connection:
        counts = {
            name: connection.scalar(sa.select(sa.func.count()).select_from(it)) for name, it in metadata.tables.items()
        }
        return counts, ledger.read_state(connection).policy


def files_of(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def environment(settings):
    url = {"LATECAST_DATABASE_URL": settings.database_url} if settings.database_url else {}
    return os.environ | {"LATECAST_HOME": str(settings.home)} | url


def test_omitted_settings_keep_their_stored_values(database, folder):
    import_portfolio(database.ledger, folder(repayments=PART_PAID, settings="grace_days = 3\ntolerance = 0.1"))
    import_portfolio(database.ledger, folder(settings="grace_days = 5"))
    policy = stored(database)[1]
    assert (policy.grace_days, str(policy.tolerance)) == (5, "0.1")


def test_an_export_shows_neither_how_nor_at_what_time_its_rows_came(folder, tmp_path):
    sources = [
        folder(repayments="borrower_id,due_date,due_amount\nB1,2190-04-03,1234\n"),
        folder(
            repayments="Borrower ID;Due Date;Due Amount\nB1;03/04/2190;1.234\n",
            settings='dates = "day-first"\ndecimal = "comma"',
        ),
    ]
    for number, source in enumerate(sources):
        with closing(Database.open(Settings(home=tmp_path / f"home{number}", database_url=None))) as database:
            import_portfolio(database.ledger, source)
            export_portfolio(database.ledger, tmp_path / f"export{number}")
    assert files_of(tmp_path / "export0") == files_of(tmp_path / "export1")
    assert b"\nB1,2190-04-03,1234," in files_of(tmp_path / "export0")["repayments.csv"]


def test_a_check_sums_up_as_the_import_would_and_stores_nothing(database, folder):
    path, before = folder(repayments=PART_PAID, settings="grace_days = 3"), stored(database)
    checked = import_portfolio(database.ledger, path, check=True)
    assert stored(database) == before
    assert import_portfolio(database.ledger, path) == checked
    assert stored(database) != before


def test_a_fault_between_rows_names_the_file_and_stores_nothing(database, folder):
    before = stored(database)
    files = {"Repayments.tsv": (PART_PAID + "\nB1,L1,2026-02-10,2026-03-10,90,,\n").replace(",", "\t")}
    with pytest.raises(BadRows, match=r"Repayments\.tsv, row 4, column due_amount: differs from row 2"):
        import_portfolio(database.ledger, folder(files, "grace_days = 3", borrowers="borrower_id\nB1"))
    assert stored(database) == before


def test_a_resend_that_drops_a_payment_needs_replace(lender, folder):
    import_portfolio(lender.database.ledger, folder(repayments=PART_PAID))
    resend = folder(repayments=PART_PAID.replace("03-08,40", "03-09,30"))
    with pytest.raises(AmbiguousResend):
        import_portfolio(lender.database.ledger, resend)
    import_portfolio(lender.database.ledger, resend, replace=True)
    assert lender.standing("2026-03-12") == [(30, 2, True)]


def test_the_time_zone_cannot_change_under_stored_rows(database, folder):
    import_portfolio(database.ledger, folder(repayments=PART_PAID))
    with pytest.raises(BadSettings, match="timezone"):
        import_portfolio(database.ledger, folder(settings='timezone = "Asia/Tokyo"'))


def test_rows_read_under_settings_that_have_changed_since_are_not_stored(lender, folder):
    def meanwhile(step, share):
        if (step, share) == ("Storing", 0):
            lender.set(timezone="Asia/Tokyo")

    with pytest.raises(Unavailable, match="Run this one again"):
        import_portfolio(lender.database.ledger, folder(repayments=PART_PAID), progress=meanwhile)


def test_an_indicator_that_gives_the_outcome_away_is_unseen_until_its_instalment_is_settled(lender, folder):
    export = "customerID,InvoiceDate,DueDate,SettledDate,DaysLate\nB1,1/26/2013,2/25/2013,3/3/2013,6\n"
    mapping = 'borrower_id = "customerID", start_date = "InvoiceDate", paid_date = "SettledDate"'
    settings = f'indicators = ["DaysLate"]\n[tables.repayments]\nfile = "export.csv"\ncolumns = {{ {mapping} }}'
    import_portfolio(lender.database.ledger, folder(export=export, settings=settings))
    lender.policy = stored(lender.database)[1]
    assert math.isnan(lender.moment("2013-03-02").indicator_numbers.item())
    assert lender.moment("2013-03-03").indicator_numbers.item() == 6


def test_an_export_imports_back_to_the_same_histories_and_bytes(lender, tmp_path):
    lender.borrower_id = "=1+1"
    lender.set(timezone="Europe/Berlin", grace_days=2, tolerance="0.5")
    lender.send(
        instalment(paid_date="2026-03-08", paid_amount=40, channel="-x"),
        instalment(paid_date="2026-03-15 10:30", paid_amount=60, recorded_at="2026-03-17"),
        instalment(loan_id="L2", due_amount="1.234"),
        instalment(loan_id="L3", start_date=None, due_date="2190-01-01"),
        payment("2026-03-10", 1, loan_id="L2", reversed_date="2026-03-13"),
        status("2026-01-31", 30, due_amount=-5),
        inquiry("2026-01-05"),
        inquiry("2026-01-05"),
        inquiry("2026-02-28", "p2p", count=3, institutions=2),
        ("borrowers", {"income": "1.5"}),
        ("outcomes", {"as_of": "2026-03-01", "overdue": False}),
    )
    lender.send(instalment(loan_id="L2", due_amount=7, recorded_at="2026-04-01"))
    lender.send(status("2026-01-31", void=True, recorded_at="2026-05-01"))
    export_portfolio(lender.database.ledger, tmp_path / "first")

    with closing(Database.open(Settings(home=tmp_path / "other"))) as database:
        import_portfolio(database.ledger, tmp_path / "first")
        export_portfolio(database.ledger, tmp_path / "second")
        other = Lender(database, "=1+1")
        other.policy = stored(database)[1]
        assert other.policy == lender.policy
        for as_of in ("2026-02-01", "2026-03-12", "2026-03-16", "2026-04-15", "2026-06-01", "2189-01-01"):
            assert other.history(as_of) == lender.history(as_of)
    assert files_of(tmp_path / "second") == files_of(tmp_path / "first")
    again = import_portfolio(lender.database.ledger, tmp_path / "first")
    assert not any(counts.new or counts.changed for counts in again.counts.values())


def test_the_same_rows_in_another_order_export_to_the_same_bytes(tmp_path):
    rows, policy = simulate(80)
    for name, order in (
        ("sorted", rows),
        ("shuffled", {table: it.sample(fraction=1, shuffle=True, seed=1) for table, it in rows.items()}),
    ):
        write_chunks(tmp_path / name / "in", [order], policy)
        with closing(Database.open(Settings(home=tmp_path / name))) as database:
            import_portfolio(database.ledger, tmp_path / name / "in")
            export_portfolio(database.ledger, tmp_path / name / "out")
    assert files_of(tmp_path / "sorted" / "out") == files_of(tmp_path / "shuffled" / "out")


KILLED_IMPORT = """
import os, signal, sys
from pathlib import Path
from app.portfolio.transfer import import_portfolio
from app.settings import Settings
from app.store import ledger_writes
from app.store.database import Database

def progress(step, share):
    if step == sys.argv[2] and share >= float(sys.argv[3]):
        os.kill(os.getpid(), signal.SIGKILL)

ledger_writes.CHUNK_ROWS = 500
database = Database.open(Settings())
if database.ledger.name == "sqlite":  # so that uncommitted pages reach the disk, as a large import's do
    with database.ledger.connect() as connection:
        connection.exec_driver_sql("PRAGMA cache_size = 5")
import_portfolio(database.ledger, Path(sys.argv[1]), progress=progress)
progress("Done", 1)
"""


def test_a_killed_import_leaves_all_of_it_or_none(database, settings, tmp_path):
    rows, policy = simulate(100)
    write_chunks(tmp_path / "in", [rows], policy)
    before = stored(database)
    for step, share in (("Storing", "0.5"), ("Summing up", "1"), ("Done", "1")):
        assert stored(database) == before
        command = [sys.executable, "-c", KILLED_IMPORT, tmp_path / "in", step, share]
        assert subprocess.run(command, env=environment(settings), check=False).returncode == -signal.SIGKILL
    counts, stored_policy = stored(database)
    assert stored_policy == policy
    assert all(counts[name] == len(rows[name]) for name in rows)


def test_a_server_keeps_scoring_during_an_import_and_loses_no_event(settings, folder):
    due = "borrower_id,loan_id,start_date,due_date,due_amount\nnewcomer,L1,2025-02-10,2025-03-10,100\n"
    paying = {"borrower_id": "newcomer", "loan_id": "L1", "paid_date": "2025-03-12", "amount": 4}
    with Deployment(settings) as deployment, deployment.served() as client, ThreadPoolExecutor(25) as pool:
        before, answers = client.scored(BORROWERS[0])["overdue_probability"], []

        def meanwhile(step, share):
            if (step, share) == ("Summing up", 1):  # every row is written, and none is committed
                answers.extend(pool.submit(client.events, payments=[paying | {"payment_id": n}]) for n in range(25))
                assert [client.scored(BORROWERS[0])["overdue_probability"] for _ in range(10)] == [before] * 10
                assert client.score("newcomer").status_code == 404
                assert not any(answer.done() for answer in answers)

        import_portfolio(deployment.database.ledger, folder(repayments=due), progress=meanwhile)
        assert [answer.result().status_code for answer in answers] == [200] * 25
        [paid] = client.history("newcomer").json()["instalments"]
        assert (paid["paid_amount"], paid["days_overdue"]) == (100, 2)


def test_the_commands_as_a_user_runs_them(sqlite_settings, folder, tmp_path):
    def latecast(*arguments):
        env = environment(sqlite_settings) | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
        return subprocess.run([sys.executable, "-m", "latecast", *arguments], env=env, capture_output=True, text=True)

    refused = latecast("import", folder(repayments="borrower_id,due_date\nB1,03/04/2026\n"))
    assert (refused.returncode, refused.stdout) == (1, "")
    assert "repayments.csv, row 2, column due_date" in refused.stderr
    assert "Traceback" not in refused.stderr
    imported = latecast("import", folder(repayments=PART_PAID, borrowers="borrower_id,größe\nB1,5\n"))
    assert "Storing" in imported.stderr
    assert imported.stdout.endswith("Imported.\n")
    assert latecast("export", tmp_path / "out").returncode == 0
    assert (tmp_path / "out" / "repayments.csv").read_text() == PART_PAID
