"""A system's DET curves and score histograms, as SVG."""

from __future__ import annotations

import io
from collections.abc import Sequence
from statistics import NormalDist
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import ArrayLike, NDArray

from deploy.site.systems import System
from sdk import metrics

_LIVE_COLOUR, _INK = "#0072b2", "#1c2430"
# Okabe and Ito's palette, which stays distinct under colour blindness.
_COLOURS = ("#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#7a5195", "#666666")
_TICKS_PERCENT = (0.001, 0.01, 0.1, 1, 5, 20, 50, 80, 95)
_HIGHEST_RATE = 0.97
_MOST_POINTS = 1000
_BINS = 40
_STYLE: dict[Any, Any] = {
    "font.size": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": "#8a93a0",
    "grid.color": "#e4e7ec",
    "legend.frameon": False,
    "svg.hashsalt": "fas-edge",
    # Species are named by users, whose dollar signs are not mathematics.
    "text.parse_math": False,
    "svg.fonttype": "none",
    "font.sans-serif": ["DejaVu Sans", "Verdana", "Arial"],
}


def det_svg(system: System) -> bytes:
    """A curve for each species, with a dot at the threshold."""
    live = system.sheet.bona_fide.decided().scores
    curves = {name: (live, scores) for name, scores in _species(system).items()}
    return _det(curves, [system.threshold] * len(curves))


def comparison_svg(systems: Sequence[System]) -> bytes:
    """A curve for each system, with all species pooled."""
    curves = {
        s.name: (s.sheet.bona_fide.decided().scores, s.sheet.pooled_attacks.decided().scores)
        for s in systems
    }
    return _det(curves, [system.threshold for system in systems])


def histogram_svg(system: System) -> bytes:
    scored = system.sheet.scores[~np.isnan(system.sheet.scores)]
    is_probability = scored.min() >= 0 and scored.max() <= 1
    edges = np.histogram_bin_edges(scored, _BINS, (0, 1) if is_probability else None)
    kinds = [("bona fide", system.sheet.bona_fide.decided().scores, _LIVE_COLOUR)]
    kinds += [(*species, _colour(n)) for n, species in enumerate(_species(system).items())]
    with matplotlib.rc_context(_STYLE):
        figure, axes = _figure("Score (higher is more live)", "Share of that kind (%)")
        for name, scores, colour in kinds:
            if scores.size:
                shares = 100 * np.histogram(scores, edges)[0] / scores.size
                axes.stairs(shares, edges, color=colour, alpha=0.18, fill=True)
                axes.stairs(shares, edges, color=colour, linewidth=1.5, label=_legible(name))
        if system.threshold is not None:
            label = f"threshold {system.threshold:.3g}"
            axes.axvline(system.threshold, color=_INK, linestyle="--", linewidth=1.2, label=label)
        return _svg(figure)


def _det(
    curves: dict[str, tuple[NDArray[np.float64], NDArray[np.float64]]],
    thresholds: Sequence[float | None],
) -> bytes:
    # The normal scale has no zero, so "no errors" is drawn on the edge, below any real rate.
    floor = min(0.003, 0.4 / max(scores.size for pair in curves.values() for scores in pair))

    def deviates(rates: ArrayLike) -> list[float]:
        return list(map(NormalDist().inv_cdf, np.clip(rates, floor, 1 - floor)))

    with matplotlib.rc_context(_STYLE):
        figure, axes = _figure("Attacks that pass, APCER (%)", "Bona fide rejected (%)")
        for index, (name, (live, spoof)) in enumerate(curves.items()):
            curve, colour = metrics.error_curve(bona_fide=live, attacks=spoof), _colour(index)
            apcer, bpcer = _thinned(np.append(curve.apcer, 0), np.append(curve.bpcer, 1))
            axes.plot(deviates(apcer), deviates(bpcer), color=colour, label=_legible(name))
            if (threshold := thresholds[index]) is not None:
                point = deviates([np.mean(spoof >= threshold), np.mean(live < threshold)])
                axes.plot(*point, "o", color=colour, markeredgecolor="white", clip_on=False)
        ticks = [tick for tick in _TICKS_PERCENT if tick / 100 > 2 * floor]
        places, labels = deviates([0, *np.divide(ticks, 100)]), ["0", *map("{:g}".format, ticks)]
        limits = places[0] - 0.06, deviates([_HIGHEST_RATE])[0]
        axes.set(xlim=limits, ylim=limits)
        axes.set_xticks(places, labels)
        axes.set_yticks(places, labels)
        axes.plot(limits, limits, color="#c3c9d2", linestyle=":", linewidth=1, zorder=1)
        axes.grid()
        return _svg(figure)


def _thinned(apcer: NDArray[np.float64], bpcer: NDArray[np.float64]) -> NDArray[np.float64]:
    """A bounded number of points, packed where either rate is small and the scale is stretched."""
    steps = np.geomspace(1e-7, 1, _MOST_POINTS)
    rows = np.r_[0, np.searchsorted(bpcer, steps), np.searchsorted(-apcer, -steps), apcer.size - 1]
    rows = np.unique(np.clip(np.r_[rows, rows - 1], 0, apcer.size - 1))
    return np.array([apcer[rows], bpcer[rows]])


def _species(system: System) -> dict[str, NDArray[np.float64]]:
    decided = {name: attempts.decided().scores for name, attempts in system.sheet.attacks.items()}
    return {name: scores for name, scores in decided.items() if scores.size}


def _colour(index: int) -> str:
    return _COLOURS[index % len(_COLOURS)]


def _legible(name: str) -> str:
    # A legend hides names that start with an underscore, and XML forbids control characters.
    return " " + "".join(filter(str.isprintable, name))[:32]


def _figure(x_label: str, y_label: str) -> tuple[Figure, Axes]:
    figure = Figure((4.8, 4.2), layout="constrained")
    return figure, figure.add_subplot(xlabel=x_label, ylabel=y_label)


def _svg(figure: Figure) -> bytes:
    figure.legend(loc="outside upper center", ncols=3, handlelength=1.4, columnspacing=1.2)
    drawn = io.BytesIO()
    figure.savefig(drawn, format="svg", metadata={"Date": None, "Creator": None})
    return drawn.getvalue()
