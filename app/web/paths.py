"""A borrower's id in a path. Declare it as `{name:borrower}`."""

from typing import Annotated

from fastapi import Path
from pydantic import AfterValidator
from starlette.convertors import PathConvertor, register_url_convertor

from app.scoring.contract import checked_id


class _AnyText(PathConvertor):
    # The server decodes a path before it is routed, so an id's own slashes and line breaks arrive bare.
    regex = "(?s:.+)"


register_url_convertor("borrower", _AnyText())

EXAMPLE_BORROWER = "example-1"

BorrowerId = Annotated[
    str,
    Path(description="Exact text, percent-encoded.", openapi_examples={"example": {"value": EXAMPLE_BORROWER}}),
    AfterValidator(checked_id),
]
