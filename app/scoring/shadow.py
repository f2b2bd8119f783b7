"""Has the challenger score what the champion has already answered. No caller waits for it."""

import threading
from collections import deque
from collections.abc import Sequence

from app import metrics
from app.history.packed import Histories
from app.logs import log_error
from app.models.bundle import MODELS, Bundle
from app.scoring.answers import moments_for
from app.scoring.drafts import Draft
from app.scoring.prediction import predict, risks
from app.store import scores
from app.store.database import Database, writing

_ROOM = 4096
_CHUNK = 128
_GATHER_SECONDS = 0.2


class Shadow:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._waiting: deque[tuple[Bundle, Draft]] = deque()
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._follow, name="shadow", daemon=True)
        self._thread.start()

    def offer(self, challenger: Bundle, stored: Sequence[Draft]) -> None:
        if len(self._waiting) < _ROOM:
            self._waiting.extend((challenger, draft) for draft in stored)
        else:
            metrics.SHADOWS.labels("dropped").inc(len(stored))

    def close(self) -> None:
        self._closing.set()
        self._thread.join(timeout=5)

    def _follow(self) -> None:
        while not self._closing.wait(_GATHER_SECONDS) or self._waiting:
            left = len(self._waiting)
            while left:
                challenger, drafts = self._waiting[0][0], list[Draft]()
                while len(drafts) < min(left, _CHUNK) and self._waiting[0][0] is challenger:
                    drafts.append(self._waiting.popleft()[1])
                left -= len(drafts)
                try:
                    self._score(challenger, drafts)
                except Exception as error:
                    metrics.SHADOWS.labels("dropped").inc(len(drafts))
                    log_error("shadow_failed", error, model_version=challenger.version)

    def _score(self, challenger: Bundle, drafts: Sequence[Draft]) -> None:
        requests, instants = [draft.request for draft in drafts], [draft.row.as_of for draft in drafts]
        moments = moments_for(requests, instants, Histories.of([draft.packed for draft in drafts]), challenger.policy)
        columns = risks(challenger, predict(challenger, moments))
        rows = [
            {"score_id": draft.row.score_id, "model_version": challenger.version}
            | {f"{name}_probability": columns[f"{name}_probability"][place] for name in MODELS}
            for place, draft in enumerate(drafts)
        ]
        with writing(self._database.service) as connection:
            scores.add_shadows(connection, rows)
        metrics.SHADOWS.labels("stored").inc(len(rows))
