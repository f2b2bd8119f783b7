"""Checked rows as plain values, and the text of a refusal."""

import json
from decimal import Decimal

import pytest

from app.errors import LatecastError
from app.history.calendar import calendar_of, iso_day
from app.history.records import MONEY_SCALE
from app.history.rows import TABLES, Kind
from app.portfolio.folder import read_portfolio


def plain(rows, table="repayments", timezone="UTC"):
    """Each row's values that are set, with its other columns among them."""
    convert = {
        Kind.TIME: lambda at: calendar_of(timezone).iso(at).removesuffix("+00:00").removesuffix("T00:00:00"),
        Kind.DAY: iso_day,
        Kind.MONEY: lambda scaled: Decimal(scaled) / MONEY_SCALE,
    }
    columns = TABLES[table].columns
    return [
        {name: convert.get(kind, lambda it: it)(row[name]) for name, kind in columns.items() if row[name] is not None}
        | json.loads(row.get("extras") or "{}")
        for row in rows[table].to_dicts()
    ]


def read(path, table="repayments"):
    portfolio = read_portfolio(path)
    return plain(portfolio.rows, table, portfolio.policy.timezone)


def column(path, name, table="repayments"):
    return [row.get(name) for row in read(path, table)]


def refusal(path):
    with pytest.raises(LatecastError) as refused:
        read_portfolio(path)
    return str(refused.value)
