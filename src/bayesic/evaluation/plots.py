"""The report's plots, as SVG.

They hold none of the user's text: legends are HTML, so the browser's fonts render any script.
"""

from __future__ import annotations

import io
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from bayesic.arrays import Array
from bayesic.evaluation.metrics import Curve
from bayesic.messages import BayesicError

try:
    import matplotlib
    from matplotlib.figure import Figure
except ImportError:
    raise BayesicError(
        'The report needs matplotlib. In a clone of bayesic, run: pip install ".[plot]"'
    ) from None

COLOURS = (
    *("#2a6fbb", "#e8801a", "#2f9e62", "#cf3f45", "#8a63c7"),
    *("#8c5a44", "#d96fb8", "#6e7781", "#a9a81f", "#1fb2c4"),
)
_STRETCH = 0.004
_STYLE: dict[Any, Any] = {
    "svg.fonttype": "none",
    "svg.hashsalt": "bayesic",
    "text.usetex": False,
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": "#8c959f",
}


@contextmanager
def _axes(out: io.StringIO, height: float, **labels: Any) -> Iterator[Any]:
    with matplotlib.rc_context(_STYLE):
        figure = Figure((3.6, height))
        figure.subplots_adjust(0.15, 0.45 / height, 0.96, 1 - 0.1 / height)
        yield figure.add_subplot(**labels)
        blank = dict.fromkeys(["Creator", "Date", "Format", "Type"])
        figure.savefig(out, format="svg", metadata=blank, transparent=True)


def _element(out: io.StringIO) -> str:
    return "<svg" + out.getvalue().partition("<svg")[2]


def _unit_square(out: io.StringIO, across: str, up: str) -> Any:
    return _axes(out, 3.1, xlabel=across, ylabel=up, xlim=(-0.02, 1.02), ylim=(-0.02, 1.02))


def _lines(axes: Any, lines: Sequence[tuple[Array, Array] | None]) -> None:
    """A line for each class: in its colour, or faint if there are too many to tell apart."""
    few = len(lines) <= len(COLOURS)
    for place, line in enumerate(lines):
        if line:
            # One point for each short stretch of the way along the line.
            way = np.cumsum(np.abs(np.diff(line, prepend=0)).sum(0))
            some = np.flatnonzero(np.diff(way // _STRETCH, append=np.inf))
            style = {"color": COLOURS[place * few], "alpha": 1 if few else 0.3}
            axes.plot(line[0][some], line[1][some], linewidth=1.5 if few else 0.7, **style)


def roc(curves: Sequence[Curve | None]) -> str:
    with _unit_square(out := io.StringIO(), "false positive rate", "true positive rate") as axes:
        axes.plot([0, 1], [0, 1], ":", color="#8c959f")
        _lines(axes, [curve and (curve.false_positive_rate, curve.recall) for curve in curves])
    return _element(out)


def precision_recall(curves: Sequence[Curve | None]) -> str:
    with _unit_square(out := io.StringIO(), "recall", "precision") as axes:
        _lines(axes, [curve and (curve.recall, curve.precision) for curve in curves])
    return _element(out)


def reliability(bins: Array) -> str:
    sizes, confidence, right = bins[:, bins[0] > 0]
    with _unit_square(out := io.StringIO(), "probability of the prediction", "share right") as axes:
        axes.plot([0, 1], [0, 1], ":", color="#8c959f")
        points = confidence / sizes, right / sizes
        axes.plot(*points, color="#24292f", linewidth=1)
        axes.scatter(*points, 8 + 160 * sizes / sizes.sum(), color="#24292f", clip_on=False)
    return _element(out)


def histograms(edges: Array, shares: Array) -> str:
    """`shares` has a row for each bin and a column for each class. Edges may be dates."""
    with _axes(out := io.StringIO(), 2.0, ylabel="share of the class") as axes:
        for colour, heights in zip(COLOURS, shares.T, strict=False):
            heights = np.append(heights, heights[-1])
            axes.fill_between(edges, heights, step="post", color=colour, alpha=0.15, linewidth=0)
            axes.step(edges, heights, where="post", color=colour, linewidth=1.2)
        axes.set_ylim(bottom=0)
        if edges.dtype.kind == "M":
            axes.set_xticks(edges[[2, -3]] if len(edges) > 5 else edges[:1])
    return _element(out)
