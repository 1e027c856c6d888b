"""The axes of a tensor model: how time and each covariate map to the unit interval, and their spaces."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from ... import limits
from ...arrays import Floats
from ...data.encoding import RARE_EVENTS, Covariate
from ...data.facts import Facts
from ...data.source import Source
from ...errors import InputError, listing
from .bases import BASES, Basis, Histogram, Laguerre, OnePiece, Polynomial, Trigonometric
from .piecewise import Piecewise

# By the number of covariates, the largest dimension that selection tries in time and in a covariate.
_LARGEST = ((128, 0), (48, 24), (24, 12), (12, 6))
_WAVELET_DETAIL = ((128, 0), (64, 64), (32, 16), (16, 4))
_FEWEST_TRIED, _PER_ROOT_EVENT = 8, 0.41  # few events cannot pay for more, and the sums would only cost time
_MISSING_CELL = (1.0, 1.125)  # on a number's axis, missing values have this cell to themselves
_UNALIASED_STEPS = 8  # cells this many recording steps wide hardly notice one more or less


@dataclass(frozen=True)
class Scale:
    """Takes one column of `x` to its axis. Values beyond those seen are held at the edge."""

    column: int
    low: float
    high: float
    missing: float  # the place of a missing value
    cosine: bool = False

    def __call__(self, x: Floats) -> Floats:
        # Cells are closed on the right, so running backwards closes them on the left in the covariate.
        place = np.clip((self.high - x[:, self.column]) / (self.high - self.low), 0.0, 1.0)
        place[np.isnan(place)] = self.missing
        return np.where(place > 1, place, np.sin(np.pi / 2 * place) ** 2) if self.cosine else place


@dataclass(frozen=True)
class BasisAxis:
    """The spaces on offer for time or a covariate."""

    name: str
    basis: Basis
    ladder: tuple[int, ...]  # the dimensions that selection tries
    most: int  # the largest that can be asked for
    why_most: str
    _spaces: dict[int, Piecewise] = field(default_factory=dict)

    def space(self, dimension: int) -> Piecewise:
        if dimension not in self._spaces:
            self._spaces[dimension] = self.basis.space(dimension)
        return self._spaces[dimension]


@dataclass(frozen=True)
class _Levels(Histogram):
    """A function for each of the largest levels. Any other level takes their average."""

    sizes: tuple[float, ...] = ()

    def _functions(self, dimension: int) -> Piecewise:
        sizes = np.array(self.sizes)
        own = np.argsort(-sizes, kind="stable")[:dimension]
        values = np.tile(sizes[own] / sizes[own].sum(), (len(sizes), 1))
        values[own] = np.eye(dimension)
        return Piecewise(np.linspace(0, 1, len(sizes) + 1), values[::-1, None, :])


@dataclass(frozen=True)
class _WithMissing(Histogram):
    """Past dimension 1, the last function marks a missing value and the others come from `present`."""

    present: Basis = field(default_factory=Histogram)

    def _functions(self, dimension: int) -> Piecewise:
        space = self.present.space(max(dimension - 1, 1))
        coefficients = np.pad(space.coefficients, ((0, 1), (0, 0), (0, dimension - len(space))))
        coefficients[-1, 0, -1] = 1.0
        return Piecewise(np.append(space.edges, _MISSING_CELL[1]), coefficients)


def axes_of(source: Source, columns: Sequence[int], basis: str) -> tuple[list[BasisAxis], tuple[Scale, ...]]:
    """The axis of time and of each of these columns, and the columns' scales."""
    covariates = [source.encoding.covariates[j] for j in columns]
    _check_covariates(covariates)
    facts, kind = source.facts, BASES[basis]
    (in_time, in_covariate), detail = _LARGEST[len(columns)], _WAVELET_DETAIL[len(columns)]
    in_covariate = min(
        in_covariate, max(_FEWEST_TRIED, int(_PER_ROOT_EVENT * facts.events ** (1 / (len(columns) + 1))))
    )
    centre = (facts.mean_event_time - facts.origin) / (facts.end - facts.origin)
    axes, scales = [_time_axis(facts, kind(centre, detail[0]), in_time)], []
    for column, covariate in zip(columns, covariates, strict=True):
        if covariate.levels is None:
            axis, scale = _number_axis(covariate, column, facts, kind, in_covariate, detail[1])
        else:
            axis, scale = _category_axis(covariate, column)
        axes.append(axis)
        scales.append(scale)
    return axes, tuple(scales)


def _check_covariates(covariates: list[Covariate]) -> None:
    if len(covariates) > limits.PROJECTION_COVARIATES:
        raise InputError(
            f"ProjectionHazard takes at most {limits.PROJECTION_COVARIATES} covariates, but there are "
            f"{len(covariates):,} ({listing(c.name for c in covariates)}). Choose fewer, or use Hazard, "
            "which takes any number."
        )
    for covariate in covariates:
        if len(levels := covariate.levels or ()) > limits.PROJECTION_LEVELS:
            raise InputError(
                f"Covariate '{covariate.name}' has {len(levels):,} levels ({listing(levels, 3)}), and "
                f"ProjectionHazard takes at most {limits.PROJECTION_LEVELS}. Group its levels, or use Hazard."
            )


def _time_axis(facts: Facts, basis: Basis, largest: int) -> BasisAxis:
    recording, span = facts.recording, facts.end - facts.origin
    most, why = _limit(basis)
    if not recording.grouped:
        return BasisAxis("time", basis, tuple(d for d in basis.ladder if d <= largest), most, why)
    step, recorded = recording.step, int(np.ceil(span / recording.step - 1e-6))
    if recording.visits is not None:
        visits = recording.visits[recording.visits > facts.origin]
        gaps = np.diff(visits, prepend=facts.origin)
        step, recorded = gaps[visits - gaps < facts.supported_end].max(initial=step), len(visits)
    steps = span / step * (1 + 1e-9)
    if isinstance(basis, Histogram):
        # Cells that hold unequal numbers of recorded times would show a pattern that is not there.
        even = [d for d in range(1, largest + 1) if d <= steps and (steps / d) % 1 < 1e-6]
        ladder = [*even, *(d for d in basis.ladder if d * _UNALIASED_STEPS <= steps)]
    else:
        ladder = [d for d in basis.ladder if basis.resolution(d) * steps >= 1]
    if recorded < most:
        most, why = max(recorded, 1), "it cannot be finer than times were recorded"
    return BasisAxis("time", basis, tuple(sorted({1, *(d for d in ladder if d <= largest)})), most, why)


def _number_axis(
    covariate: Covariate, column: int, facts: Facts, kind: type[Basis], largest: int, detail: int
) -> tuple[BasisAxis, Scale]:
    varies = covariate.high > covariate.low
    low, high = covariate.low, covariate.high if varies else covariate.low + abs(covariate.low) + 1
    centre = (high - covariate.typical) / (high - low)
    cosine = kind is Trigonometric
    basis = (OnePiece if cosine else Polynomial if kind is Laguerre else kind)(centre, detail)
    ladder = tuple(d for d in basis.ladder if d <= (largest if varies else 1))
    most, why = _limit(basis)
    # A few missing values cannot carry a whole surface of their own, so the mean stands in for them.
    expected_events = covariate.missing * min(facts.events / facts.subjects, 1.0)
    if expected_events < max(RARE_EVENTS, np.sqrt(facts.events) / 2):
        return BasisAxis(covariate.name, basis, ladder, most, why), Scale(column, low, high, centre, cosine)
    axis = BasisAxis(covariate.name, _WithMissing(present=basis), (1, *(d + 1 for d in ladder)), most, why)
    return axis, Scale(column, low, high, sum(_MISSING_CELL) / 2, cosine)


def _category_axis(covariate: Covariate, column: int) -> tuple[BasisAxis, Scale]:
    rows, events = covariate.level_rows, covariate.level_events
    assert rows is not None and events is not None
    # A level that is common but has few events says as much as one that has many.
    sizes = np.maximum(events, rows * events.sum() / rows.sum()).round(6)
    ladder = {1, *(int(np.sum(sizes >= least)) or 1 for least in (RARE_EVENTS, np.sqrt(events.sum())))}
    most, why = int(np.count_nonzero(sizes)), "that is how many levels it has"
    axis = BasisAxis(covariate.name, _Levels(sizes=tuple(sizes)), tuple(sorted(ladder)), most, why)
    count, missing = len(sizes), len(sizes) - 1 if covariate.missing else covariate.typical
    return axis, Scale(column, -0.5, count - 0.5, (count - 0.5 - missing) / count)


def _limit(basis: Basis) -> tuple[int, str]:
    if isinstance(basis, Laguerre):
        return limits.PROJECTION_LAGUERRE_DIMENSION, "that is the limit for this basis"
    if isinstance(basis, OnePiece):
        return limits.PROJECTION_COSINE_DIMENSION, "that is the limit for this basis"
    return limits.PROJECTION_AXIS_DIMENSION, "that is the limit for one axis"
