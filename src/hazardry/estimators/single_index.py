"""A hazard that depends on the covariates through one weighted sum of them."""

from dataclasses import replace

import numpy as np

from ..arrays import Floats
from ..data.source import Source
from ..storage import storable
from .accelerated import accelerated_search
from .surface.axes import INDEX, Axis, Factor, row_mass
from .surface.estimator import SurfaceEstimator
from .surface.search import Search
from .surface.start import cell_search, open_covariates
from .surface.sums import Residuals
from .surface.terms import Rows, Structure, Term


@storable("SingleIndexHazard")
class SingleIndexHazard(SurfaceEstimator):
    """alpha(t, v'x), with the direction v and the surface both estimated.

    Parameters
    ----------
    distribution : None for any surface in time and the index; or "lognormal", "loglogistic" or "weibull",
        whose location and scale are then smooth functions of the index.
    missing : "indicator", "drop" or "error": what to do with rows that lack a covariate.
    draws : how many replicates of the fit to keep, for intervals.
    """

    def __init__(self, distribution: str | None = None, missing: str = "indicator", draws: int = 0) -> None:
        self.distribution = distribution
        self.missing = missing
        self.draws = draws

    @property
    def description(self) -> str:  # type: ignore[override]
        target = "the hazard" if self.distribution is None else f"a {self.distribution} lifetime"
        return f"one risk score, made of the covariates, that shapes {target}"

    def _search(self, sample: Source) -> Search:
        pilot = self._empty_search(sample)
        open_covariates(pilot)
        factors = [
            next(f for kind, f in reversed(axis.plain) if kind != "missing")
            for axis in pilot.axes
            if axis.roughness.size
        ]
        factors = [factor for factor in factors if factor.width]
        if not factors:
            return pilot
        rows = Rows(sample.sample().block.x)
        direction = _first_direction(pilot, factors, rows)
        for screens in (1, 2):  # the second time, with knots that suit the direction found
            search = self._empty_search(sample)
            order = _set_index(search, factors, direction, rows)
            search.settle(5, tolerance=1.0)
            search.run(screens)
            direction = _direction_of(search, factors, order)
        return search

    def _empty_search(self, sample: Source) -> Search:
        if self.distribution is None:
            return cell_search(sample, linear=False)
        return accelerated_search(sample, self.distribution)


def _first_direction(pilot: Search, factors: list[Factor], rows: Rows) -> Floats:
    """The direction that best explains both the linear effects and the curvature that they leave."""
    block, clock = pilot.sample.sample().block, pilot.dictionary.clock
    residuals = Residuals(pilot.point, block, rows)
    features = np.concatenate([rows.values(factor) for factor in factors])
    mass = row_mass(block)
    values, vectors = np.linalg.eigh((features * mass) @ features.T)
    whiten = (vectors / np.sqrt(values + 0.05)) @ vectors.T
    white = whiten @ features
    times = clock.matrix[:, :3]
    score, information = (
        residuals.score @ times,
        np.abs((residuals.information @ times**2).sum(axis=0)) + 1e-9,
    )
    lines = white @ score / np.sqrt(information)
    effect = pilot.point.structure.predictor(pilot.point.coefficients, rows)[:, 0]
    lines[:, 0] += white @ (mass * (effect - mass @ effect)) * np.sqrt(information[0])
    curves = (white * score[:, 0]) @ white.T / np.sqrt(information[0])
    lines, curves = (
        np.sign(z) * np.maximum(np.abs(z) - cut, 0.02 * np.abs(z)) for z, cut in ((lines, 1.0), (curves, 1.5))
    )
    return whiten @ np.linalg.eigh(lines @ lines.T + curves @ curves / 2)[1][:, -1]  # type: ignore[no-any-return]


def _set_index(search: Search, factors: list[Factor], direction: Floats, rows: Rows) -> tuple[int, Floats]:
    """Make the search one over functions of the index. Returns the anchor's position and its weights."""
    parts = np.split(direction, np.cumsum([factor.width for factor in factors])[:-1])
    mass = row_mass(search.sample.sample().block)
    spreads = np.array(
        [np.sqrt(mass @ (part @ rows.values(f)) ** 2) for part, f in zip(parts, factors, strict=True)]
    )
    lead = int(spreads.round(9).argmax())
    scale = spreads[lead] * np.sign(parts[lead][np.abs(parts[lead]).argmax()]) or 1.0
    parts = [part / scale for part in parts]
    anchor = replace(factors[lead], table=factors[lead].table @ parts[lead][:, None])
    search.point = replace(search.point, structure=Structure(search.point.structure.terms, anchor))
    others = [k for k in range(len(factors)) if k != lead]
    terms = [Term("direction", (factors[k],), (), np.ones(factors[k].width)) for k in others]
    search.change(terms, start=np.concatenate([np.empty(0), *(parts[k] for k in others)]))
    index = search.point.structure.index(search.point.coefficients, rows)
    assert index is not None
    axis = Axis.of(INDEX, None, index, mass)
    search.axes = (axis,)
    curve = search.dictionary.term(search.dictionary.clock.singles[0], axis)
    search.change([*search.dictionary.plain(axis), *([curve] if curve else [])])
    search.hold_direction()
    return lead, parts[lead]


def _direction_of(search: Search, factors: list[Factor], anchor: tuple[int, Floats]) -> Floats:
    structure = search.point.structure
    free = search.point.coefficients[structure.ends[1] : structure.ends[2]]
    return np.insert(free, sum(factor.width for factor in factors[: anchor[0]]), anchor[1])
