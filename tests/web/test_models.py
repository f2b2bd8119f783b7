import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest
import sqlalchemy as sa

from app.models.bundle import BadBundle
from app.store import registry
from app.store.database import reading, writing
from app.store.service_tables import bundle_files, model_changes, shadow_scores
from tests.servers import wait_until
from tests.serving import BORROWERS, Deployment, challenger
from tests.trained import trained

B = BORROWERS[0]


@contextmanager
def load_on(*clients):
    """Gives the answers that were made meanwhile. A failed request fails the test."""
    answers, done = [], threading.Event()

    def keep_scoring(client):
        while not done.wait(0.005):
            answers.append(client.scored(B))

    with ThreadPoolExecutor(len(clients)) as pool:
        workers = [pool.submit(keep_scoring, client) for client in clients]
        try:
            wait_until(lambda: answers or workers[0].done())
            yield answers
        finally:
            done.set()
    for worker in workers:
        worker.result()


def test_without_a_model_the_server_takes_events_and_is_ready_once_there_is_one(settings):
    with Deployment(settings, model=False) as deployment, deployment.served() as client:
        assert client.get("/livez").status_code == 200
        for response in (client.get("/readyz"), client.score("new", events={"borrowers": [{"borrower_id": "new"}]})):
            assert (response.status_code, response.json()["code"]) == (503, "no_model")
        assert (client.history("new").status_code, deployment.stored_scores()) == (404, 0)
        assert client.events(borrowers=[{"borrower_id": "new"}]).status_code == 200

        deployment.publish(challenger())
        answer = client.scored("new")
        assert (answer["default_probability"], answer["notices"][0]) == (None, "no_default_model")
        assert client.get("/readyz").json()["model_version"] == challenger().version


def test_replicas_switch_models_under_load_and_no_answer_mixes_them(deployment):
    old, new = trained().bundle.version, deployment.publish(challenger()).version
    with deployment.served() as one, deployment.served() as other, load_on(one, other) as answers:
        first = one.scored(B)
        assert first["model_version"] == old
        registry.promote(deployment.database, deployment.settings.home, new)
        for client in (one, other):
            wait_until(lambda client=client: client.scored(B)["model_version"] == new)
        assert other.get(f"/explain/{B}", params={"score_id": first["score_id"]}).json()["default"]
        wait_until(lambda: answers[-1]["model_version"] == new)
        registry.rollback(deployment.database)
        assert [client.scored(B)["model_version"] for client in (one, other)] == [old, old]
    assert {(answer["model_version"], answer["default_probability"] is None) for answer in answers} == {
        (old, False),
        (new, True),
    }


def test_a_damaged_bundle_is_refused_and_the_old_one_goes_on_serving(deployment):
    database, old, published = deployment.database, trained().bundle.version, deployment.publish(challenger())
    network = next(published.folder.rglob("*.onnx"))
    whole = network.read_bytes()
    with deployment.served() as client, load_on(client) as answers:
        for damaged in (whole[:-100], whole[:500] + bytes([whole[500] ^ 1]) + whole[501:]):
            network.write_bytes(damaged)
            with pytest.raises(BadBundle, match="cut off or altered"):
                registry.promote(database, deployment.settings.home, published.version)

        # Damage in the database, after the command's own check has passed.
        with writing(database.service) as connection:
            files = bundle_files.update().where(bundle_files.c.version == published.version)
            connection.execute(files.where(bundle_files.c.name.like("%.onnx")).values(content=whole[:-100]))
            change = {"number": 2, "changed_at": 0, "action": "promote", "author": "", "champion": published.version}
            connection.execute(model_changes.insert(), change)
        wait_until(lambda: published.version in client.service.models._refused_at)
        assert client.scored(B)["model_version"] == client.get("/readyz").json()["model_version"] == old
    assert {answer["model_version"] for answer in answers} == {old}


def test_a_challenger_scores_in_shadow_and_callers_see_only_the_champion(deployment):
    version = deployment.publish(challenger()).version
    registry.shadow(deployment.database, deployment.settings.home, version)
    with deployment.served() as client:
        answers = [client.scored(borrower, principal=500) for borrower in BORROWERS[:5]]
        client.scored(B, dry_run=True)
    with reading(deployment.database.service) as connection:
        shadows = connection.execute(sa.select(shadow_scores).order_by(shadow_scores.c.score_id)).all()
    assert {answer["model_version"] for answer in answers} == {trained().bundle.version}
    assert [tuple(shadow) for shadow in shadows] == [
        (answer["score_id"], version, pytest.approx(answer["overdue_probability"], abs=1e-6), None)
        for answer in answers
    ]
