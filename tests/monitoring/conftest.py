import pytest

from tests.monitoring.portfolios import stocked


@pytest.fixture
def database(settings):
    with stocked(settings) as database:
        yield database
