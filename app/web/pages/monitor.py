"""`GET /monitor`: the latest check of the stored scores, as a page for people and as JSON for programs."""

import asyncio
import math
from collections.abc import Sequence
from datetime import date
from typing import Annotated, Any, NamedTuple

from fastapi import Query, Request, Response

from app.errors import LatecastError, Unavailable
from app.history.calendar import now
from app.models.bundle import MODELS
from app.monitoring import board
from app.monitoring.report import ModelMonth, Month, Report
from app.scoring.contract import Notice
from app.web.auth import REFUSALS
from app.web.pages.readers import ReaderDep
from app.web.pages.rendering import PRIVATE, page, page_router, wants_page
from app.web.problems import problems
from app.web.service import ServiceDep

router = page_router()

FRESH_SECONDS = 60
PATIENCE_SECONDS = 25  # after which the reader gets the report before
FEATURES_SHOWN = 8
_AXIS_STEPS = (0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.25)
_MONTH_LABELS = 4  # that fit a phone

_ANSWERS: dict[int | str, dict[str, Any]] = {
    200: {"model": Report, "content": {"text/html": {"schema": {"type": "string"}}}},
    **problems(*REFUSALS, LatecastError),
}


class Mark(NamedTuple):
    """One month in the chart. `place` is a percentage of its width, and heights are shares of its height."""

    place: float
    label: str
    predicted: float
    actual: float | None  # None while no outcome is known


class Chart(NamedTuple):
    marks: list[Mark]
    ticks: list[tuple[float, str]]
    bar_width: float


@router.get("/monitor", responses=_ANSWERS)
async def monitor(
    request: Request,
    service: ServiceDep,
    reader: ReaderDep,
    month: Annotated[str, Query(include_in_schema=False)] = "",
    version: Annotated[str, Query(include_in_schema=False)] = "",
) -> Response:
    """Volumes, drift, predicted against actual, fairness and alarms, by month and version. Scope: `explain`."""
    checked_at, text = await service.blocking(board.posted_report, service.database)
    # A reader who turns to another month stays within the same report.
    if text is None or (not month and now() - checked_at > FRESH_SECONDS * 1_000_000):
        await asyncio.wait([asyncio.wrap_future(service.watch.check_now())], timeout=PATIENCE_SECONDS)
        _, text = await service.blocking(board.posted_report, service.database)
    if text is None:
        raise Unavailable("The first check of the stored scores has not ended. Try again, or run `latecast monitor`.")
    if not wants_page(request):
        return Response(text, headers=PRIVATE, media_type="application/json")
    return await service.blocking(_page, request, text, (month, version))


def _page(request: Request, text: str, asked: tuple[str, str]) -> Response:
    report = Report.model_validate_json(text)
    sampled = [month for month in report.months if month.models]
    chosen = next((month for month in sampled if (month.month, month.model_version) == asked), None)
    models = {name: [(month, month.models[name]) for month in sampled if name in month.models] for name in MODELS}
    return page(
        request,
        "monitor.html",
        report=report,
        models={name: (months, _chart(months)) for name, months in models.items() if months},
        chosen=chosen or next(reversed(sampled), None),
        notices=[notice for notice in Notice if any(notice in month.notices for month in report.months)],
        features_shown=FEATURES_SHOWN,
        month_name=_month_name,
    )


def _month_name(month: str) -> str:
    return f"{date.fromisoformat(f'{month}-01'):%b %Y}"


def _chart(months: Sequence[tuple[Month, ModelMonth]]) -> Chart:
    rates = [((one.results.predicted or one.drift.mean_probability or 0), one.results.actual) for _, one in months]
    highest = max(max(predicted, actual or 0) for predicted, actual in rates)
    step = next(step for step in _AXIS_STEPS if highest <= 4 * step)
    steps = max(math.ceil(highest / step), 1)
    top, room, every = steps * step, 82 / len(months), math.ceil(len(months) / _MONTH_LABELS)
    marks = [
        Mark(
            round(13 + room * (place + 0.5), 2),
            "" if (len(months) - 1 - place) % every else _month_name(month.month),
            predicted / top,
            None if actual is None else actual / top,
        )
        for place, ((month, _), (predicted, actual)) in enumerate(zip(months, rates, strict=True))
    ]
    return Chart(marks, [(n / steps, f"{100 * n * step:g}%") for n in range(steps + 1)], round(min(0.6 * room, 6), 2))
