"""Fills the report's templates. Jinja escapes every value, so users' words stay text."""

import math
from importlib.metadata import version
from importlib.resources import files

from jinja2 import Environment, PackageLoader, StrictUndefined

from app.models import fairness
from training.evaluation import LEAST_OUTCOMES
from training.pipeline import Trained
from training.report import exhibits

NOT_AVAILABLE = "n/a"


def render(run: Trained, *, simulated: bool = False) -> str:
    templates = Environment(
        loader=PackageLoader("training.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {"figure": _figure, "percent": _percent, "count": "{:,}".format}
    templates.globals |= {"exhibits": exhibits, "fairness": fairness, "least_outcomes": LEAST_OUTCOMES}
    return templates.get_template("report.html").render(
        bundle=run.bundle,
        policy=run.bundle.policy,
        models=run.models,
        simulated=simulated,
        release=version("latecast"),
        shared_styles=(files("app.web") / "pages/templates/pages.css").read_text(encoding="utf-8"),
    )


def _figure(value: float | None, decimals: int = 3, sign: str = "") -> str:
    if value is None or math.isnan(value):
        return NOT_AVAILABLE
    return f"{value:{sign}z,.{decimals}f}".replace("-", "\N{MINUS SIGN}")


def _percent(share: float | None, decimals: int = 1) -> str:
    return NOT_AVAILABLE if share is None or math.isnan(share) else f"{share:.{decimals}%}"
