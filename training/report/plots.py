"""The report's plots, each as the address of an SVG image. They hold numbers only: users' words stay in the HTML."""

import base64
import io
from collections.abc import Sequence
from typing import Any, cast

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from app.kernels import Floats, Ints
from app.models.metrics import risk_bands, tally

INK, MUTED, LINE, BLUE, RUST = "#18222e", "#546170", "#dde2e8", "#2b6f9e", "#b4401a"
RIVAL_STYLES: tuple[dict[str, Any], ...] = ({"color": RUST, "linestyle": "--"}, {"color": MUTED, "linestyle": "-."})
GUIDE: dict[str, Any] = {"color": MUTED, "linestyle": ":", "linewidth": 1}
MOST_POINTS = 400


def roc(labels: Ints, probabilities: Floats, rivals: dict[str, Floats]) -> str:
    axes = _axes("Good outcomes declined", "Bad outcomes declined", percent="xy")
    axes.plot([0, 1], [0, 1], **GUIDE)
    styles: list[dict[str, Any]] = [{"color": BLUE, "linewidth": 2, "zorder": 3}, *RIVAL_STYLES]
    for (name, scores), style in zip({"Model": probabilities, **rivals}.items(), styles, strict=True):
        _, bad, good = _cumulative(labels, -scores)
        axes.plot(good, bad, label=name, **style)
    axes.set(xlim=(0, 1), ylim=(0, 1.01))
    return _image(axes, legend="lower right")


def ks(labels: Ints, probabilities: Floats) -> str:
    axes = _axes("Cut-off probability", "Share approved", percent="xy")
    cut_offs, bad, good = _cumulative(labels, probabilities)
    axes.step(cut_offs, good, where="post", color=BLUE, linewidth=2, label="Good outcomes")
    axes.step(cut_offs, bad, where="post", color=RUST, linestyle="--", label="Bad outcomes")
    widest = np.argmax(np.abs(good - bad))
    axes.vlines(cut_offs[widest], bad[widest], good[widest], color=INK, label="Widest gap (KS)")
    axes.set(xlim=(0, None), ylim=(0, 1.01))
    return _image(axes, legend="lower right")


def calibration(labels: Ints, probabilities: Floats) -> str:
    axes = _axes("Predicted bad rate", "Actual bad rate", percent="xy")
    sizes, predicted, actual = risk_bands(labels, probabilities)
    low, high = wilson(actual, sizes)
    top = min(1.0, 1.05 * max(high.max(), predicted.max()))
    axes.plot([0, top], [0, top], label="Exact", **GUIDE)
    axes.vlines(predicted, low, high, color=BLUE, linewidth=1)
    axes.plot(predicted, actual, "o", color=BLUE, markersize=5, clip_on=False, label="Band, with 95% interval")
    axes.set(xlim=(0, top), ylim=(0, top))
    return _image(axes, legend="lower right")


def lift(labels: Ints, probabilities: Floats) -> str:
    axes = _axes("Band of risk, from the safest", "Bad rate over the average")
    lifts = risk_bands(labels, probabilities)[2] / labels.mean()
    bands = np.arange(1, len(lifts) + 1)
    axes.bar_label(axes.bar(bands, lifts, color=BLUE, width=0.7), fmt="%.1f", color=INK, fontsize=9, padding=2)
    axes.axhline(1, zorder=0.9, **GUIDE)
    axes.set_xticks(bands)
    axes.margins(y=0.1)
    return _image(axes)


def approvals(labels: Ints, probabilities: Floats, rivals: dict[str, Floats]) -> str:
    axes = _axes("Approval rate", "Bad rate among the approved", percent="xy")
    styles: list[dict[str, Any]] = [{"color": BLUE, "linewidth": 2, "zorder": 3}, *RIVAL_STYLES]
    approved = np.linspace(0.1, 1, 91)
    for (name, scores), style in zip({"Model": probabilities, **rivals}.items(), styles, strict=True):
        _, bad, good = _cumulative(labels, scores)
        bad, good = bad * labels.mean(), good * (1 - labels.mean())
        # Between two cut-offs, equal scores are approved at random.
        axes.plot(approved, np.interp(approved, bad + good, bad) / approved, label=name, **style)
    axes.set(xlim=(0.1, 1), ylim=(0, None))
    return _image(axes, legend="upper left")


def mean_attention(weights: Floats) -> str:
    """`weights` has a row for each history, all of one length, oldest step first."""
    axes = _axes("Repayment, from the oldest", "Mean attention", percent="y")
    steps = np.arange(1, weights.shape[1] + 1)
    axes.bar(steps, weights.mean(axis=0), color=BLUE, width=0.7)
    axes.axhline(1 / len(steps), label="Even attention", **GUIDE)
    axes.set_xticks(steps)
    axes.margins(y=0.18)
    return _image(axes, legend="upper left")


def attention_differences(weights: Floats) -> str:
    axes = _axes("Repayment, from the oldest", "Attention less the step before", percent="y")
    steps, differences = np.arange(2, weights.shape[1] + 1), np.diff(weights, axis=1)
    low, high = np.quantile(differences, [0.1, 0.9], axis=0)
    axes.axhline(0, **GUIDE)
    axes.vlines(steps, low, high, color=BLUE, linewidth=1, label="Middle 80% of borrowers")
    axes.plot(steps, differences.mean(axis=0), "o", color=BLUE, markersize=5, label="Mean")
    axes.set(xticks=steps, xlim=(1.5, steps[-1] + 0.5))
    axes.margins(y=0.3)
    return _image(axes, legend="upper left")


def borrower_attention(weights: Floats, days_late: Sequence[int]) -> str:
    axes = _axes("Repayment, from the oldest", "Attention", percent="y", height=2.1)
    steps = np.arange(1, len(weights) + 1)
    bars = axes.bar(steps, weights, color=[RUST if days else BLUE for days in days_late], width=0.7)
    axes.bar_label(bars, [str(days or "") for days in days_late], color=INK, fontsize=9, padding=2)
    axes.set_xticks(steps)
    axes.margins(y=0.2)
    return _image(axes)


def wilson(rates: Floats, sizes: Ints) -> tuple[Floats, Floats]:
    """The 95% interval of each rate, which stays wide where no outcome was bad."""
    spread = 1.96**2 / sizes
    half = np.sqrt(spread * rates * (1 - rates) + spread**2 / 4)
    return (rates + spread / 2 - half) / (1 + spread), (rates + spread / 2 + half) / (1 + spread)


def _cumulative(labels: Ints, scores: Floats) -> tuple[Floats, Floats, Floats]:
    """Scores from the lowest, and the shares of bad and good outcomes up to each, starting from none."""
    distinct, bad, good = tally(labels, scores)
    shown = np.unique(np.linspace(0, len(distinct), MOST_POINTS).round().astype(np.int64))
    bad_share, good_share = (np.concatenate(([0], np.cumsum(counts) / counts.sum())) for counts in (bad, good))
    return np.concatenate((distinct[:1], distinct))[shown], bad_share[shown], good_share[shown]


def _axes(across: str, up: str, percent: str = "", height: float = 3.2) -> Axes:
    figure = Figure((4.8, height))
    axes = figure.add_axes((0.15, 0.5 / height, 0.8, 1 - 0.6 / height))
    axes.set_xlabel(across, color=INK)
    axes.set_ylabel(up, color=INK)
    axes.spines[["top", "right"]].set_visible(False)
    axes.spines[["left", "bottom"]].set_color(MUTED)
    axes.tick_params(colors=MUTED, labelsize=9)
    axes.grid(axis="y", color=LINE, linewidth=0.6)
    axes.set_axisbelow(True)
    for name, axis in (("x", axes.xaxis), ("y", axes.yaxis)):
        if name in percent:
            axis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
            axis.set_major_formatter(lambda share, _: f"{100 * share:.4g}%")
    return axes


def _image(axes: Axes, legend: Any = None) -> str:
    if legend:
        axes.legend(loc=legend, fontsize=9, edgecolor="none", labelcolor=INK)
    stream = io.BytesIO()
    with matplotlib.rc_context({"svg.hashsalt": "latecast", "svg.fonttype": "path"}):
        cast(Figure, axes.figure).savefig(stream, format="svg", metadata={"Date": None, "Creator": None})
    return "data:image/svg+xml;base64," + base64.b64encode(stream.getvalue()).decode()
