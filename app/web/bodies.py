"""Request bodies as JSON, within the limits."""

import json
from codecs import BOM_UTF8
from collections import Counter
from typing import Any

from fastapi import Request
from starlette.requests import ClientDisconnect

from app import limits
from app.errors import LatecastError, TooLarge
from app.web.service import service_of

_SMALL_BYTES = 16_384


class BadJson(LatecastError):
    status = 400
    code = "invalid_json"
    title = "The body is not a JSON object"


async def read_object(request: Request) -> dict[str, Any]:
    chunks, more = [], True
    while more:  # `request.body()` does the same through a generator, which every score would pay for
        message = await request.receive()
        if message["type"] != "http.request":
            raise ClientDisconnect
        chunks.append(message.get("body", b""))
        more = message.get("more_body", False)
    body = b"".join(chunks)
    return _parse(body) if len(body) <= _SMALL_BYTES else await service_of(request).blocking(_parse, body)


def _object(members: list[tuple[str, Any]]) -> dict[str, Any]:
    found = dict(members)
    if len(found) < len(members):  # keeping either value would lose the other without a word
        name = ascii(Counter(name for name, _ in members).most_common(1)[0][0][:60])[1:-1]
        raise LatecastError(f"{name} is given twice in one object.", name)
    return found


# This decoder lets NaN through, so that the field's own check refuses it by name.
_decode = json.JSONDecoder(object_pairs_hook=_object).decode


def _parse(body: bytes) -> dict[str, Any]:
    try:
        text = body.removeprefix(BOM_UTF8).decode()
        parsed = _decode(text)
    except ValueError as error:
        raise BadJson(f"The body must be JSON in UTF-8: {error}.", "body") from None
    except RecursionError:
        raise _too_deep() from None
    if not isinstance(parsed, dict):
        raise BadJson("The body must be a JSON object, in { }.", "body")
    if text.count("[") + text.count("{") > limits.JSON_DEPTH:
        _check_depth(parsed)
    if "\\ud" in text or "\\uD" in text:
        _check_characters(parsed, "")
    return parsed


def _too_deep() -> TooLarge:
    return TooLarge(f"JSON may be nested {limits.JSON_DEPTH} levels deep.", "body")


def _check_depth(parsed: dict[str, Any]) -> None:
    level: list[Any] = [parsed]
    for _ in range(limits.JSON_DEPTH):
        members = (member for outer in level for member in (outer.values() if type(outer) is dict else outer))
        level = [member for member in members if type(member) in (dict, list)]
    if level:
        raise _too_deep()


def _check_characters(value: Any, field: str) -> None:
    """JSON can spell half of a surrogate pair, which is no character and cannot be stored."""
    if isinstance(value, dict):
        for name, member in value.items():
            _check_characters(name, field or "body")
            _check_characters(member, f"{field}.{name[:60]}" if field else name[:60])
    elif isinstance(value, list):
        for place, member in enumerate(value):
            _check_characters(member, f"{field}[{place}]")
    elif isinstance(value, str):
        try:
            value.encode()
        except UnicodeEncodeError:
            raise LatecastError(f"{field}: the text holds half of a surrogate pair.", field) from None
