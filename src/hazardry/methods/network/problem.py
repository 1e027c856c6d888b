"""What a network is fitted to: its inputs, its functions of time, its rows and its prior."""

from dataclasses import replace

import numpy as np

from ...arrays import Bools, Floats, Ints
from ...data.block import PIECE_ROWS
from ...fitting.atoms import atom_cells
from ...fitting.baseline import TimeShapes, rough_totals
from ...fitting.workspace import Subsample
from ..terms.dictionary import SharedAxes
from ..terms.fit import KEPT, TermsFit
from ..terms.kinds import TermKind
from ..terms.terms import Factor
from .fit import NetworkFit, Networks, inputs_of
from .kernels import Reals, Rows, Shape, gradient, layers

_MOST_INPUTS = 48  # the cost of a Newton step grows with their square
_TIME_SCALE = 0.8  # of the plainest change with time, beside a constant effect. The k-th has a k-th of it.
_LEVEL_ROWS = 2000  # that give the first levels
_HEADROOM = 2.0  # over the spline's ceiling, which may be too low just where a network is needed
_OPENING_GAIN = 0.5  # so that the first units start near the bend of their ramps
_BIAS_PRECISION = 0.5
_BY_ROW = "inputs", "start", "lower", "stop", "event", "weight"


class Problem:
    """The `spline`, of the same data, gives the cells, their first levels, and the covariates' rank."""

    def __init__(self, sample: Subsample, spline: TermsFit, width: int, shapes: int) -> None:
        edges, block, facts = spline.edges, sample.block, sample.facts
        factors, times = _input_factors(sample, spline), _time_functions(sample, edges, shapes)
        some = block.x[:: max(len(block) // _LEVEL_ROWS, 1)]
        levels = np.exp(np.log(spline.rates(some) + 1e-300).mean(axis=0))
        networks = Networks(factors, width, len(times), np.empty((0, 0)))
        self._template = NetworkFit(edges, levels, _HEADROOM * spline.ceiling, times, networks, np.empty(0))
        self.shape, self._unit = networks.shape, facts.crude_rate
        self.groups = _groups(self.shape)
        self.take(sample)

    def take(self, sample: Subsample) -> None:
        """Go on with other rows."""
        block, fit, unit = sample.block, self._template, self._unit
        self.sample, self.order = sample, np.random.default_rng(0).permutation(len(block))
        self.rows = Rows(
            inputs_of(fit.networks.factors, block.x[self.order]).astype(np.float32),
            unit * block.start[self.order],
            unit * block.survived_to[self.order],
            unit * block.stop[self.order],
            block.event[self.order],
            block.weight[self.order] / sample.drawn.design_effect,
            unit * fit.edges,
            fit.times.astype(np.float32),
            np.log(fit.levels / unit).astype(np.float32),
        )

    def part(self, kept: Bools) -> Rows:
        """Some of the sample's rows."""
        own = kept[self.order]
        return self.rows._replace(**{name: getattr(self.rows, name)[own] for name in _BY_ROW})

    def reweighted(self, factors: Floats) -> Rows:
        return self.rows._replace(weight=self.rows.weight * factors[self.order])

    def opening(self, rng: np.random.Generator) -> Reals:
        """Random weights, with outputs of zero."""
        weights = np.zeros(self.shape.size, np.float32)
        first, second, _ = layers(weights, self.shape)
        first[:] = _OPENING_GAIN * rng.standard_normal(first.shape)
        first[1:] /= np.sqrt(max(self.shape.inputs - 1, 1))
        second[:] = rng.standard_normal(second.shape) / np.sqrt(self.shape.width)
        return weights

    def precisions(self, inputs: float, middle: float, outputs: float) -> tuple[Floats, Bools]:
        """A normal prior for each of the `groups`, and whether the data should adapt it."""
        sizes = [1, self.shape.inputs - 1, 1, self.shape.outputs]
        adapted = np.repeat([False, True, False, True], sizes)
        return np.repeat([_BIAS_PRECISION, inputs, middle, outputs], sizes), adapted

    def score(self, weights: Reals, rows: Rows) -> Floats:
        """The gradient of the log-likelihood."""
        slope, part = np.zeros(len(weights)), np.empty_like(weights)
        for first in range(0, len(rows.stop), PIECE_ROWS // 8):
            gradient(weights, self.shape, rows, first, first + PIECE_ROWS // 8, part)
            slope += part
        return slope

    def fit(self, weights: Reals, mix: Floats | None = None) -> NetworkFit:
        """Of networks with these lines of weights, and by default in equal parts."""
        networks = replace(self._template.networks, weights=np.array(weights, dtype=np.float64))
        mix = np.full(len(weights), 1 / len(weights)) if mix is None else mix
        return replace(self._template, networks=networks, mix=mix)


def _groups(shape: Shape) -> Ints:
    """Which prior each weight has: that of the biases, of an input, of the middle layer or of an output."""
    first = np.repeat(np.arange(shape.inputs), shape.width)
    second = np.full((shape.width, shape.width), shape.inputs)
    third = np.tile(shape.inputs + 1 + np.arange(shape.outputs), (shape.width, 1))
    second[0] = third[0] = 0
    return np.concatenate([first, second.ravel(), third.ravel()])


def _input_factors(sample: Subsample, spline: TermsFit) -> tuple[Factor, ...]:
    """Each covariate's plainest functions. Of too many, only those of the covariates that the spline kept."""
    axes, order = sample.part(SharedAxes), sample.order

    def of(columns: Ints) -> list[Factor]:
        factors = []
        for column in columns.tolist():
            plain = axes.axis(column).plain  # where a number has two lines, the first has the shorter tails
            factors += [
                f for k, (kind, f) in enumerate(plain) if f.width and (not k or kind is not TermKind.LINEAR)
            ]
        return factors

    factors = of(order[: _MOST_INPUTS + 1])
    if len(order) > _MOST_INPUTS or sum(factor.width for factor in factors) > _MOST_INPUTS:
        relevance = spline.relevance(len(order))[order].round(6)
        factors = of(
            order[np.argsort(-relevance, kind="stable")[: min((relevance > KEPT).sum(), _MOST_INPUTS)]]
        )
    fitting = np.cumsum([factor.width for factor in factors]) <= _MOST_INPUTS
    return tuple(factors[: fitting.sum()])


def _time_functions(sample: Subsample, edges: Floats, shapes: int) -> Floats:
    """A constant, smooth shapes that shrink as they get rougher, and one that marks the spikes."""
    atoms = atom_cells(edges, sample.facts.atoms)
    smooth = TimeShapes.of(edges, rough_totals(edges, sample.block, sample.facts).events, atoms).smooth.T[
        :shapes
    ]
    spikes = [np.isin(np.arange(len(edges) - 1), atoms)] * bool(len(atoms))
    return np.vstack(
        [np.ones(len(edges) - 1), _TIME_SCALE * smooth / (1 + np.arange(len(smooth)))[:, None], *spikes]
    )
