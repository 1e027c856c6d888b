"""Past the range of a covariate: a flexible fit, carried on along its trend."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..arrays import Floats, Ints
from ..data.encoding import Encoding
from ..data.support import Support
from .fit import Fit
from .records import expect, increasing, positions

# The share of the range over which the trend is measured. Less would catch the last, flat bin of a tree; more
# would reach round the bend of a U.
_OUTER = 1 / 3
# Doubt on whether the trend goes on, as standard deviations: a share of the trend itself, so that a 95%
# interval runs from none of it to twice as much, and a log hazard ratio for each range, for a flat one.
_TREND_DOUBT, _FLAT_DOUBT = 0.5, 0.3
_WIDEST_LOG_FACTOR, _FARTHEST = 20.0, 1e6  # the second in ranges; both only keep results finite


@dataclass(frozen=True)
class Edges:
    """The ranges of the covariates, and how a trend is measured at their ends."""

    ends: Floats  # (2, covariates)
    reach: Floats  # (2, covariates): from each end to the inner point of its secant; 0 to hold the end
    period: Floats  # the two times between which hazards are compared
    floor: float  # on the cumulative hazard over that period, where a fit may have none
    ranks: Ints  # of the covariates' names, so that draws ignore the order of the columns

    @classmethod
    def of(cls, encoding: Encoding, support: Support, period: Floats, floor: float) -> "Edges":
        ends, reach = np.tile([[-np.inf], [np.inf]], len(encoding.names)), np.zeros((2, len(encoding.names)))
        for j, (c, window) in enumerate(zip(encoding.covariates, support.windows, strict=True)):
            if c.levels is None:
                ends[:, j] = c.low, c.high
                tame = np.equal(c.wild or ends[:, j], ends[:, j])  # wild values were held in the fit too
                # A long tail holds few rows, so its secant goes further in, toward where they are.
                lopsided = np.array([1, -1]) * (2 * c.typical - c.low - c.high)
                inward = np.maximum((c.high - c.low) * (1 if window.is_flag(c) else _OUTER), lopsided)
                reach[:, j] = tame * [1, -1] * inward
        return cls(ends, reach, period, floor, np.argsort(np.argsort(encoding.names)))

    def check(self, covariates: int) -> None:
        expect(self.ends.shape == self.reach.shape == (2, covariates), self.ranks.shape == (covariates,))
        measured, widths = np.isfinite(self.ends).all(axis=0), self.ends[1] - self.ends[0]
        expect((np.abs(self.reach) <= np.where(measured, widths, 0.0)).all())
        expect(increasing(self.period), len(self.period) == 2, positions(self.ranks, covariates))


@dataclass(frozen=True)
class Trending(Fit):
    """The hazard at the edge, times a factor that is constant in time: the secant of its log, carried on."""

    fit: Fit
    edges: Edges
    draw: int | Ints | None  # its number if this is a draw, or those of a `Bundle`

    def hazard(self, x: Floats, times: Floats) -> Floats:
        return self._carried_on(self.fit.hazard, x, times)

    def cumulative(self, x: Floats, times: Floats) -> Floats:
        return self._carried_on(self.fit.cumulative, x, times)

    def at_own_times(self, x: Floats, times: Floats, cumulative: bool) -> Floats:
        return self._carried_on(lambda rows, at: self.fit.at_own_times(rows, at, cumulative), x, times)

    def jump_times(self) -> Floats:
        return self.fit.jump_times()

    def _carried_on(self, evaluate: Callable[[Floats, Floats], Floats], x: Floats, times: Floats) -> Floats:
        low, high = self.edges.ends
        outside = (x < low) | (x > high)
        if not outside.any():
            return evaluate(x, times)
        held, (rows, columns) = np.clip(x, low, high), np.nonzero(outside)
        side = (x[rows, columns] > high[columns]).astype(np.int64)
        reach, width = self.edges.reach[side, columns], (high - low)[columns]
        rows, columns, side, reach, width = (v[reach != 0] for v in (rows, columns, side, reach, width))
        if not len(rows):
            return evaluate(held, times)
        distance = np.minimum(np.abs(x[rows, columns] - held[rows, columns]), _FARTHEST * width) / width
        inner = held[rows]
        inner[np.arange(len(rows)), columns] += reach
        share = np.abs(reach) / width
        at_edge, within = np.split(self._log_total(np.r_[held[rows], inner]), 2, axis=-1)
        secant = (at_edge - within) / share
        # The effects of skewed measures tend to flatten, so the longer a tail, the less of its trend goes on.
        trend = secant * np.where(share < 1, (1 - share) / (1 - _OUTER), 1.0)
        if self.draw is not None:
            trend += self._doubts[..., side, columns] * np.hypot(_TREND_DOUBT * secant, _FLAT_DOUBT)
        logs = np.zeros((*trend.shape[:-1], len(x)))
        np.add.at(logs.T, rows, (trend * distance).T)
        factors = np.exp(np.clip(logs, -_WIDEST_LOG_FACTOR, _WIDEST_LOG_FACTOR))
        return np.asarray(evaluate(held, times) * factors[..., None])

    def _log_total(self, x: Floats) -> Floats:
        totals = np.diff(self.fit.cumulative(x, self.edges.period))[..., 0]
        return np.log(np.maximum(totals, self.edges.floor))

    @cached_property
    def _doubts(self) -> Floats:
        shape, draws = self.edges.ends.shape, np.asarray(self.draw)
        doubts = [np.random.default_rng(draw).standard_normal(shape) for draw in draws.ravel().tolist()]
        return np.reshape(doubts, draws.shape + shape)[..., self.edges.ranks]
