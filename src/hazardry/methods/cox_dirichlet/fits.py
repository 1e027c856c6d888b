"""What a fitted Cox-Dirichlet model keeps: the posterior that predicts, and draws from it."""

from abc import abstractmethod
from dataclasses import dataclass

import numpy as np

from ...arrays import Floats
from ...model.records import expect, increasing, storable
from ...numerics.cells import cell_of
from ..linear.fits import LinearFit
from .posterior import Posterior

# A hazard ratio is held within exp(+-100), where the law's arithmetic is safe. No real effect comes near.
LOG_C_LIMIT = 100.0
# Stands for an infinite cumulative hazard, as past a bounded base, so that differences stay numbers.
_CERTAIN = 1e150
_DATA_KNOTS, _PRIOR_KNOTS = 1000, 128  # of a draw: survival then moves by under 1% between neighbours


def constraints(log_c: Floats) -> Floats:
    return np.exp(np.clip(log_c, -LOG_C_LIMIT, LOG_C_LIMIT))


@dataclass(frozen=True)
class _CurveWithAtoms(LinearFit):
    """A cumulative hazard that jumps has no rate, so `hazard` is its mean slope between `rate_edges`."""

    centre: Floats  # of the terms' columns, over subjects
    rate_edges: Floats

    open_ended = True

    def check(self, covariates: int) -> None:
        super().check(covariates)
        expect(self.centre.shape == self.coef.shape, increasing(self.rate_edges))

    def constraints(self, x: Floats) -> Floats:
        return constraints(self.terms.matrix(x).times(self.coef) - self.centre @ self.coef)

    def hazard(self, x: Floats, times: Floats) -> Floats:
        edges = self.rate_edges
        rates = np.diff(self.cumulative(x, edges), axis=1) / np.diff(edges)
        inside = times <= edges[-1]
        later = self._later_hazard(self.constraints(x), times[~inside])
        return np.minimum(np.hstack([rates[:, cell_of(edges, times[inside])], later]), _CERTAIN)

    @abstractmethod
    def _later_hazard(self, c: Floats, times: Floats) -> Floats:
        """The hazard past the last follow-up, where there are no atoms."""


@storable("dirichlet")
@dataclass(frozen=True)
class DirichletFit(_CurveWithAtoms):
    """The exact posterior predictive law at the estimated coefficients."""

    posterior: Posterior

    def cumulative(self, x: Floats, times: Floats) -> Floats:
        return np.minimum(self.posterior.cumulative_hazard(self.constraints(x), times), _CERTAIN)

    def _later_hazard(self, c: Floats, times: Floats) -> Floats:
        return self.posterior.prior.hazard(c, times)

    def jump_times(self) -> Floats:
        return self.posterior.atoms


@storable("dirichlet-path")
@dataclass(frozen=True)
class DirichletDraw(_CurveWithAtoms):
    """One draw of the coefficients and of -ln G. It is exact at the knots, and linear between them."""

    knots: Floats
    before: Floats  # -ln G just before each knot
    after: Floats  # and at it

    def cumulative(self, x: Floats, times: Floats) -> Floats:
        k = np.searchsorted(self.knots, times, side="right") - 1
        path = self.after[k] + self._slopes()[k] * (times - self.knots[k])
        return np.minimum(np.outer(self.constraints(x), path), _CERTAIN)

    def _later_hazard(self, c: Floats, times: Floats) -> Floats:
        return np.outer(c, self._slopes()[np.searchsorted(self.knots, times, side="right") - 1])

    def check(self, covariates: int) -> None:
        super().check(covariates)
        expect(increasing(self.knots, 1), self.before.shape == self.after.shape == self.knots.shape)

    def _slopes(self) -> Floats:
        return np.append((self.before[1:] - self.after[:-1]) / np.diff(self.knots), 0.0)

    def jump_times(self) -> Floats:
        return self.knots[self.after > self.before]


def draw_knots(posterior: Posterior) -> Floats:
    """Times close enough that a draw's path says little between them, however large the data."""
    prior, edges, deaths = posterior.prior, posterior.edges, np.diff(posterior.bounds)
    atoms, tied = posterior.atoms, deaths[deaths > 0]
    if len(atoms) > 2 * _DATA_KNOTS:
        # Even steps in the events and in the hazard keep every large tie, and the thin tail.
        hazard = np.cumsum(tied / (posterior.at_risk[deaths > 0] + prior.mass))
        levels = np.arange(1, _DATA_KNOTS + 1) / _DATA_KNOTS
        atoms = atoms[np.concatenate([np.searchsorted(s, levels * s[-1]) for s in (np.cumsum(tied), hazard)])]
    first, last = posterior.log_alpha[[0, -1]]
    shares = np.arange(1, _PRIOR_KNOTS) / _PRIOR_KNOTS
    during = first + np.log1p(shares * np.expm1(last - first))
    # Once alpha is far below 1, -ln G grows like 1 / alpha, and every curve has soon reached zero.
    falls = np.geomspace(1, 1 + max(last, 0) + 1.5 * LOG_C_LIMIT, 2 * _PRIOR_KNOTS) - 1
    spread = prior.time_at(np.append(during, last - falls[1:]))
    knots = np.concatenate([edges[[0, -1]], atoms, spread])
    return np.unique(knots[np.isfinite(knots) & (knots >= edges[0])])


def draw_from(
    fit: DirichletFit, coef: Floats, posterior: Posterior, knots: Floats, rng: np.random.Generator
) -> DirichletDraw:
    """A draw of G from `posterior`, which is the one given the coefficients `coef`."""
    before, after = np.minimum(posterior.draw_paths(knots, 1, rng)[:, 0], _CERTAIN)
    return DirichletDraw(fit.terms, coef, None, fit.centre, fit.rate_edges, knots, before, after)
