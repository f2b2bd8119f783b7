import pytest

from app.settings import Settings
from tests.serving import Deployment


@pytest.fixture(scope="package", params=["sqlite", "postgresql"])
def shared(request, tmp_path_factory):
    """For tests that leave the models alone, and add rows only for borrowers of their own."""
    url = request.getfixturevalue("postgres").new_database() if request.param == "postgresql" else None
    with Deployment(Settings(home=tmp_path_factory.mktemp("home"), database_url=url)) as deployment:
        yield deployment


@pytest.fixture(scope="package")
def client(shared):
    with shared.served() as client:
        yield client


@pytest.fixture(scope="package")
def replica(shared):
    with shared.served() as client:
        yield client


@pytest.fixture
def deployment(settings):
    with Deployment(settings) as deployment:
        yield deployment
