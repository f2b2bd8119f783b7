"""Runs the service under uvicorn."""

import gc
import multiprocessing
import os
import signal
import socket
import sys
import tempfile
import threading
from collections.abc import Callable
from functools import partial
from typing import Any

import uvicorn
from uvicorn.supervisors import Multiprocess

from app.errors import LatecastError
from app.settings import Settings
from app.store.database import Database
from app.web.protocol import Protocol

SHUTDOWN_SECONDS = 25  # for requests under way; orchestrators commonly allow 30


def serve(settings: Settings, host: str, port: int, on_ready: Callable[[str], None], workers: int = 1) -> None:
    """Until SIGINT or SIGTERM. `on_ready` gets the server's URL once it answers."""
    Database.open(settings).close()  # a mistake in the settings is raised here, and not in every worker
    if settings.redis_url:
        from app.store.cache import HistoryCache

        HistoryCache(settings.redis_url).close()
    config = uvicorn.Config(
        partial(_worker, settings),
        factory=True,
        workers=workers,
        lifespan="on",
        http=Protocol,
        ws="none",
        log_config=None,
        access_log=False,
        proxy_headers=False,
        server_header=False,
        timeout_keep_alive=75,  # longer than load balancers keep a connection, so that they close first
        timeout_graceful_shutdown=SHUTDOWN_SECONDS,
        timeout_worker_healthcheck=120,  # a first start compiles kernels
    )
    with _bound(host, port) as listener:
        announce = partial(on_ready, f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}")
        stopped_cleanly = (_run_alone if workers == 1 else _run_several)(config, listener, announce)
    if not stopped_cleanly:
        raise LatecastError("The server failed to start. Its log, above, has the cause.")


def _run_alone(config: uvicorn.Config, listener: socket.socket, announce: Callable[[], None]) -> bool:
    class Server(uvicorn.Server):
        async def startup(self, sockets: list[socket.socket] | None = None) -> None:
            await super().startup(sockets)
            if self.started:
                announce()

    server = Server(config)
    for stop in (signal.SIGINT, signal.SIGTERM):  # uvicorn raises it again when done, which would count as a failure
        signal.signal(stop, lambda *_: setattr(server, "should_exit", True))
    server.run([listener])
    return server.started or server.should_exit


def _run_several(config: uvicorn.Config, listener: socket.socket, announce: Callable[[], None]) -> bool:
    """Workers are spawned, not forked: a fork would inherit the locks of numba's and XGBoost's threads."""

    class Supervisor(Multiprocess):
        announced = False

        def keep_subprocess_alive(self) -> None:
            super().keep_subprocess_alive()
            if not self.announced and all(worker.is_ready(timeout=120) for worker in self.processes):
                self.announced = True
                announce()

    with tempfile.TemporaryDirectory(prefix="latecast-metrics-") as folder:
        os.environ["PROMETHEUS_MULTIPROC_DIR"] = folder
        supervisor = Supervisor(config, [listener])
        supervisor.run()
    return supervisor.announced or not any((worker.exitcode or 0) > 0 for worker in supervisor.processes)


def _worker(settings: Settings) -> Any:
    from app.web.api import create_app

    if supervisor := multiprocessing.parent_process():
        threading.Thread(target=_stop_after, args=(supervisor.join,), daemon=True).start()
    # Full collections would walk every object that the libraries made at import, in the middle of a request.
    gc.freeze()
    gc.set_threshold(20_000, 20, 20)
    # A batch gives up the GIL dozens of times, and would wait this long for it each time behind a slow request.
    sys.setswitchinterval(0.0001)
    return create_app(settings)


def _stop_after(supervisor_ends: Callable[[], None]) -> None:
    """A worker whose supervisor was killed would keep the port from the next server."""
    supervisor_ends()
    os.kill(os.getpid(), signal.SIGTERM)


def _bound(host: str, port: int) -> socket.socket:
    """Not yet listening: callers are refused until a worker is ready for them."""
    try:
        family, kind, protocol, _, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
        listener = socket.socket(family, kind, protocol)
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        listener.bind(address)
    except OSError as error:
        raise LatecastError(f"Cannot serve on {host}, port {port}: {error.strerror}. Try --port or --host.") from None
    return listener
