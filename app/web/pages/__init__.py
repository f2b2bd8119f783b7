"""What a person sees in a browser, and the explanation that programs get from the same address.

A new page is a route on a `page_router()` that takes a `ReaderDep` and answers with `page(...)`, from a template that
extends `base.html`.
"""

from fastapi import APIRouter

from app.web.pages import explain, monitor, sign_in, start

router = APIRouter()
for _part in (explain, monitor, sign_in, start):
    router.include_router(_part.router)
