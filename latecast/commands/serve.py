from typing import Annotated

import typer

cli = typer.Typer()


@cli.command("serve")
def serve(
    host: Annotated[str, typer.Option(help="The address to listen on. 0.0.0.0 is every interface.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535)] = 8000,
    workers: Annotated[int, typer.Option(min=1, help="Processes. One keeps up to two cores busy.")] = 1,
) -> None:
    """Serve the HTTP API and the pages."""
    from app.settings import Settings
    from app.web import server

    def announce(url: str) -> None:
        print(f"Serving on {url}. The API is described at {url}/docs.", flush=True)

    server.serve(Settings(), host, port, announce, workers)
