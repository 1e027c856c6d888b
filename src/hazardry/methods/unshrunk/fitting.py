"""From a fit that predicts to the one that tells effects.

It is a regression on every covariate's plain effect, with the curves, changes and interactions that tests
find. Where the predictions still hold more than that, the same terms multiply them instead.
"""

import logging
from dataclasses import dataclass, replace

import numpy as np

from ...arrays import Floats
from ...fitting.draws import Draws
from ...fitting.trained import Trained
from ...fitting.units import freedom_of
from ...fitting.workspace import Workspace
from ...model.fit import Fit
from ...model.unshrunk import OtherForms, Unshrunk
from ..terms.dictionary import SharedAxes
from ..terms.fit import TermsFit
from ..terms.kinds import Role
from ..terms.links import CellLink
from ..terms.passes import Passes
from ..terms.structure import Structure
from ..terms.sums import NewtonSums, Point, Residuals
from ..terms.trained import stage_of
from .candidates import Aspect, Candidates
from .evidence import Evidence, Sums
from .moves import drawn_moves
from .newton import Crowding, OffsetLink, is_settled, maximise, robust_variance
from .remainder import Remainder
from .selection import grown

_ROUNDS = 3  # of tests and refits. The first nearly always finds all.
_ROUGHLY_SETTLED = 0.3  # on large data, where each further pass is dear
_UNKNOWN_SPREAD = 1.5  # of the log hazard ratio of a level that has no coefficient
_CLEAR_GAIN = 3.0  # in log-likelihood, past the optimism of the predictions

_log = logging.getLogger(__name__)


def unshrink(
    trained: Trained[Fit],
    spline: TermsFit,
    draws: Draws,
    drawn: tuple[Fit, ...],
    focus: tuple[int, ...] = (),
) -> Unshrunk | None:
    """`spline` is of the same data, with the log link, and `drawn` are the draws of the `trained` fit.

    `focus` may name a treatment, and then a covariate by which its effect must be free to differ.
    """
    data = trained.workspace
    if not data.encoding.covariates:
        return None
    _log.info("Estimating effects")
    assert isinstance(spline.link, CellLink)
    regression = _Regression(
        data, Candidates(data, spline, trained.fit, focus), OffsetLink(**vars(spline.link))
    )
    evidence, point = regression.search(focus)
    p, partners = evidence.by_covariate(len(data.encoding.covariates))
    precision, inverse = regression.candidates.precision[evidence.held], evidence.inverse
    remainder = Remainder(data, point, precision)
    tilts = regression.candidates.partial or remainder.gain(trained.fit) > trained.parameters + _CLEAR_GAIN
    if tilts:
        point, inverse = regression.tilt(point, precision, trained.fit)
    freedom = freedom_of(data.source)
    moves = np.empty((0, len(precision)))
    if len(draws):
        moves = drawn_moves(data, point, inverse, precision, draws, freedom)
        if tilts:  # a draw of the predictions keeps only what these terms cannot tell
            moves -= remainder.along_terms(drawn, trained.fit)
    link = CellLink(spline.edges, 1.0, False) if tilts else spline.link
    fit, *others = _fits(regression.candidates, link, point, moves, draws)
    changing = {j for term in evidence.chosen if term.changes for j in term.columns}
    forms = None
    if len(draws) and changing and not tilts:  # a tilt's draws are made of those that predict already
        changes = np.zeros((len(draws), len(fit.coefficients)))
        changes[:, : len(precision)] = remainder.along_terms(drawn, fit)
        matches = tuple(replace(fit, coefficients=fit.coefficients + change) for change in changes)
        forms = OtherForms(np.array(sorted(changing)), matches)
    return Unshrunk(fit, tuple(others), bool(tilts), freedom, p, partners, forms)


@dataclass(frozen=True)
class _Regression:
    data: Workspace
    candidates: Candidates
    link: OffsetLink

    @property
    def _on_sample(self) -> Passes:
        return Passes(self.data.sample.source, self.data.sample.part(SharedAxes).pieces)

    def search(self, focus: tuple[int, ...]) -> tuple[Evidence, Point]:
        """The terms are chosen on the sample, and then further on all rows."""
        candidates = self.candidates
        forced = [
            f.terms[0] for f in candidates.families if f.aspect is Aspect.INTERACTION and f.columns == focus
        ]
        chosen, values = dict.fromkeys([*candidates.always, *forced]), candidates.start.copy()
        for data in self._stages():
            for _ in range(_ROUNDS):
                if on_sample := data is self.data.sample:
                    held = candidates.places(*(structure := candidates.among(chosen)).terms)
                    point = Point(self.link, structure, values[held])
                    point = maximise(self._on_sample, point, candidates.precision[held])[0]
                    values[held], crowding = point.coefficients, Crowding.of(point, self.data.sample.block)
                before = Evidence(candidates, self._sums(values, crowding, data), chosen)
                evidence = grown(before, focus)
                step, chosen = evidence.coefficients(corrected=False) - values[evidence.held], evidence.chosen
                if evidence is before if on_sample else is_settled(step, evidence.inverse, _ROUGHLY_SETTLED):
                    break
                values[evidence.held] += step / max(np.abs(step).max(), 1.0)
        return evidence, Point(self.link, candidates.among(chosen), evidence.coefficients(corrected=True))

    def _stages(self) -> list[Workspace]:
        """Each starts so near the next one's maximum that few passes over all rows are needed."""
        data = self.data
        return [data.sample, *filter(None, [stage_of(data)]), *[data] * (not data.is_small)]

    def _sums(self, values: Floats, crowding: Crowding, data: Workspace) -> Sums:
        on_sample = data is self.data.sample
        passes = self._on_sample if on_sample else Passes(data.source)
        is_dear = data is self.data and not on_sample
        growth = data.facts.events / self.data.sample.facts.events
        point, dependent = Point(self.link, self.candidates.structure, values), self.data.facts.dependent
        found = NewtonSums(*passes.total(point, Residuals.sums)).quadratic(point.structure, values)
        return Sums(
            found.linear,
            found.dense,
            robust_variance(passes.source, point) if dependent or not is_dear else None,
            dependent,
            Crowding(crowding.subjects * growth, crowding.overstatement / growth),
            point.structure.ends[Role.BASELINE],
        )

    def tilt(self, point: Point, precision: Floats, base: Fit) -> tuple[Point, Floats]:
        """The same terms as a factor on the predictions."""
        passes = self._on_sample if self.data.is_small else Passes(self.data.source)
        start = Point(replace(self.link, base=base), point.structure, np.zeros(len(precision)))
        return maximise(passes, start, precision)


def _fits(
    candidates: Candidates, link: CellLink, point: Point, moves: Floats, draws: Draws
) -> list[TermsFit]:
    """The fit, and then its draws."""
    structure = Structure((*point.structure.terms, *candidates.unknown))
    unknown = np.concatenate([np.empty(0), *(term.roughness for term in candidates.unknown)])
    doubt = _UNKNOWN_SPREAD * unknown * draws.rng(4).standard_normal((len(moves), len(unknown)))
    values = np.r_[point.coefficients, 0 * unknown] + np.vstack(
        [np.zeros(structure.ends[-1]), np.c_[moves, doubt]]
    )
    ceiling, present = np.full(link.channels, np.inf), np.ones(len(structure.terms))
    return [TermsFit(link, structure, each, ceiling, present) for each in values]
