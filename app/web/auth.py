"""The key in a request."""

from typing import Annotated, Any

from fastapi import Depends, Request, Security
from fastapi.security import HTTPBearer

from app.errors import Unavailable
from app.scoring.lanes import Overloaded, TimedOut
from app.store.keys import Caller, Forbidden, RateLimited, Unauthenticated
from app.web.service import ServiceDep

BEARER = HTTPBearer(scheme_name="key", description="From `latecast keys create NAME`.", auto_error=False)

# What any route that takes a key may answer.
REFUSALS = (Unauthenticated, Forbidden, RateLimited, Unavailable, Overloaded, TimedOut)


def header(request: Request, name: bytes) -> str | None:
    """Costs less than `request.headers`, which every score would pay for."""
    value = request.scope["header"].get(name)
    return None if value is None else str(value, "latin-1")


def bearer(request: Request) -> str | None:
    scheme, _, secret = (header(request, b"authorization") or "").partition(" ")
    return secret.strip() if scheme.lower() == "bearer" else None


def needs(scope: str) -> Any:
    """A dependency that admits keys with this scope."""

    async def admitted(request: Request, service: ServiceDep, _: Annotated[object, Security(BEARER)]) -> Caller:
        caller = await service.callers.admit(bearer(request), scope)
        request.scope["caller"] = caller.name
        return caller

    return Depends(admitted)
