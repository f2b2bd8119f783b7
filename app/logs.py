"""JSON logs on standard error. They hold no key and nothing of a borrower.

A thread writes them, so that a slow reader of the logs never holds up a request.
"""

import logging
import os
import sys
import threading
import traceback
from collections import deque
from datetime import UTC, datetime
from typing import Any

import orjson

from app import metrics

_ROOM = 50_000  # lines
_ATOMIC = 4096  # a write to a pipe of up to this many bytes is never mixed with another worker's
_waiting: deque[bytes] = deque()


def log(level: str, event: str, **fields: Any) -> None:
    if len(_waiting) >= _ROOM:
        metrics.DROPPED_LOGS.inc()
        return
    line = {"time": datetime.now(UTC), "level": level, "event": event, **fields}
    _waiting.append(orjson.dumps(line, option=orjson.OPT_APPEND_NEWLINE))


def log_error(event: str, error: BaseException, **fields: Any) -> None:
    """An exception's text may quote a borrower's data, so only its type and where it arose are kept."""
    frames = [f"{frame.f_globals.get('__name__')}:{line}" for frame, line in traceback.walk_tb(error.__traceback__)]
    cause = type(error.__cause__).__name__ if error.__cause__ else None
    log("error", event, error=type(error).__name__, cause=cause, frames=frames[-20:], **fields)


class _Libraries(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        # Only uvicorn's messages are known to quote no data. For the rest, the place stands in.
        event = record.getMessage().strip() if record.name.startswith("uvicorn") else f"{record.module}:{record.lineno}"
        if record.exc_info and record.exc_info[1]:
            log_error(event, record.exc_info[1], logger=record.name)
        else:
            log(record.levelname.lower(), event, logger=record.name)


class LogWriter:
    """Writes the process's logs until it is closed."""

    def __init__(self) -> None:
        self._closing = threading.Event()
        self._handler = _Libraries()
        self._descriptor = sys.stderr.fileno()
        logging.getLogger().addHandler(self._handler)
        logging.captureWarnings(True)
        self._thread = threading.Thread(target=self._write, name="logs", daemon=True)
        self._thread.start()

    def close(self) -> None:
        logging.getLogger().removeHandler(self._handler)
        logging.captureWarnings(False)
        self._closing.set()
        self._thread.join(timeout=2)

    def _write(self) -> None:
        while not self._closing.wait(0.1) or _waiting:
            while _waiting:
                lines = bytearray(_waiting.popleft())
                while _waiting and len(lines) + len(_waiting[0]) <= _ATOMIC:
                    lines += _waiting.popleft()
                try:
                    os.write(self._descriptor, lines)
                except OSError:
                    metrics.DROPPED_LOGS.inc(lines.count(b"\n"))
