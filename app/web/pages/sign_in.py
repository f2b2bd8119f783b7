"""Signing in with a key, and out again."""

import re
from typing import Annotated

from fastapi import Depends, Form, Request, Response

from app.errors import LatecastError
from app.store import sign_ins
from app.store.database import Database, writing
from app.store.keys import Forbidden, Unauthenticated
from app.web.pages.readers import COOKIE, SCOPE
from app.web.pages.rendering import address, page, page_router, see_other
from app.web.service import ServiceDep

router = page_router()

# One slash, then visible ASCII. Browsers read "//", "/\" and "/<tab>/" as the start of another host's name.
_OWN_ADDRESS = re.compile(r"/(?![/\\])[!-~]*")


class ForeignForm(LatecastError):
    status = 403
    code = "foreign_form"
    title = "The form came from another site"


async def _own_form(request: Request) -> None:
    if request.headers.get("sec-fetch-site", "none") not in ("same-origin", "none"):
        raise ForeignForm("Sign in and out on this service's own pages.")


@router.get("/sign-in", include_in_schema=False)
async def sign_in_form(request: Request, next: str = "") -> Response:
    return page(request, "sign_in.html", next=next, fault=None)


@router.post("/sign-in", include_in_schema=False, dependencies=[Depends(_own_form)])
async def sign_in(
    request: Request, service: ServiceDep, key: Annotated[str, Form()] = "", next: Annotated[str, Form()] = ""
) -> Response:
    try:
        caller = await service.callers.admit(key.strip(), SCOPE)
    except Unauthenticated:
        return page(request, "sign_in.html", 401, next=next, fault="That key is unknown or revoked.")
    except Forbidden:
        return page(request, "sign_in.html", 403, next=next, fault=f"That key lacks the scope “{SCOPE}”.")
    token = await service.blocking(_begin, service.database, caller.key_id)
    response = see_other(next if _OWN_ADDRESS.fullmatch(next) else address(request, "/"))
    # The browser's own word on the scheme holds behind a proxy that ends TLS and does not say so.
    secure = request.url.scheme == "https" or request.headers.get("origin", "").startswith("https:")
    # Lax, so that a link from the lender's own case system opens the page.
    response.set_cookie(COOKIE, token, path=address(request, "/"), secure=secure, httponly=True, samesite="lax")
    return response


@router.post("/sign-out", include_in_schema=False, dependencies=[Depends(_own_form)])
async def sign_out(request: Request, service: ServiceDep) -> Response:
    if token := request.cookies.get(COOKIE):
        await service.blocking(_end, service.database, token)
    response = see_other(address(request, "/sign-in"))
    response.delete_cookie(COOKIE, path=address(request, "/"))
    return response


def _begin(database: Database, key_id: str) -> str:
    with writing(database.service) as connection:
        return sign_ins.begin(connection, key_id)


def _end(database: Database, token: str) -> None:
    with writing(database.service) as connection:
        sign_ins.end(connection, token)
