"""A server's hourly round. It runs in a process of its own at low priority, so it takes no time from a score."""

import os
import subprocess
import sys
import threading
from concurrent.futures import Future

from app.errors import Unavailable
from app.logs import log
from app.monitoring import board
from app.settings import Settings
from app.store.database import Database

POLL_SECONDS = 600
ROUND_SECONDS = 3600


class Watch:
    def __init__(self, settings: Settings, database: Database) -> None:
        self._settings = settings
        self._database = database
        self._lock = threading.Lock()
        self._asked: Future[None] | None = None
        self._nudged = threading.Event()
        self._closed = False
        self._process: subprocess.Popen[bytes] | None = None
        self._thread = threading.Thread(target=self._keep, name="watch", daemon=True)
        self._thread.start()

    def check_now(self) -> Future[None]:
        """Ends when a round has, well or not. Those who ask meanwhile share it."""
        with self._lock:
            if self._asked is None:
                self._asked = Future()
                self._asked.set_running_or_notify_cancel()  # so that none of them can cancel it for the others
                self._nudged.set()
            return self._asked

    def close(self) -> None:
        with self._lock:
            self._closed = True
            if self._process:
                self._process.terminate()
        self._nudged.set()

    def _keep(self) -> None:
        while True:
            asked = self._nudged.wait(POLL_SECONDS)
            if self._closed:
                return
            try:
                if asked or board.claim(self._database, ROUND_SECONDS):
                    self._round()
            except (Unavailable, OSError) as error:
                log("warning", "monitoring_failed", error=type(error).__name__)
            with self._lock:
                if asked and self._asked and not self._closed:
                    self._asked.set_result(None)
                    self._asked = None
                    self._nudged.clear()

    def _round(self) -> None:
        # With that variable, the child would leave files of its own among the workers' metrics.
        environment = {k: v for k, v in os.environ.items() if k != "PROMETHEUS_MULTIPROC_DIR"}
        command = [sys.executable, "-P", "-m", "app.monitoring"]
        with self._lock:
            if self._closed:
                return
            # The settings may hold passwords, which a command line would show to every user of the machine.
            process = self._process = subprocess.Popen(command, stdin=subprocess.PIPE, env=environment)
        process.communicate(self._settings.model_dump_json().encode())
        if process.returncode and not self._closed:
            log("error", "monitoring_failed", status=process.returncode, hint="`latecast monitor` gives the cause")
