import pytest


@pytest.fixture
def settings(sqlite_settings):
    """These rules are worked out in memory. The tests of the store check that both databases feed them alike."""
    return sqlite_settings
