"""The collection of tensor models, their contrasts and their penalties."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import product
from math import prod

import numpy as np

from ...arrays import Floats
from ...data.facts import Facts
from ...data.source import Source
from .axes import BasisAxis
from .contrast import minimiser, nested_models
from .fit import Dimensions, ProjectionFit, Selection
from .moments import contract, unpack
from .scores import score_products
from .sums import TensorSums

DEFAULT_K0 = {"trace": 3.5, "sup": 2.0}  # docs/projection.md has how they were calibrated
# The theory asks for at most about the root of the sample size. These allow a little more, as far as there
# are a few events for each function and the solves stay quick.
_MOST_FUNCTIONS, _EVENTS_PER_FUNCTION, _FREE_FUNCTIONS, _PER_ROOT_EVENT = 400, 4, 20, 1.25
_PILOT_K0 = 10.0  # a cautious pilot, which leaves the differences between subjects in its residuals
_SUP_POINTS = 17  # on each axis, besides two for each function
_LEAST_SPREAD = 20.0  # tolerated however few the subjects
_SPREAD_PER_SUBJECT = 0.5  # the most that mean variance over the box may be, against that over the exposure

Ladder = list[Dimensions]  # models that differ only in time, each the first functions of the next


def collection(axes: Sequence[BasisAxis], events: float) -> list[Dimensions]:
    """The models to compare. More events allow more functions."""
    events *= 1 + 1e-9
    most = min(_FREE_FUNCTIONS + _PER_ROOT_EVENT * np.sqrt(events), _MOST_FUNCTIONS)
    most = max(min(events / _EVENTS_PER_FUNCTION, most), 1)
    return [model for model in product(*(axis.ladder for axis in axes)) if prod(model) <= most]


def select(source: Source, sums: TensorSums, models: list[Dimensions], penalty: str, k0: float) -> Selection:
    """The contrast and penalty of each model that is well enough conditioned."""
    facts = source.facts
    traces = _traces(sums, models, facts) if len(models) > 1 else _single_trace(sums, models[0], facts)
    if penalty == "sup":
        highest = _supremum(sums.fit(_times(traces, DEFAULT_K0["trace"]).best), facts)
        return replace(traces, penalty=k0 * highest * traces.dimensions.prod(axis=1) / facts.subjects)
    return _times(_dependent_traces(source, sums, traces, k0) if facts.dependent else traces, k0)


def _times(traces: Selection, k0: float) -> Selection:
    return replace(traces, penalty=k0 * traces.penalty)


def _traces(sums: TensorSums, models: list[Dimensions], facts: Facts) -> Selection:
    """The table for independent events, with K0 = 1."""
    rows = {}
    # A new subject may fall anywhere in the box, so the variance there must not swamp that among the data.
    tolerated = max(_SPREAD_PER_SUBJECT * facts.subjects, _LEAST_SPREAD) / sums.exposure.sum()
    for run, gram, events, variance in _matrices(sums, _runs(sums.layout.axes[0], models)):
        nested = nested_models(gram, events, variance)
        for model in run:
            k = prod(model) - 1
            if k < len(nested.gain) and (k == 0 or nested.spread[k] <= tolerated * nested.trace[k]):
                rows[model] = nested.gain[k], nested.trace[k]
    return _table(rows, facts)


def _single_trace(sums: TensorSums, model: Dimensions, facts: Facts) -> Selection:
    """A model that was asked for is never set aside."""
    events = sums.event_sums(model)
    trace = _trace(sums.gram(model), sums.event_products(model, model))
    return _table({model: (float(events @ sums.solve(model, events)), trace)}, facts)


def _trace(gram: Floats, variance: Floats) -> float:
    return float(np.trace(minimiser(gram, variance, np.zeros(len(gram)))))


def _dependent_traces(source: Source, sums: TensorSums, traces: Selection, k0: float) -> Selection:
    """The table with V from residual scores.

    Dependence takes information away, so no axis needs more functions than it would get without it.
    """
    traces = traces.take(np.flatnonzero((traces.dimensions <= _times(traces, k0).best).all(axis=1)))
    runs = _runs(sums.layout.axes[0], traces.models)
    pilot = sums.fit(_times(traces, _PILOT_K0).best)
    variances = score_products(source, pilot, [sums.layout.spaces(run[-1]) for run in runs])
    found = {}
    for run, variance in zip(runs, variances, strict=True):
        gram = sums.gram(run[-1])
        for model in run:
            size = prod(model)
            found[model] = _trace(gram[:size, :size], variance[:size, :size])
    return replace(traces, penalty=np.array([found[model] for model in traces.models]) / _scale(source.facts))


def _runs(time: BasisAxis, models: list[Dimensions]) -> list[Ladder]:
    runs: dict[Dimensions, Ladder] = {}
    for model in sorted(models):
        runs.setdefault((*model[1:], time.basis.family(model[0])), []).append(model)
    return [runs[key] for key in sorted(runs)]


def _matrices(sums: TensorSums, runs: list[Ladder]) -> Iterator[tuple[Ladder, Floats, Floats, Floats]]:
    """G, u and V of each run's largest model. Runs on the same covariate spaces share most of the work."""
    layout, shared = sums.layout, None
    for run in runs:
        pairs = [layout.pairs(*axis) for axis in enumerate(run[-1])]
        if run[-1][1:] != shared:
            shared = run[-1][1:]
            products = [axis.values for axis in pairs[1:]]
            exposure, events = contract(sums.exposure, products), contract(sums.events, products)
            linear = contract(sums.events, [layout.values(*axis) for axis in enumerate(shared, 1)])
        gram, variance = (unpack(contract(part, [pairs[0].values]), pairs) for part in (exposure, events))
        yield run, gram, contract(linear, [layout.values(0, run[-1][0])]).ravel(), variance


def _table(rows: dict[Dimensions, tuple[float, float]], facts: Facts) -> Selection:
    models = sorted(rows, key=lambda model: (prod(model), model))
    gain, trace = np.array([rows[model] for model in models]).T / _scale(facts)
    return Selection(np.array(models, dtype=np.int64), -gain, trace, facts.subjects)


def _scale(facts: Facts) -> float:
    """Totals on the unit time range, divided by this, are per subject and in the hazard's unit."""
    return facts.subjects * (facts.end - facts.origin)


def _supremum(pilot: ProjectionFit, facts: Facts) -> float:
    """The pilot's largest hazard, over the covariates' box and the times with a fair number at risk."""
    last = (facts.supported_end - pilot.origin) / pilot.span
    values = [pilot.spaces[0](np.linspace(0, last, 4 * _SUP_POINTS))]
    values += [s(np.linspace(0, s.edges[-1], _SUP_POINTS + 2 * len(s))) for s in pilot.spaces[1:]]
    surface = contract(pilot.coefficients.reshape(pilot.dimensions), [axis.T for axis in values])
    return max(float(surface.max()) / pilot.span, facts.crude_rate)
