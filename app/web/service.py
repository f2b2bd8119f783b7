"""What one worker holds while it serves."""

import asyncio
from collections.abc import Callable
from typing import Annotated, Any, TypeVar

from fastapi import Depends, Request

from app.errors import Unavailable
from app.monitoring import board
from app.monitoring.watch import Watch
from app.scoring.intake import Intake
from app.scoring.lanes import Lane
from app.scoring.live_models import LiveModels
from app.scoring.scorer import Scorer
from app.settings import Settings
from app.store import ledger, registry
from app.store.cache import HistoryCache
from app.store.database import Database, reading
from app.web.callers import Callers

Result = TypeVar("Result")


class Service:
    def __init__(self, settings: Settings) -> None:
        """Blocks until the live model, if there is one, is warm."""
        self.settings = settings
        self.cache = HistoryCache(settings.redis_url) if settings.redis_url else None
        self.database = Database.open(settings)
        self.models = LiveModels(self.database)
        self.models.start()
        self._general = Lane("general", threads=4, room=256, seconds=30)
        self._health = Lane("health", threads=2, room=64, seconds=3)
        self.callers = Callers(self.database)
        self.events = Intake(self.database, self._general)
        self.watch = Watch(settings, self.database)
        self.scorer = Scorer(self.database, self.models, self.cache, self.events, self._general)

    async def blocking(self, function: Callable[..., Result], *arguments: Any) -> Result:
        """Run SQL or model work off the event loop, and apart from scoring."""
        return await self._general.run(function, *arguments)

    async def readiness(self) -> str:
        """The live model's version. Raises `Unavailable` if a score could not be made."""
        return await self._health.run(self._readiness)

    async def alarms(self) -> bytes:
        """For Prometheus. Without the database there are none, so that the server's own metrics are still scraped."""
        try:
            return await self._health.run(board.exposition, self.database)
        except Unavailable:
            return b""

    async def close(self) -> None:
        self.watch.close()
        await self.scorer.close()
        await asyncio.to_thread(self.models.close)
        for part in (self._general, self._health, self.callers, self.events.lane, self.cache, self.database):
            if part is not None:
                part.close()

    def _readiness(self) -> str:
        with reading(self.database.ledger) as connection:
            ledger.read_state(connection)
        with reading(self.database.service) as connection:
            registry.roles(connection)
        return self.models.champion().version


def service_of(request: Request) -> Service:
    service: Service = request.scope["state"]["service"]
    return service


async def _service(request: Request) -> Service:
    return service_of(request)  # FastAPI would run a plain function on a thread


ServiceDep = Annotated[Service, Depends(_service)]
