"""A lifetime law in closed form, whose location and log scale are linear in some columns."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...arrays import Bools, Floats
from ...data.encoding import Encoding
from ...model.fit import SharingFit
from ...model.records import expect, storable
from ...model.shared_rows import SharedRows
from .lifetimes import DISTRIBUTIONS, LifetimeLink
from .structure import FactorValues
from .terms import Term

_FARTHEST = 1e6  # ranges beyond the data that a value may lie, so that nothing overflows


@dataclass(frozen=True, eq=False)
class LawColumns:
    """In turn: the intercepts of location and log scale, the plain effects, and the further terms."""

    encoding: Encoding
    used: Bools  # which columns of the encoding's design have a plain effect
    terms: tuple[Term, ...]  # curves, interactions and effects on the scale

    def check(self, covariates: int) -> None:
        expect(self.used.shape == (len(self.encoding.design.names),))

    @cached_property
    def centre(self) -> Floats:
        """The plain columns of a typical subject."""
        return np.asarray(self.encoding.design.matrix(self.encoding.typical[None, :])[0, self.used])

    @cached_property
    def units(self) -> Floats:
        """Of the plain columns: a coefficient here is the user's times this."""
        design, widths = self.encoding.design, np.array([c.high - c.low for c in self.encoding.covariates])
        return np.where(design.numeric, widths[design.covariate], 1.0)[self.used]

    @property
    def plain(self) -> slice:
        return slice(2, 2 + len(self.units))

    @cached_property
    def spans(self) -> list[slice]:
        """Each further term's columns."""
        ends = np.cumsum([self.plain.stop, *(len(term.roughness) for term in self.terms)]).tolist()
        return list(map(slice, ends, ends[1:]))

    @cached_property
    def channels(self) -> Floats:
        """Shape (columns, 2): whether each acts on the location, and on the log scale."""
        further = (np.tile(term.times[0][:2], (len(term.roughness), 1)) for term in self.terms)
        return np.vstack([np.eye(2), np.tile([1.0, 0.0], (len(self.units), 1)), *further])

    def matrix(self, x: Floats) -> Floats:
        plain = self.encoding.design.matrix(self.encoding.held(x))[:, self.used] - self.centre
        plain = np.clip(plain, -_FARTHEST * self.units, _FARTHEST * self.units) / self.units
        further = (FactorValues(x).product(term.factors).T for term in self.terms)
        return np.hstack([np.ones((len(x), 2)), plain, *further])

    def predictor(self, matrix: Floats, coefficients: Floats) -> Floats:
        return matrix @ (coefficients[:, None] * self.channels)


@dataclass(frozen=True)
class LawInference:
    covariance: Floats
    undetermined: Bools  # the coefficients whose size a weak prior sets
    stepped: bool  # whether each event counted as lying anywhere in its recording step


@storable("law")
@dataclass(frozen=True)
class LawFit(SharingFit):
    link: LifetimeLink  # its first edge is the origin
    columns: LawColumns
    coefficients: Floats
    inference: LawInference | None = None  # draws have none

    open_ended = True

    def check(self, covariates: int) -> None:
        expect(self.link.distribution in DISTRIBUTIONS, self.link.edges.shape == (2,), self.link.spread > 0)
        expect(self.coefficients.shape == (len(self.columns.channels),))
        if found := self.inference:
            expect(found.covariance.shape == found.undetermined.shape * 2 == self.coefficients.shape * 2)

    def read(self, rows: SharedRows, times: Floats, cumulative: bool) -> Floats:
        predictor = self.columns.predictor(rows.part(self.columns, self.columns.matrix), self.coefficients)
        if not cumulative:
            return self.link.hazard(predictor, times)
        total = self.link.cumulative(predictor, np.insert(times, 0, self.link.edges[0], axis=-1))
        return np.maximum(total[:, 1:] - total[:, :1], 0.0)
