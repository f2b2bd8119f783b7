"""How every page is answered: its templates, its headers, and what a browser gets in place of a problem document."""

import re
from collections.abc import Callable, Coroutine
from datetime import datetime
from typing import Any
from urllib.parse import urlencode

from fastapi import APIRouter, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse, RedirectResponse
from fastapi.routing import APIRoute
from jinja2 import Environment, PackageLoader, StrictUndefined

from app.errors import LatecastError
from app.models.reasons_phrases import capital, counted, money
from app.store.keys import Unauthenticated
from app.web.problems import BadFields

PRIVATE = {"Cache-Control": "no-store", "Vary": "Accept", "X-Content-Type-Options": "nosniff"}
_PAGE_HEADERS = PRIVATE | {
    # No script and no inline style: charts are SVG attributes and classes. `data:` is for the empty icon.
    "Content-Security-Policy": (
        "default-src 'none'; style-src 'self'; img-src data:; form-action 'self'; base-uri 'none'; "
        "frame-ancestors 'none'"
    ),
    "Referrer-Policy": "same-origin",
}


def percent(share: float | None) -> str:
    """Rounding never turns a probability into a certainty."""
    if share is None:
        return "—"
    return "<0.1%" if 0 < share < 0.0005 else ">99.9%" if 0.9995 <= share < 1 else f"{share:.1%}"


def signed(log_odds: float) -> str:
    return f"{log_odds:+.2f}".replace("-", "\N{MINUS SIGN}") if abs(log_odds) >= 0.005 else "0.00"


def day(iso: str) -> str:
    when = datetime.fromisoformat(iso)
    return f"{when.day} {when:%b %Y}"


def instant(iso: str) -> str:
    return f"{day(iso)}, {datetime.fromisoformat(iso):%H:%M}"


TEMPLATES = Environment(
    loader=PackageLoader("app.web.pages"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
TEMPLATES.filters |= {one.__name__: one for one in (percent, signed, day, instant, capital, counted, money)}


def address(request: Request, path: str, **query: str) -> str:
    """A link within the service. Ids go in the query, where a browser leaves `..` and `a/b` as they are."""
    return str(request.scope.get("root_path", "")) + path + (f"?{urlencode(query)}" if query else "")


def page(request: Request, template: str, status: int = 200, **shown: Any) -> HTMLResponse:
    def link(path: str, **query: str) -> str:
        return address(request, path, **query)

    reader = request.scope.get("caller")
    return HTMLResponse(TEMPLATES.get_template(template).render(shown, link=link, reader=reader), status, _PAGE_HEADERS)


def see_other(location: str) -> RedirectResponse:
    return RedirectResponse(location, 303, PRIVATE)


def wants_page(request: Request) -> bool:
    first = re.search("text/html|application/json", request.headers.get("accept", ""))
    return first is not None and first[0] == "text/html"


class PageRoute(APIRoute):
    """Leads a browser to sign in, and shows it any other error as a page."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def handle_for_people(request: Request) -> Response:
            try:
                return await handle(request)
            except (LatecastError, RequestValidationError) as error:
                if not wants_page(request):
                    raise
                return _refusal(request, error)

        return handle_for_people


def page_router() -> APIRouter:
    return APIRouter(route_class=PageRoute)


def _refusal(request: Request, error: LatecastError | RequestValidationError) -> Response:
    if isinstance(error, RequestValidationError):
        error = BadFields({**fault, "loc": fault["loc"][1:]} for fault in error.errors())
    if isinstance(error, Unauthenticated) and "authorization" not in request.headers:
        # The address as it was sent: decoded, an id's own "?" or "#" would end it.
        here = b"?".join(filter(None, (request.scope["raw_path"], request.scope["query_string"])))
        return see_other(address(request, "/sign-in", next=here.decode("latin-1")))
    return page(request, "refusal.html", error.status, title=error.title, detail=str(error))
