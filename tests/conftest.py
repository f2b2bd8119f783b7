import os

import pytest
from hypothesis import HealthCheck
from hypothesis import settings as hypothesis_settings

from app.settings import Settings
from app.store.database import Database
from tests.lending import Lender
from tests.servers import Postgres
from training.environment import prepare

hypothesis_settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
hypothesis_settings.load_profile("seeded")

# No test may reach the developer's own store.
for variable in ("LATECAST_HOME", "LATECAST_DATABASE_URL", "LATECAST_REDIS_URL"):
    os.environ.pop(variable, None)
prepare()  # before any test imports TensorFlow, so that it computes as it does under `latecast train`


@pytest.fixture(scope="session")
def postgres():
    """Shared, so a test that stops a server starts its own."""
    with Postgres() as server:
        yield server


@pytest.fixture
def sqlite_settings(tmp_path):
    return Settings(home=tmp_path / "home")


@pytest.fixture(params=["sqlite", "postgresql"])
def settings(request, sqlite_settings):
    if request.param == "sqlite":
        return sqlite_settings
    return Settings(home=sqlite_settings.home, database_url=request.getfixturevalue("postgres").new_database())


@pytest.fixture
def database(settings):
    opened = Database.open(settings)
    yield opened
    opened.close()


@pytest.fixture
def lender(database):
    return Lender(database)
