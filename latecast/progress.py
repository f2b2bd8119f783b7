"""Progress of a long command: one line a stage on standard error, which reads as well in a log as on a terminal."""

import sys
import time
from collections.abc import Callable


def timed_stages() -> Callable[[str], None]:
    started = time.monotonic()

    def show(stage: str) -> None:
        minutes, seconds = divmod(int(time.monotonic() - started), 60)
        print(f"{minutes:>2}:{seconds:02}  {stage}", file=sys.stderr, flush=True)

    return show
