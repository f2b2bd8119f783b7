"""uvicorn's HTTP protocol, with an answer's head and body in one write.

Each write is a system call, a packet and a wake-up of the caller, which together cost a tenth of a score.
"""

import asyncio
from typing import Any, cast

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol


class _Joining:
    """A transport that holds the head of a 200 back until the next write."""

    def __init__(self, transport: asyncio.Transport) -> None:
        self._transport = transport
        self._head = b""
        self.is_closing = transport.is_closing

    def write(self, content: bytes) -> None:
        if not self._head and content.startswith(b"HTTP/1.1 200 "):
            self._head = content
        else:
            head, self._head = self._head, b""
            self._transport.write(head + content)

    def flush(self) -> None:
        if self._head:
            self.write(b"")

    def close(self) -> None:
        self.flush()
        self._transport.close()

    def __getattr__(self, name: str) -> Any:
        return getattr(self._transport, name)


class Protocol(HttpToolsProtocol):
    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        self._joining = _Joining(transport)
        super().connection_made(cast(asyncio.Transport, self._joining))

    def on_response_complete(self) -> None:
        self._joining.flush()  # the answer to HEAD has no body
        super().on_response_complete()
