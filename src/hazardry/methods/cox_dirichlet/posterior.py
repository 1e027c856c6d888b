"""Data on a time grid, its marginal likelihood, and the posterior of the baseline survival G."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...arrays import Bools, Floats, Ints
from ...errors import InputError
from ...model.records import expect, increasing
from .kernels.likelihood import likelihood_terms, prior_slopes, totals_by_cell, totals_by_row
from .kernels.predictive import PredictiveHazards
from .kernels.sampling import draw_beta_falls, draw_jumps
from .pattern import ordering
from .prior import Prior


@dataclass(frozen=True)
class Posterior:
    """All that the data say about G from the first edge on, for given constraints.

    The arrays are those of `kernels.likelihood`, on the cells between `edges`.
    """

    prior: Prior
    edges: Floats
    log_alpha: Floats
    at_risk: Floats
    survivors: Floats
    bounds: Ints
    event_c: Floats

    @classmethod
    def without_data(cls, prior: Prior, origin: float) -> "Posterior":
        edges, none = np.array([origin]), np.empty(0)
        return cls(prior, edges, prior.log_alpha(edges), none, none, np.zeros(1, dtype=np.int64), none)

    @property
    def atoms(self) -> Floats:
        """The distinct event times."""
        return self.edges[1:][np.diff(self.bounds) > 0]

    def check(self, covariates: int) -> None:
        cells, bounds, masses = (
            len(self.edges) - 1,
            self.bounds,
            np.r_[self.at_risk, self.survivors, self.event_c],
        )
        expect(increasing(self.edges), self.at_risk.shape == self.survivors.shape == (cells,))
        expect(self.log_alpha.shape == bounds.shape == (cells + 1,), np.isfinite(self.log_alpha).all())
        expect(bounds[0] == 0, (np.diff(bounds) >= 0).all(), self.event_c.shape == (bounds[-1],))
        expect(np.isfinite(masses).all(), (masses >= 0).all(), self.event_c.all())

    def cumulative_hazard(self, new_c: Floats, times: Floats, before: bool = False) -> Floats:
        """-ln P(T > t), or -ln P(T >= t) if `before`, for new subjects. Shape (len(new_c), len(times))."""
        distinct_c, row = np.unique(new_c, return_inverse=True)
        distinct, column = np.unique(times, return_inverse=True)
        possible = self.prior.log_alpha(distinct) > -np.inf
        out = np.tile(np.where(possible, 0.0, np.inf), (len(distinct_c), 1))
        inside = possible & (distinct > self.edges[0])
        if inside.any() and len(new_c):
            out[:, inside] = self._hazards_at(distinct[inside], before)(distinct_c)
        return out[np.ix_(row, column)]

    def _hazards_at(self, times: Floats, before: bool) -> PredictiveHazards:
        """Many subjects come in batches that share their times, so the latest request's work is kept."""
        key = times.tobytes(), before
        hazards = self._latest.get(key)
        if hazards is None:
            grid, edge = self._refined(times)
            arrays = grid.log_alpha, grid.at_risk, grid.survivors, grid.bounds, grid.event_c
            self._latest.clear()
            hazards = self._latest[key] = PredictiveHazards(*arrays, edge - 1, before)
        return hazards

    @cached_property
    def _latest(self) -> dict[tuple[bytes, bool], PredictiveHazards]:
        return {}

    def draw_paths(self, times: Floats, count: int, rng: np.random.Generator) -> Floats:
        """Draws of -ln G just before, and at, each time. Shape (2, count, len(times))."""
        distinct, column = np.unique(times, return_inverse=True)
        grid, edge = self._refined(distinct)
        high, low = grid.log_alpha[:-1], grid.log_alpha[1:]
        with np.errstate(divide="ignore", invalid="ignore"):
            log_lost = np.where(low < high, high + np.log(-np.expm1(low - high)), -np.inf)
            log_kept = np.logaddexp(low, np.log(grid.at_risk))
        outliving = np.exp(low) + grid.survivors
        paths, steps = np.empty((2, count, len(times))), np.zeros((len(grid.edges), 2))
        for k in range(count):
            steps[1:, 0] = draw_beta_falls(log_kept, log_lost, rng)
            steps[1:, 1] = draw_jumps(outliving, grid.bounds, grid.event_c, rng)
            with np.errstate(over="ignore"):
                paths[:, k] = np.cumsum(steps).reshape(-1, 2)[edge[column]].T
        return paths

    def _refined(self, times: Floats) -> tuple["Posterior", Ints]:
        """The same posterior with these increasing times among its edges, and the edge at each."""
        times = np.maximum(times, self.edges[0])
        at = np.searchsorted(self.edges, times)
        new = self.edges[np.minimum(at, len(self.edges) - 1)] != times
        edge, at, times = at + np.cumsum(new) - new, at[new], times[new]
        living = np.append(self.at_risk, 0.0)[at - 1]
        grid = Posterior(
            self.prior,
            np.insert(self.edges, at, times),
            np.insert(self.log_alpha, at, self.prior.log_alpha(times)),
            np.insert(self.at_risk, at - 1, living),
            np.insert(self.survivors, at - 1, living),
            np.insert(self.bounds, at, self.bounds[at - 1]),
            self.event_c,
        )
        return grid, edge


@dataclass(frozen=True)
class Likelihood:
    """The log likelihood and its derivatives."""

    value: float
    by_log_c: Floats  # for each row, in the sample's own order
    posterior: Posterior
    jump: Floats  # A E[U] for each cell

    def by_log_alpha(self) -> Floats:
        """The derivative in the log prior mass beyond each edge, with the base's density held fixed."""
        grid = self.posterior
        return prior_slopes(grid.log_alpha, grid.at_risk, grid.survivors, self.jump)


@dataclass(frozen=True)
class GriddedPrior:
    """A prior, evaluated once for a sample."""

    prior: Prior
    log_alpha: Floats  # at the edges
    log_density: float  # summed over the distinct event times


class GriddedSample:
    """Rows at risk on (entry, time], sorted once. Constraints are passed sorted, as `c[sample.order]`."""

    def __init__(self, time: Floats, event: Bools, entry: Floats | None, origin: float) -> None:
        self.order = ordering(time, event)
        time, self.event = time[self.order], event[self.order]
        fresh = np.diff(time, prepend=origin) > 0
        self.edges = np.append(origin, time[fresh])
        self.first = np.zeros(len(time), dtype=np.int64)
        last = np.cumsum(fresh) - 1
        if entry is not None and (late := (entry := entry[self.order]) > origin).any():
            self.edges, edge = np.unique(np.append(self.edges, entry[late]), return_inverse=True)
            self.first[late], last = edge[len(edge) - np.count_nonzero(late) :], edge[last + 1] - 1
        self.stop = last + ~self.event
        self.event_cell = last[self.event]
        deaths = np.bincount(self.event_cell, minlength=len(self.edges) - 1)
        self.bounds = np.append(0, np.cumsum(deaths))
        self.event_cells = np.flatnonzero(deaths)
        self.event_times = self.edges[self.event_cells + 1]

    def evaluate(self, prior: Prior) -> GriddedPrior:
        log_alpha, log_density = prior.log_alpha(self.edges), prior.log_density(self.event_times)
        possible = log_alpha[-1] > -np.inf and (log_density > -np.inf).all()
        return GriddedPrior(prior, log_alpha, float(log_density.sum()) if possible else -np.inf)

    def evaluate_possible(self, prior: Prior) -> GriddedPrior:
        """As `evaluate`, refusing data to which the prior gives no chance."""
        gridded = self.evaluate(prior)
        if not np.isfinite(gridded.log_density):
            unfit = self.event_times[~np.isfinite(prior.log_density(self.event_times))]
            what = f"an event at time {unfit[0]:.6g}" if len(unfit) else f"surviving to {self.edges[-1]:.6g}"
            raise InputError(
                f"The base {prior.base} gives no chance, or no finite density, to {what}. Choose a base that "
                "covers all the observed times, in their own unit."
            )
        return gridded

    def posterior(self, prior: GriddedPrior, c: Floats) -> Posterior:
        survivors = totals_by_cell(self.first, self.stop, c, len(self.edges) - 1)
        event_c, at_risk = c[self.event], survivors.copy()
        at_risk[self.event_cells] += np.add.reduceat(event_c, self.bounds[self.event_cells])
        return Posterior(prior.prior, self.edges, prior.log_alpha, at_risk, survivors, self.bounds, event_c)

    def likelihood(self, prior: GriddedPrior, c: Floats) -> Likelihood:
        """For a prior that gives the data a chance."""
        grid = self.posterior(prior, c)
        terms = likelihood_terms(grid.log_alpha, grid.at_risk, grid.survivors, grid.bounds, grid.event_c)
        value, drift, jump, gain = terms
        # E[U] can overflow in a block that nobody survives, and no row needs it there.
        outliving = np.where(grid.survivors > 0, np.exp(grid.log_alpha[1:]) + grid.survivors, np.inf)
        score = -c * totals_by_row(self.first, self.stop, drift + jump / outliving)
        score[self.event] += gain - grid.event_c * drift[self.event_cell]
        return Likelihood(float(value.sum()) + prior.log_density, score, grid, jump)
