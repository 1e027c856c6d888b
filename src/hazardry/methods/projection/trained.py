"""A chosen projection with its sums, from which folds and draws choose again among the best few models."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from operator import add

import numpy as np

from ...fitting.draws import Draws
from ...fitting.trained import Trained
from ...model.fit import Fit
from .fit import ProjectionFit, Selection, first_minimum
from .scores import ResidualScores
from .sums import TensorPlan, TensorSums

# Models further down the table are hardly ever chosen, and each one adds to the sums that are needed.
_FOLD_RIVALS, _DRAW_RIVALS = 4, 12
_RIVAL_FUNCTIONS = 1200  # in all the rivals together


@dataclass(eq=False)
class TrainedProjection(Trained[ProjectionFit]):
    sums: TensorSums
    selection: Selection

    def _rivals(self, count: int) -> Selection:
        """The chosen model and the next best."""
        table = self.selection
        order = np.argsort(table.criterion, kind="stable")[:count]
        affordable = np.cumsum(table.dimensions[order].prod(axis=1)) <= _RIVAL_FUNCTIONS
        return table.take(np.union1d(order[affordable], [first_minimum(table.criterion)]))

    def _fold_fits(self) -> Sequence[Fit]:
        rivals, sample, plan, result = self._rivals(_FOLD_RIVALS), self.workspace.sample, self.sums.layout, []
        plan = TensorPlan.serving(rivals.models, plan.axes, plan.scales, sample.facts)
        parts = [TensorSums.of(sample.source.holding(block), plan) for block in sample.folds]
        for fold in range(len(parts)):
            sums = reduce(add, parts[:fold] + parts[fold + 1 :])
            fits = [sums.fit(model) for model in rivals.models]
            gains = np.array([f.coefficients.ravel() @ sums.event_sums(f.dimensions) for f in fits])
            # As a total over subjects, a penalty does not depend on how many they are.
            result.append(fits[first_minimum(rivals.penalty * rivals.subjects - gains / self.fit.span)])
        return result

    def draws(self, draws: Draws) -> Sequence[Fit]:
        """Perturb the scores of the best models together."""
        rivals, sums, source = self._rivals(_DRAW_RIVALS), self.sums, self.workspace.source
        models = rivals.models
        if source.facts.dependent:
            scores = ResidualScores(self.fit, [sums.layout.spaces(model) for model in models])
            noise = draws.robust_noise(source, scores, draws.rng(1))
        else:
            variance = np.block([[sums.event_products(left, right) for right in models] for left in models])
            noise = draws.normal(variance, draws.rng(1))
        parts = np.split(noise, np.cumsum(rivals.dimensions.prod(axis=1))[:-1], axis=1)
        events = [sums.event_sums(model) + part for model, part in zip(models, parts, strict=True)]
        solutions = list(map(sums.solve, models, events))
        gains = np.column_stack([(a * u).sum(axis=1) for a, u in zip(solutions, events, strict=True)])
        chosen = map(first_minimum, rivals.penalty * rivals.subjects - gains / self.fit.span)
        return [sums.layout.fit(models[k], solutions[k][draw].copy()) for draw, k in enumerate(chosen)]
