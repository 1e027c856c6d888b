"""The probability plot, on whose axes a lifetime law is a straight line."""

from __future__ import annotations

from itertools import cycle
from typing import TYPE_CHECKING, Unpack

import numpy as np
from scipy import stats

from ..answers.observed import observed_table
from ..answers.overlays import expected_curve
from ..answers.risk_sets import after
from ..answers.serving import serving
from ..errors import InputError, check_choice
from ..model.process import Fitted
from .choices import Showing, View, find_covariate, groups
from .style import COLOURS, band, legend
from .words import number

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_PAPERS = {"weibull": stats.gumbel_l, "lognormal": stats.norm, "loglogistic": stats.logistic}  # of log time
_TICKS = np.r_[np.geomspace(1e-6, 0.01, 5), 0.05, 0.1, 0.25, 0.5, 0.75, 0.9, 0.99, 0.999]
_MOST_POINTS, _LINE_POINTS = 300, 60  # more would not show
_FEW_DECADES = 1000  # over a wider range, three labels a decade would crowd
_MARGIN = 0.5  # about the points, on the scale of the law's standardised log time


@serving
def probability(
    estimator: Fitted,
    X: object,
    y: object = None,
    *,
    by: str | None = None,
    distribution: str | None = None,
    **options: Unpack[Showing],
) -> Axes:
    """The model-free risk at each event time as points, against the model's, for all or in groups of `by`.

    The axes are those on which `distribution` is straight: by default the model's own, or else "weibull".
    For a model that follows its law past the data, `until` may lie there.
    """
    from matplotlib.ticker import LogLocator

    view = View.of(estimator, X, y, **options)
    process, data = view.process, view.data
    process.kind.require("risk", "probability plot")
    if process.states:
        raise InputError("A probability plot shows one lifetime. For a multi-state model, use plots.states.")
    name = distribution or getattr(estimator, "distribution", None) or "weibull"
    check_choice("distribution", name, _PAPERS)
    paper, (first, last) = _PAPERS[name], data.span
    open_ended = process.intensities[0].model.fit.open_ended
    last = view.until if open_ended and view.until and view.until > last else view.span[1]
    parts = {"": np.ones(len(data.block), bool)} if by is None else groups(data, find_covariate(data, by)[0])
    ax, entries, heights = view.time_axes(f"Risk, on {name.capitalize()} paper"), [], [np.empty(0)]
    for (label, rows), colour in zip(parts.items(), cycle(COLOURS)):
        seen = np.unique(data.block.stop[rows & data.block.event])
        if not len(seen := seen[(seen > first) & (seen <= last)]):
            continue
        block = after(data.block.take(rows), first)
        risk = (
            observed_table(process, block, "risk", seen, None, given=first)["estimate"]
            .ffill()
            .fillna(0.0)
            .to_numpy()
        )
        # An exact time's point lies halfway up its jump, which keeps the last one on the paper.
        points = paper.ppf(
            risk - np.diff(risk, prepend=0.0) / 2 * (block.lower is None or not process.facts.intervals)
        )
        shown = np.unique(np.linspace(0, len(seen) - 1, _MOST_POINTS).astype(int))
        ax.plot(seen[shown], points[shown], "o", color=colour, markersize=3.5, alpha=0.7)
        times = np.geomspace((first + seen[0]) / 2, last, _LINE_POINTS)
        curve = expected_curve(process, block, np.r_[first, times], view.level, "survival")[1:]
        line = curve.filter(["estimate", "lower", "upper"]).clip(1e-12, 1 - 1e-12).apply(paper.isf)
        entries.append((band(ax, times, line, colour), label))
        heights += [points[np.isfinite(points)], line["estimate"].to_numpy()[-1:].clip(max=paper.ppf(0.99))]
    if by is not None and entries:
        legend(ax, entries, by)
    ax.set_xscale("log")
    low, high = ax.get_xlim()
    ax.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if high < _FEW_DECADES * low else (1,)))
    ax.xaxis.set_major_formatter(lambda time, _: number(time, 6))
    ax.tick_params(axis="x", which="minor", labelbottom=False)
    ax.set_yticks(paper.ppf(_TICKS), [f"{number(100 * tick)}%" for tick in _TICKS])
    if entries:
        ax.set_ylim(np.concatenate(heights).min() - _MARGIN, np.concatenate(heights).max() + _MARGIN)
    return ax
