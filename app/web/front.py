"""What every request passes through: its id, the limit on its size, its metrics and its line in the log."""

import itertools
import os
import re
import time
from http import HTTPMethod

from fastapi import Request
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from app import limits, metrics
from app.errors import TooLarge
from app.logs import log
from app.web.problems import refusal
from app.web.scoring import score

FORM_BYTES = 65_536
GAVE_UP = 499  # the customary status in a log for a caller who left
_is_request_id = re.compile(rb"[\w.:-]{1,128}").fullmatch
_JSON = (b"content-type", b"application/json")
_METHODS = frozenset(HTTPMethod.__members__)


class Front:
    def __init__(self, api: ASGIApp) -> None:
        self._api = api
        self._request_ids = map(f"{os.urandom(6).hex()}-{{:x}}".format, itertools.count(1))

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._api(scope, receive, send)
        started, status, received = time.perf_counter(), None, 0
        headers = scope["header"] = dict(reversed(scope["headers"]))  # of repeated ones, the first counts
        announced, sent_id = int(headers.get(b"content-length", 0)), headers.get(b"x-request-id")
        request_id = sent_id.decode() if sent_id and _is_request_id(sent_id) else next(self._request_ids)
        scope["request_id"], id_header = request_id, (b"x-request-id", request_id.encode())
        method, path = scope["method"], scope["path"]
        most = limits.REQUEST_BYTES if path in ("/score", "/events") else FORM_BYTES

        async def receive_within_limit() -> Message:
            nonlocal received
            if announced <= most:
                message = await receive()
                received += len(message.get("body", b""))
                if received <= most:
                    return message
            raise TooLarge(f"This request may hold {most:,} bytes. Send rows in several, or import a file.", "body")

        async def send_with_id(message: Message) -> None:
            nonlocal status
            if status is None:
                status = message["status"]
                message["headers"] = [*message["headers"], id_header]
            await send(message)

        route = None
        try:
            if path == "/score" and method == "POST":  # routing and injection would cost as much as the score itself
                route = path
                answer = await score(Request(scope, receive_within_limit))
                status, length = 200, (b"content-length", b"%d" % len(answer))
                await send({"type": "http.response.start", "status": status, "headers": [length, _JSON, id_header]})
                await send({"type": "http.response.body", "body": answer})
            else:
                await self._api(scope, receive_within_limit, send_with_id)
        except ClientDisconnect:
            status = GAVE_UP
        except Exception as error:
            if status is None:
                response = await refusal(Request(scope), error)
                await response(scope, receive, send_with_id)

        # A path may hold a borrower's id, so only its route's pattern is ever written down.
        route = route or getattr(scope.get("route"), "path_format", "other")
        method, seconds = method if method in _METHODS else "other", time.perf_counter() - started
        metrics.labelled(metrics.REQUESTS, method, route, status).inc()
        metrics.labelled(metrics.LATENCY, method, route).observe(seconds)
        caller, ms = scope.get("caller"), int(seconds * 100_000) / 100
        return log(
            "info", "request", request_id=request_id, caller=caller, method=method, route=route, status=status, ms=ms
        )
