"""The bundles that a server holds. A new champion is loaded and warm before the old one goes."""

import math
import threading
import time
from functools import lru_cache

from app import metrics
from app.errors import Unavailable
from app.logs import log, log_error
from app.models.bundle import BadBundle, Bundle
from app.scoring.drafts import warm
from app.store import ledger, registry
from app.store.database import Database, reading
from app.store.registry import NoModel

POLL_SECONDS = 0.5
PATIENCE_SECONDS = 2.0  # how long scores wait for a promoted bundle before the old one answers them
RETRY_SECONDS = 30.0


class LiveModels:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._champion: Bundle | None = None
        self.challenger: Bundle | None = None
        self._stored = lru_cache(maxsize=4)(self._load)
        self._refused_at: dict[str, float] = {}
        self._awaited: tuple[str | None, float] = (None, 0.0)  # a version, and until when
        self._refreshed = threading.Condition()
        self._nudged = threading.Event()
        self._closed = False
        self._watcher = threading.Thread(target=self._watch, name="models", daemon=True)

    def start(self) -> None:
        self._refresh()
        self._watcher.start()

    def close(self) -> None:
        self._closed = True
        self._nudged.set()
        self._watcher.join(timeout=5)

    def champion(self) -> Bundle:
        """Blocks briefly if there is none, in case the first has just been published."""
        if self._champion is None:
            with reading(self._database.service) as connection:
                version = registry.roles(connection).champion
            if version is None:
                raise NoModel
            self.wait_for(version)
            if self._champion is None:
                raise NoModel(f"Model {version} is still loading or was refused. See the server's log.")
        return self._champion

    def bundle(self, version: str) -> Bundle:
        """Any stored version. Blocks while it loads."""
        return self._held(version) or self._stored(version)

    def is_coming(self, version: str) -> bool:
        """Whether a score that found this version promoted should wait for it."""
        if self._awaited[0] != version:
            self._awaited = (version, time.monotonic() + PATIENCE_SECONDS)
        return self._serves(version) or (version not in self._refused_at and time.monotonic() < self._awaited[1])

    def wait_for(self, version: str) -> None:
        self._nudged.set()
        with self._refreshed:
            while self.is_coming(version) and not self._serves(version):
                self._refreshed.wait(self._awaited[1] - time.monotonic())

    def _serves(self, version: str) -> bool:
        return self._champion is not None and self._champion.version == version

    def _held(self, version: str) -> Bundle | None:
        return next((held for held in (self._champion, self.challenger) if held and held.version == version), None)

    def _load(self, version: str) -> Bundle:
        with reading(self._database.service) as connection:
            bundle = registry.load(connection, version)
        warm(bundle)
        return bundle

    def _watch(self) -> None:
        while True:
            self._nudged.wait(POLL_SECONDS)
            self._nudged.clear()
            if self._closed:
                return
            try:
                self._refresh()
                # After a restart of the database, this finds the dead connections before a caller does.
                with reading(self._database.ledger) as connection:
                    ledger.read_state(connection)
            except Unavailable:
                continue  # requests report it
            except Exception as error:
                log_error("registry_unreadable", error)

    def _refresh(self) -> None:
        with reading(self._database.service) as connection:
            roles = registry.roles(connection)
        if roles.champion and not self._serves(roles.champion) and (bundle := self._accepted(roles.champion)):
            self._champion, self._awaited = bundle, (None, 0.0)
            log("info", "model_live", model_version=bundle.version)
        with self._refreshed:
            self._refreshed.notify_all()
        self.challenger = self._accepted(roles.challenger) if roles.challenger else None

    def _accepted(self, version: str) -> Bundle | None:
        if time.monotonic() - self._refused_at.get(version, -math.inf) < RETRY_SECONDS:
            return None
        try:
            bundle = self.bundle(version)
        except Unavailable:
            raise
        except Exception as error:
            self._refused_at[version] = time.monotonic()
            metrics.REFUSED_BUNDLES.inc()
            detail = str(error) if isinstance(error, BadBundle) else None  # that text quotes only file names
            log_error("bundle_refused", error, model_version=version, detail=detail)
            return None
        self._refused_at.pop(version, None)
        return bundle
