"""What a release stored must open, whole, in every later one.

Each archive is `latecast backup` of 40 simulated borrowers with a model and some scores, made by the release that it
is named after. Add one whenever a migration or a bundle format is released, and never make an old one again.
"""

import tarfile
from contextlib import closing
from pathlib import Path

import pytest

from app.settings import Settings
from app.store import keys, scores
from app.store.database import Database, reading, writing
from tests.serving import BORROWERS, served


@pytest.mark.parametrize("archive", sorted(Path(__file__).parent.glob("*.tar.xz")), ids=lambda path: path.name)
def test_a_released_store_still_scores_and_explains_as_it_did(archive, tmp_path):
    with tarfile.open(archive) as packed:
        packed.extractall(tmp_path, filter="data")
    settings = Settings(home=tmp_path)
    with closing(Database.open(settings)) as database:
        with reading(database.service) as connection:
            stored = scores.recent(connection, 100)
        with writing(database.service) as connection:
            key = keys.create(connection, "later")
    assert sorted(score.borrower_id for score in stored) == BORROWERS
    with served(settings, key) as client:
        for score in stored:
            again = client.post("/score", json=score.request).json()
            explained = client.get(f"/explain/{score.borrower_id}", params={"score_id": score.score_id}).json()
            for name in ("overdue_probability", "default_probability"):
                assert again[name] == pytest.approx(score.answer[name], abs=1e-5)
                assert explained[name] == score.answer[name]
