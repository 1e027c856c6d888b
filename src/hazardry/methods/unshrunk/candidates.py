"""The terms of the unshrunk fit: those that it always has, and the families that tests may add."""

from collections.abc import Container, Iterator
from dataclasses import dataclass
from enum import Enum, auto
from itertools import combinations

import numpy as np
from scipy.linalg import helmert

from ...arrays import Bools, Floats, Ints
from ...data.encoding import RARE_EVENTS, Covariate
from ...fitting.atoms import atom_cells
from ...fitting.baseline import rough_totals
from ...fitting.workspace import Subsample, Workspace
from ...model.fit import Fit
from ...numerics.shapes import standardised
from ..terms.axes import Axis
from ..terms.dictionary import SharedAxes
from ..terms.fit import TermsFit
from ..terms.kinds import Role, TermKind
from ..terms.structure import Structure
from ..terms.terms import Factor, Term

# A log hazard ratio's prior variance. It moves no effect that the data can tell, and keeps one finite where a
# group has no event.
WEAK_VARIANCE = 9.0
_FLAT_VARIANCE = 1e4
_FOUND = 0.8  # the chance from which a term of the spline is taken over
_FEWEST_COLUMNS, _MOST_COLUMNS, _EVENTS_PER_COLUMN = 12, 300, 2  # of plain effects
_OWN_SUBJECTS = 2.5  # a level with fewer gets no coefficient, which would tell those people's outcomes
_INTERACTING_LEVELS = 9  # the commonest of a category, for interactions and changes with time
_SINGLE_TESTS, _PAIR_TESTS = 400, 350  # columns: a pass over the data grows with the square of their number
_CURVE_SHAPES = (1, 2), (2, 4), (4, 8)  # a parabola, two more bends, and four more
_PROBED_ROWS = 2000


class Aspect(Enum):
    LINE = auto()
    SHAPE = auto()
    CHANGE = auto()
    INTERACTION = auto()


@dataclass(frozen=True, eq=False)
class Family:
    """The terms by which one covariate or pair can act in one way. The first is the usual form."""

    aspect: Aspect
    columns: tuple[int, ...]
    terms: tuple[Term, ...]

    def covers(self, term: Term) -> bool:
        """Whether the term is absent if the covariates do not act in this way."""
        if not set(self.columns) <= set(term.columns):
            return False
        if self.aspect is Aspect.SHAPE:
            return len(term.columns) == 1 and not term.changes and term.kind is not TermKind.LINEAR
        return term.changes or self.aspect is not Aspect.CHANGE


class Candidates:
    """All the terms in one `structure`, with a ridge prior and a start for each coefficient."""

    def __init__(self, data: Workspace, spline: TermsFit, predicted: Fit, focus: tuple[int, ...]) -> None:
        sample, self._covariates = data.sample, data.encoding.covariates
        self._subjects, self._steady = data.facts.subjects, (np.ones(spline.link.channels),)
        self._shared = sample.part(SharedAxes)
        self.room = int(np.clip(data.facts.events / _EVENTS_PER_COLUMN, _FEWEST_COLUMNS, _MOST_COLUMNS))
        ranked = [*focus, *(j for j in _by_strength(sample, predicted).tolist() if j not in focus)]
        plain = dict(self._within_room(ranked))
        #: Whether some covariate has no place here, so that its effect must come from the predictions.
        self.partial = len(plain) < len(ranked)
        ranked = [j for j in plain if plain[j]]
        self.unknown = [self._unknown_levels(j) for j in plain if self._scarce(j).any()]
        self.families = [Family(Aspect.LINE, (j,), (plain[j][0],)) for j in ranked]
        self._focus = focus
        self._add_families(ranked, plain, _courses(sample, spline.edges))

        found = {
            term: (spline.coefficients[span], chance)
            for (term, span), chance in zip(spline.structure.parts(), spline.present, strict=True)
            if term.traits.role is Role.BASELINE
            or (chance > _FOUND and not term.traits.lasting and set(term.columns) <= set(ranked))
        }
        #: The spline's posterior odds against each effect that was taken over from it.
        self.doubts = {term: (1 - chance) / chance for term, (_, chance) in found.items() if term.factors}
        self.always = [*found, *(term for j in ranked for term in plain[j])]
        terms = dict.fromkeys([*self.always, *(term for family in self.families for term in family.terms)])
        self.structure = Structure(tuple(terms))
        self._places = {term: np.arange(span.start, span.stop) for term, span in self.structure.parts()}
        self.start, variances = np.zeros(size := self.structure.ends[-1]), np.full(size, WEAK_VARIANCE)
        for term, (values, _) in found.items():
            self.start[self._places[term]] = values
            variances[self._places[term]] = _own_variances(term, values)
        self.precision: Floats = 1 / variances

    def places(self, *terms: Term) -> Ints:
        """Where their coefficients lie."""
        return np.concatenate([np.empty(0, np.int64), *(self._places[term] for term in terms)])

    def among(self, chosen: Container[Term]) -> Structure:
        return Structure(tuple(term for term in self.structure.terms if term in chosen))

    def is_discrete(self, column: int) -> bool:
        axis = self._shared.axis(column)
        return not axis.ordered or len(axis.knots) <= 2

    def _within_room(self, ranked: list[int]) -> Iterator[tuple[int, list[Term]]]:
        room = self.room
        for j in ranked:
            if (
                room > 0
                and (width := len(self._covariates[j].levels or ()) - self._scarce(j).sum() - 1) <= room
            ):
                room -= max(width, 1)
                yield j, self._plain(j)

    def _scarce(self, column: int) -> Bools:
        """The levels of a category that one or two subjects hold."""
        rows = self._covariates[column].level_rows
        if rows is None:
            return np.zeros(0, bool)
        return np.asarray((rows > 0) & (rows * self._subjects < _OWN_SUBJECTS * rows.sum()))

    def _unknown_levels(self, column: int) -> Term:
        """A term that is never fitted, and whose roughness is 0 where a level has a coefficient elsewhere."""
        scarce = self._scarce(column)
        factor = Factor(column, self._shared.axis(column).knots, np.zeros((len(scarce), 0)))
        return Term(TermKind.MANY_LEVELS, (factor,), self._steady, scarce.astype(np.float64))

    def _plain(self, column: int) -> list[Term]:
        """First the covariate as Cox's model takes it; then its log if it is skewed, and any groups apart."""
        axis, rows = self._shared.axis(column), self._covariates[column].level_rows
        if rows is not None:
            levels = _contrasts(axis, (rows > 0) & ~self._scarce(column))
            return [self._term(TermKind.LINEAR, levels)] if levels.width else []
        lines = [factor for kind, factor in axis.plain if kind is TermKind.LINEAR]
        groups = [factor for kind, factor in axis.plain if kind is not TermKind.LINEAR]
        if any(kind is TermKind.APART for kind, _ in axis.plain):  # a line through a far group is only a flag
            lines = lines[:1]
        factors = [*lines[::-1], *groups]
        return [self._term(TermKind.CURVE if k else TermKind.LINEAR, each) for k, each in enumerate(factors)]

    def _add_families(
        self, ranked: list[int], plain: dict[int, list[Term]], courses: list[tuple[Floats, ...]]
    ) -> None:
        lines, room = {j: line for j in ranked if (line := self._line(j)).width}, _SINGLE_TESTS
        for j, line in lines.items():
            axis = self._shared.axis(j)
            curves = [
                axis.part(*ends) for ends in _CURVE_SHAPES if axis.ordered and ends[0] < len(axis.roughness)
            ]
            shapes = (*plain[j][1:], *(self._term(TermKind.CURVE, each) for each in curves))
            changes = tuple(self._term(TermKind.TREND, line, times=each) for each in courses)
            if (room := room - sum(len(term.roughness) for term in (*shapes, *changes))) < 0:
                break
            self.families += [Family(Aspect.SHAPE, (j,), shapes), Family(Aspect.CHANGE, (j,), changes)]
        room = _PAIR_TESTS
        for j, k in combinations(lines, 2):  # the strongest covariate with all the others comes first
            if (room := room - lines[j].width * lines[k].width) < 0:
                break
            self.families.append(
                Family(Aspect.INTERACTION, (j, k), (self._term(TermKind.PRODUCT, lines[j], lines[k]),))
            )
        self.families = [family for family in self.families if family.terms]

    def _line(self, column: int) -> Factor:
        """The covariate's plainest functions, for its products with time and with others."""
        axis, covariate = self._shared.axis(column), self._covariates[column]
        if axis.ordered:
            return axis.part(0, 1)
        return _contrasts(axis, axis.mass > 0 if column in self._focus else _well_filled(covariate))

    def _term(self, kind: TermKind, *factors: Factor, times: tuple[Floats, ...] = ()) -> Term:
        times = times or self._steady
        return Term(kind, factors, times, np.ones(len(times) * np.prod([each.width for each in factors])))


def _own_variances(term: Term, values: Floats) -> Floats:
    """For a term of the spline. Only rough shapes are held back: a shrunk baseline would bias all effects."""
    if term.kind is TermKind.INTERCEPT:
        return np.full(len(values), _FLAT_VARIANCE)
    if (len(values) == 1 or term.kind is TermKind.ATOM) and (term.factors or term.traits.lasting):
        return np.maximum(WEAK_VARIANCE, WEAK_VARIANCE * values**2)
    return np.maximum(
        term.opening_variances() * bool(term.factors or term.traits.lasting), 4 * values**2 + 1e-8
    )


def _well_filled(covariate: Covariate) -> Bools:
    assert covariate.level_events is not None
    events = covariate.level_events
    return np.asarray(events >= max(RARE_EVENTS, np.sort(events)[-_INTERACTING_LEVELS:][0]))


def _contrasts(axis: Axis, among: Bools) -> Factor:
    """Contrasts of these levels that a ridge treats alike. Other levels get their mean."""
    levels = np.argsort(-(axis.mass * among).round(9), kind="stable")[: among.sum()]
    table = np.zeros((len(among), max(len(levels) - 1, 0)))
    if len(levels) > 1:
        table[levels] = helmert(len(levels)).T
        table[levels] -= np.average(table[levels], axis=0, weights=axis.mass[levels] + 1e-12)
    return Factor(axis.column, axis.knots, table)


def _courses(sample: Subsample, edges: Floats) -> list[tuple[Floats, ...]]:
    """The ways in which an effect may change: a trend, a bend, two more shapes, and apart at spikes.

    The trend is in one less the survival curve, as in the usual test of proportional hazards.
    """
    facts, totals = sample.facts, rough_totals(edges, sample.block, sample.facts)
    mass = (totals.events + 1e-9) / (totals.events + 1e-9).sum()
    steps = totals.life_table() * np.diff(edges) * np.minimum(2 * totals.events, 1)
    passed = (
        np.cumsum(mass) - mass / 2
        if facts.recurrent or facts.late_entry
        else -np.expm1(-np.cumsum(steps)) + np.exp(steps - np.cumsum(steps)) * np.expm1(-steps) / 2
    )
    trend, spikes = standardised(passed[:, None], mass)[:, 0], np.zeros(len(mass))
    spikes[atom_cells(edges, facts.atoms)] = 1.0
    kept, courses = [np.ones(len(mass))], []
    for group in ([trend], [trend**2], [trend**3, np.log(edges[1:] + edges[:-1] - 2 * edges[0])], [spikes]):
        own = []
        for values in group:  # each is made to add something of its own, so that the ridge is even
            rest = values - sum(each * (mass @ (each * values)) for each in kept)
            if mass @ rest**2 > 1e-4 * (mass @ values**2):
                own.append(rest / np.sqrt(mass @ rest**2))
                kept.append(own[-1])
        courses += [tuple(own)] * bool(own)
    return courses


def _by_strength(sample: Subsample, predicted: Fit) -> Ints:
    """The covariates by how closely the predictions follow them, in a line or a parabola.

    A flag counts for more, since it is often a treatment, whose effect is wanted however weak.
    """
    x, design = sample.block.x[:: -(-len(sample.block) // _PROBED_ROWS)], sample.encoding.design
    times, mass = np.array([sample.facts.mean_event_time]), np.full(len(x), 1 / len(x))
    total = predicted.cumulative(x, np.clip(times, sample.facts.origin, sample.facts.end))
    risk = standardised(np.log(total + 1e-3 * total.mean() + 1e-300), mass)[:, 0]
    line = standardised(design.matrix(x), mass)
    closeness = np.maximum(np.abs(risk @ line), np.abs(risk @ standardised(line**2, mass))) / len(x)
    strength = np.zeros(x.shape[1])
    np.maximum.at(strength, design.covariate, closeness)
    flags = np.array([len(np.unique(column)) <= 3 for column in x.T], dtype=bool)
    strength += flags * (flags.sum() <= _FEWEST_COLUMNS)
    return sample.order[np.argsort(-strength[sample.order].round(6), kind="stable")]
