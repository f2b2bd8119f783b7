"""The routes for a borrower's rights: export, erasure and legal holds."""

from typing import Annotated

from fastapi import APIRouter, Query, Response

from app.errors import LatecastError, UnknownBorrower
from app.store import holds
from app.store.dossier import Dossier, dossier_of
from app.store.erasure import ErasureReceipt, erase
from app.store.holds import Hold, NoHold, OnHold
from app.store.keys import Caller
from app.web.auth import REFUSALS, needs
from app.web.paths import BorrowerId
from app.web.problems import problems
from app.web.service import ServiceDep

router = APIRouter()

Admin = Annotated[Caller, needs("admin")]


@router.get(
    "/borrowers/{borrower_id:borrower}/export",
    response_model=Dossier,
    responses=problems(*REFUSALS, LatecastError, UnknownBorrower),
)
async def export_borrower(borrower_id: BorrowerId, service: ServiceDep, _: Admin) -> Response:
    """All that is held on a borrower. Scope: `admin`."""
    text = await service.blocking(
        lambda: dossier_of(service.database, service.models.bundle, borrower_id).model_dump_json()
    )
    return Response(text, media_type="application/json", headers={"Cache-Control": "no-store"})


@router.delete(
    "/borrowers/{borrower_id:borrower}",
    responses={
        202: {"model": ErasureReceipt, "description": "Erased, but see `unfinished`."},
        **problems(*REFUSALS, LatecastError, UnknownBorrower, OnHold),
    },
)
async def erase_borrower(
    borrower_id: BorrowerId, service: ServiceDep, admin: Admin, response: Response
) -> ErasureReceipt:
    """Erase a borrower for good. Later rows for them are skipped and counted. Safe to repeat. Scope: `admin`."""
    # It takes its turn among the ledger's writers.
    receipt = await service.events.lane.run(erase, service.database, service.cache, borrower_id, admin.name)
    response.status_code = 200 if receipt.complete else 202
    return receipt


@router.get("/holds", responses=problems(*REFUSALS))
async def list_holds(service: ServiceDep, _: Admin) -> list[Hold]:
    """The legal holds, oldest first. Scope: `admin`."""
    return await service.blocking(holds.listed, service.database)


@router.put("/holds/{borrower_id:borrower}", responses=problems(*REFUSALS, LatecastError, UnknownBorrower))
async def place_hold(
    borrower_id: BorrowerId,
    service: ServiceDep,
    admin: Admin,
    reason: Annotated[str | None, Query(description="Such as a case number.")] = None,
) -> Hold:
    """Keep a borrower from erasure, and their scores from the retention period. Scope: `admin`."""
    return await service.blocking(holds.place, service.database, borrower_id, admin.name, reason)


@router.delete("/holds/{borrower_id:borrower}", responses=problems(*REFUSALS, LatecastError, NoHold))
async def release_hold(borrower_id: BorrowerId, service: ServiceDep, _: Admin) -> Hold:
    """End a legal hold. Scope: `admin`."""
    return await service.blocking(holds.release, service.database, borrower_id)
