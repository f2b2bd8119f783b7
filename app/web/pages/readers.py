"""Who may read a page: a caller with a key, or a person who signed in with one."""

from typing import Annotated

from fastapi import Depends, Request, Security

from app.store import sign_ins
from app.store.database import Database, reading
from app.store.keys import Caller, Unauthenticated
from app.web.auth import BEARER, bearer
from app.web.pages.rendering import wants_page
from app.web.service import ServiceDep

COOKIE = "latecast_sign_in"
SCOPE = "explain"


async def _reader(request: Request, service: ServiceDep, _documented: Annotated[object, Security(BEARER)]) -> Caller:
    token = request.cookies.get(COOKIE)
    if token and wants_page(request) and "authorization" not in request.headers:
        key_id = await service.blocking(_key_of, service.database, token)
        if key_id is None:
            raise Unauthenticated("The sign-in has ended. Sign in again.")
        reader = await service.callers.admit_key(key_id, SCOPE)
    else:
        reader = await service.callers.admit(bearer(request), SCOPE)
    request.scope["caller"] = reader.name
    return reader


def _key_of(database: Database, token: str) -> str | None:
    with reading(database.service) as connection:
        return sign_ins.key_of(connection, token)


ReaderDep = Annotated[Caller, Depends(_reader)]
