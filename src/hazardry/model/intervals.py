"""From a model's draws to pointwise intervals and simultaneous bands, for any function of the model."""

from collections.abc import Callable, Sequence
from typing import TypeVar, cast

import numpy as np
import scipy

from .. import limits
from ..arrays import Floats
from ..errors import InputError, Option, check_level
from ..parallel import single_threaded_blas, thread_map
from .process import Process
from .single import BATCH_ROWS

_BATCH_CELLS = 1 << 22  # draws by rows by times, held at once: 32 MB
_WIDEST_LOG_SPREAD = 3.0  # a wider spread comes from draws near a bound, and says nothing of the other tail


_Process = TypeVar("_Process", bound=Process)
Bounds = tuple[float | Floats, float | Floats]  # the least and greatest possible values
# From an estimate, its draws, bounds, a level and whether to be simultaneous, to the columns of a table.
Summary = Callable[[Floats, Floats, Bounds, float, bool], dict[str, Floats]]


def replicates_of(model: _Process) -> Sequence[_Process]:
    replicates = model.replicates()
    if len(replicates) < 2:
        raise InputError(
            f"Intervals come from draws, and this model has {'only one' if replicates else 'none'}. "
            "Fit it with ",
            Option("draws", 200),
            ", or ask for no intervals (in Python, level=None).",
        )
    return cast(Sequence[_Process], replicates)


def check_band(level: float | None, simultaneous: bool) -> None:
    if simultaneous and level is None:
        raise InputError("A simultaneous band needs a level. Add ", Option("level", 0.95), ".")


def percentiles(
    estimate: Floats, draws: Floats, bounds: Bounds, level: float, simultaneous: bool
) -> dict[str, Floats]:
    return dict(zip(("lower", "upper"), interval(estimate, draws, bounds, level, simultaneous), strict=True))


def estimates(
    evaluate: Callable[[_Process, slice], Floats],
    model: _Process,
    shape: tuple[int, ...],
    bounds: Bounds,
    level: float | None,
    simultaneous: bool,
    summary: Summary = percentiles,
    drawn: Callable[[slice], Floats] | None = None,
) -> dict[str, Floats]:
    """The arrays "estimate" and, with a level, "lower" and "upper", each of shape (rows, times, ...).

    `evaluate` gives a model's values for a slice of the rows, and `drawn` those of all replicates at once, if
    there is a quicker way to them. A simultaneous band holds over the times.
    """
    check_band(level, simultaneous)
    replicates = () if level is None else replicates_of(model)
    width = int(np.prod(shape[1:]))
    if max(shape[0], len(replicates)) * width > limits.ANSWER_CELLS:
        raise InputError(
            f"{width:,} values for each of {shape[0]:,} rows and {len(replicates):,} draws is past the limit "
            f"of {limits.ANSWER_CELLS:,} in one table. Ask for fewer times, or go in batches."
        )
    result = {name: np.empty(shape) for name in ("estimate", "lower", "upper")[: 3 if replicates else 1]}
    low, high = (np.broadcast_to(bound, shape) for bound in bounds)
    size = max(_BATCH_CELLS // max(width * (len(replicates) + 1), 1), 1)

    def summarise(rows: slice) -> dict[str, Floats]:
        estimate = evaluate(model, rows)
        if level is None:
            return {"estimate": estimate}
        draws = drawn(rows) if drawn else np.stack([evaluate(replicate, rows) for replicate in replicates])
        return {"estimate": estimate} | summary(estimate, draws, (low[rows], high[rows]), level, simultaneous)

    # With draws, a thread takes a batch all the way. Without them, the model shares out each one.
    size, each = (min(size, BATCH_ROWS), thread_map) if replicates else (size, map)
    batches = [slice(first, first + size) for first in range(0, shape[0] if width else 0, size)]
    with single_threaded_blas():
        for rows, found in zip(batches, each(summarise, batches), strict=True):
            for name, values in found.items():
                result.setdefault(name, np.empty(shape))[rows] = values
    return result


def interval(
    estimate: Floats, draws: Floats, bounds: Bounds, level: float, simultaneous: bool = False
) -> tuple[Floats, Floats]:
    """Percentile limits from draws of shape (draws, rows, times, ...), widened to hold the estimate.

    The most extreme draw is never a limit. Where the level asks for more than the draws can show, and for a
    band, the limits are stretched away from the median, on a scale that has no bounds.
    """
    ndtri = scipy.special.ndtri
    count, tail = len(draws), (1 - check_level(level)) / 2
    if np.isnan(draws).any():
        draws = np.where(np.isnan(draws), estimate, draws)
    seen = max(tail, min(2 / (count + 1), 1 / 3))
    ordered = np.moveaxis(np.moveaxis(draws, 0, -1).copy(), -1, 0)  # each value's draws side by side
    ordered.sort(axis=0)
    lower, middle, upper = (_percentile(ordered, share) for share in (seen, 0.5, 1 - seen))
    stretch = ndtri(tail) / ndtri(seen)
    if simultaneous or stretch > 1:
        with np.errstate(all="ignore"):
            free, restore, widest = _scale(*bounds)
            centre = free(middle)
            below, above = (
                np.clip(np.nan_to_num(spread), 0, widest)
                for spread in (centre - free(lower), free(upper) - centre)
            )
            if simultaneous:
                offsets = free(draws) - centre
                reach = np.nan_to_num(np.abs(offsets) / np.where(offsets < 0, below, above))
                needed = _percentile(np.sort(reach.max(axis=2, keepdims=True), axis=0), level)
                # No band needs more than Bonferroni's, which also keeps wild draws from spoiling it.
                stretch = np.clip(needed, stretch, ndtri(tail / draws.shape[2]) / ndtri(seen))
            lower = np.fmin(lower, restore(free(lower) - (stretch - 1) * below))
            upper = np.fmax(upper, restore(free(upper) + (stretch - 1) * above))
    return np.minimum(lower, estimate), np.maximum(upper, estimate)


def _percentile(ordered: Floats, share: float) -> Floats:
    """The value that a further draw stays below with this chance. Unlike NumPy's, it takes infinities."""
    rank, part = divmod(float(np.clip(share * (len(ordered) + 1) - 1, 0, len(ordered) - 1)), 1)
    left: Floats = ordered[int(rank)]
    if part < 1e-9:
        return left
    right = ordered[int(rank) + 1]
    return np.where(left == right, left, (1 - part) * left + part * right)


def _scale(
    low: float | Floats, high: float | Floats
) -> tuple[Callable[[Floats], Floats], Callable[[Floats], Floats], float]:
    """A map from the range onto the whole line, its inverse, and the widest spread to believe there."""
    if np.isinf(low).all():
        return np.asarray, np.asarray, np.inf
    if np.isinf(high).all():
        return (lambda v: np.log(v - low)), (lambda z: low + np.exp(z)), _WIDEST_LOG_SPREAD
    return (
        lambda v: np.log(v - low) - np.log(high - v),
        lambda z: low + (high - low) * scipy.special.expit(z),
        _WIDEST_LOG_SPREAD,
    )
