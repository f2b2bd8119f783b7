"""What several commands share."""

from typing import Annotated

import typer

FOUND = 3  # the exit status of a check that ran and found something; 1 and 2 mean that it could not run


def _probability(value: float | None) -> float | None:
    if value is not None and not 0 < value < 1:
        raise typer.BadParameter("give a probability between 0 and 1, such as 0.15.")
    return value


CutOff = Annotated[
    float | None,
    typer.Option(
        callback=_probability,
        help="The highest probability that is approved. Default: the one that approved four fifths in training.",
    ),
]
