from typing import Annotated

import typer

cli = typer.Typer()

HOST, USUAL_PORT = "127.0.0.1", 8000


@cli.command("demo")
def demo(
    port: Annotated[int | None, typer.Option(min=0, max=65535, help="Default: 8000, or else any free one.")] = None,
) -> None:
    """Simulate a portfolio, train on it and serve it, in a temporary folder. Your own store is not touched."""
    import signal
    import sys
    import tempfile
    from pathlib import Path

    from app.errors import LatecastError
    from latecast.progress import timed_stages
    from training.environment import prepare

    progress = timed_stages()
    prepare()
    if port and not _is_free(port):
        raise LatecastError(f"Cannot serve on port {port}: it is in use or not allowed. Try another --port.")

    from app.settings import Settings
    from app.web import server
    from training.demo import set_up

    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))  # so that the folder is deleted
    with tempfile.TemporaryDirectory(prefix="latecast-demo-") as home:
        # Unlike the constructor, this takes nothing from the environment, which may name a real database.
        settings = Settings.model_construct(home=Path(home))
        ready = set_up(settings, progress)
        print(ready.run.summary(), flush=True)
        progress("starting the server")
        if port is None:
            port = USUAL_PORT if _is_free(USUAL_PORT) else 0
        server.serve(settings, HOST, port, lambda url: print(ready.guide(url), flush=True))


def _is_free(port: int) -> bool:
    import socket

    try:
        socket.create_server((HOST, port)).close()
    except OSError:
        return False
    return True
