import itertools

import pytest


@pytest.fixture
def folder(tmp_path):
    """Writes a new portfolio: `repayments="..."` is repayments.csv, and `settings` is latecast.toml."""
    numbers = itertools.count()

    def write(files=None, settings=None, **tables):
        path = tmp_path / f"portfolio{next(numbers)}"
        path.mkdir()
        named = {f"{name}.csv": text for name, text in tables.items()} | (files or {})
        for name, content in (named | ({"latecast.toml": settings} if settings else {})).items():
            (path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write
