"""Gathers the commands, and turns a user's mistake into a message without a traceback."""

import importlib
import pkgutil
import sys

import typer

from app.errors import LatecastError
from latecast import commands


def build() -> typer.Typer:
    cli = typer.Typer(
        help="Credit scoring from repayment and credit-inquiry histories.",
        epilog="Try `latecast demo`. On your own data, run import, train, keys create and serve, in that order.",
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
    )
    for module in pkgutil.iter_modules(commands.__path__):
        cli.add_typer(importlib.import_module(f"{commands.__name__}.{module.name}").cli)
    return cli


def main() -> None:
    try:
        build()(prog_name="latecast")
    except (LatecastError, OSError) as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(1)
