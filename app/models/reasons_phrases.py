"""How counts, amounts and spans of time are written for people."""

from datetime import date, timedelta

_EPOCH = date(1970, 1, 1)


def counted(count: int, noun: str, plural: str | None = None) -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def was(count: int) -> str:
    return "was" if count == 1 else "were"


def money(amount: float) -> str:
    """Exact to the ledger's four places, with no more of them than the amount needs."""
    return f"{amount:,.4f}".removesuffix("00").removesuffix(".00")


def figure(value: float) -> str:
    """A measured value: whole from 1,000 up, and otherwise to four significant digits."""
    return f"{value:,.0f}" if abs(value) >= 999.95 else f"{value + 0.0:.4g}"


def whole_months(days: int) -> int:
    return days * 48 // 1461  # four years hold 48 months and 1,461 days


def span(days: int) -> str:
    """Rounded down, as ages are."""
    months = whole_months(days)
    if months < 3:
        return counted(days, "day")
    return counted(months, "month") if months < 36 else counted(months // 12, "year")


def ago(days: int) -> str:
    return f"{span(days)} ago" if days else "today"


def written_day(day: int) -> str:
    when = _EPOCH + timedelta(days=day)
    return f"{when.day} {when:%b %Y}"


def capital(text: str) -> str:
    """Unlike `str.capitalize`, this leaves the lender's own words as they are."""
    return text[:1].upper() + text[1:]


def column_label(column: str) -> str:
    return column.replace("_", " ")
