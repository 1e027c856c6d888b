"""Splines of one outcome, each fitted without the subjects that it will speak of."""

from dataclasses import dataclass, replace

import numpy as np

from ...arrays import Bools, Floats, Ints
from ...data.block import Block
from ...data.recording import Recording
from ...data.sample import FOLDS
from ...data.source import Source
from ...fitting.workspace import Workspace
from ...methods.terms.completion import for_likelihood
from ...methods.terms.spline import SplineHazard
from ...model.fit import Fit
from ...parallel import thread_map

_FEWER_FOLDS_FROM = 5000  # rows, from which half of them fit nearly as well as four fifths


@dataclass(frozen=True)
class CrossFit:
    fits: list[Fit]
    fold: Ints  # of each of the cohort's rows

    @classmethod
    def of(cls, source: Source, fold: Ints, used: Bools | None = None) -> "CrossFit":
        """`source` holds the cohort's rows in their order, or those that are `used`."""
        folds = FOLDS if len(fold) < _FEWER_FOLDS_FROM else 2
        data, fold = for_likelihood(Workspace(source)), fold % folds
        own = fold if used is None else fold[used]

        def fit(k: int) -> Fit:
            rows = data.rows.take(own != k)
            return SplineHazard()._train(data.holding(rows) if rows.event.any() else data).fit

        return cls(list(thread_map(fit, range(folds))), fold)

    @classmethod
    def of_steps(cls, source: Source, fold: Ints, steps: Ints, event: Bools) -> "CrossFit":
        """For an event that can happen in each of a row's first so many steps, and happens in the last."""
        block, used, end = source.rows(), steps > 0, float(steps.max())
        stop = steps.astype(np.float64)
        rows = Block(
            0 * stop, stop, event, block.weight, block.x, block.opens, stop - 1, block.copies, block.cluster
        )
        facts = replace(
            source.facts,
            origin=0.0,
            end=end,
            supported_end=end,
            mean_event_time=float(stop[event & used].mean()),
            recording=Recording(1.0, 0.0),
            late_entry=False,
            recurrent=False,
            several_events=False,
            intervals=False,
        )
        audit = replace(source.audit, same_day_events=0)
        return cls.of(
            replace(source, facts=facts, audit=audit, examined=end == 1).holding(rows.take(used)), fold, used
        )

    def increments(self, x: Floats, rows: slice, edges: Floats) -> Floats:
        """Of the cumulative hazard between the edges, for these rows with the covariates `x`."""
        result, fold = np.empty((len(x), len(edges) - 1)), self.fold[rows]
        for k in np.unique(fold):
            result[fold == k] = np.diff(self.fits[k].cumulative(x[fold == k], edges), axis=1)
        return np.maximum(result, 0.0)
