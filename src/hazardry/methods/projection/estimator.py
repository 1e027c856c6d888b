"""Penalised projection: the least-squares estimator of Comte, Gaïffas and Guilloux (2008)."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import reduce
from math import prod
from numbers import Integral, Real
from operator import add
from typing import Any

import numpy as np
import pandas as pd

from ... import limits
from ...data.sample import FOLDS
from ...data.source import Source
from ...errors import InputError, check_choice, listing
from ...fitting.estimator import Estimator
from ...model.fit import Fit
from ...storage import storable
from .axes import BasisAxis, axes_of
from .bases import BASES
from .fit import Dimensions, ProjectionFit, Selection, first_minimum
from .scores import score_products
from .selection import DEFAULT_K0, collection, select
from .sums import TensorPlan, TensorSums

_FOLD_RIVALS = 4
_DRAW_RIVALS = 12
_RIVAL_FUNCTIONS = 1200  # in all the rivals together

_log = logging.getLogger(__name__)


@storable("ProjectionHazard")
class ProjectionHazard(Estimator[ProjectionFit]):
    """The hazard as a tensor product of bases in time and up to three covariates, sized by the data.

    Parameters
    ----------
    basis : "polynomial" (piecewise), "histogram", "trigonometric", "wavelet", "spline" or "laguerre".
    penalty : "trace" for k0 tr(G^-1 V) / n, or "sup" for the authors' k0 sup(hazard) dimension / n.
    k0 : the penalty's constant. By default 3.5 for "trace" and 2 for "sup".
    dimensions : fixes the model: one number for time, then one for each covariate.
    missing : "indicator", "drop" or "error", for rows that lack a covariate.
    draws : how many replicates to keep for intervals.
    columns : positions, among the covariates in use, of those to fit on. By default, all.

    Attributes
    ----------
    dimensions_ : the dimension of each axis in the chosen model, time first.
    selection_ : a pandas frame with a row for each model compared.
    """

    description = "a least-squares projection on a tensor basis, with its dimensions chosen by a penalty"

    def __init__(
        self,
        basis: str = "polynomial",
        penalty: str = "trace",
        k0: float | None = None,
        dimensions: Sequence[int] | None = None,
        missing: str = "indicator",
        draws: int = 0,
        columns: Sequence[int] | None = None,
    ) -> None:
        self.basis = basis
        self.penalty = penalty
        self.k0 = k0
        self.dimensions = dimensions
        self.missing = missing
        self.draws = draws
        self.columns = columns

    @property
    def dimensions_(self) -> Dimensions:
        return self._state.dimensions

    @property
    def selection_(self) -> Any:
        """Columns: `dimensions` (a tuple, time first), `size`, `contrast`, `penalty`, `criterion`, `chosen`.

        Models too ill-conditioned to be compared are left out.
        """
        table = _selection(self._state)
        return pd.DataFrame(
            {
                "dimensions": table.models,
                "size": table.dimensions.prod(axis=1),
                "contrast": table.contrast,
                "penalty": table.penalty,
                "criterion": table.criterion,
                "chosen": [model == self.dimensions_ for model in table.models],
            }
        )

    def _estimate(self, source: Source) -> ProjectionFit:
        self._check_settings()
        axes, scales = axes_of(source, self._columns(source), self.basis)
        facts = source.facts
        models = collection(axes, facts.events) if self.dimensions is None else [self._fixed(axes, source)]
        _log.info("Summing exposure and events for the projection")
        sums = TensorSums.of(source, TensorPlan.serving(models, axes, scales, facts))
        k0 = DEFAULT_K0[self.penalty] if self.k0 is None else self.k0
        selection = select(source, sums, models, self.penalty, k0)
        fit = replace(sums.fit(selection.best), selection=selection)
        source.memo["projection", id(fit)] = fit, sums  # saves the draws a pass; holding the fit keeps its id
        return fit

    def _fold_fits(self, source: Source, fit: ProjectionFit, rows: int) -> Iterator[Fit]:
        """Each fold chooses among the few best models, from the other folds' sums."""
        rivals, sample = _rivals(fit, _FOLD_RIVALS), source.sample(rows)
        layout = self._layout(source, fit, rivals)
        blocks = [sample.standalone.take(sample.fold == fold) for fold in range(FOLDS)]
        parts = [TensorSums.of(source.holding(block), layout) for block in blocks]
        for fold in range(FOLDS):
            sums = reduce(add, parts[:fold] + parts[fold + 1 :])
            fits = [sums.fit(model) for model in rivals.models]
            gains = np.array([f.coefficients.ravel() @ sums.event_sums(f.dimensions) for f in fits])
            # As a total over subjects, a penalty does not depend on how many they are.
            yield fits[first_minimum(rivals.penalty * rivals.subjects - gains / fit.span)]

    def _draw(self, source: Source, fit: ProjectionFit, count: int) -> Sequence[Fit]:
        """Perturb the scores of the best models together, and choose among them again in each draw."""
        rivals, kept = _rivals(fit, _DRAW_RIVALS), source.memo.get(("projection", id(fit)))
        sums: TensorSums = kept[1] if kept else TensorSums.of(source, self._layout(source, fit, rivals))
        models = rivals.models
        if source.facts.dependent:
            (variance,) = score_products(source, sums.layout, fit, [models])
        else:
            variance = np.block([[sums.event_products(left, right) for right in models] for left in models])
        values, vectors = np.linalg.eigh(variance)
        # The symmetric root does not depend on the signs that the eigenvectors happen to have.
        root = (vectors * np.sqrt(np.where(values > 1e-12 * values[-1], values, 0.0))) @ vectors.T
        noise = np.random.default_rng(1).standard_normal((count, len(root))) @ root
        parts = np.split(noise, np.cumsum(rivals.dimensions.prod(axis=1))[:-1], axis=1)
        events = [sums.event_sums(model) + part for model, part in zip(models, parts, strict=True)]
        solutions = list(map(sums.solve, models, events))
        gains = np.column_stack([(a * u).sum(axis=1) for a, u in zip(solutions, events, strict=True)])
        chosen = map(first_minimum, rivals.penalty * rivals.subjects - gains / fit.span)
        return [sums.layout.fit(models[k], solutions[k][draw].copy()) for draw, k in enumerate(chosen)]

    def _describe(self) -> list[str]:
        fit, names = self._state, self._model.encoding.names
        axes = ["time", *(f"'{names[column]}'" for column in fit.columns)]
        sizes = ", ".join(f"{size} in {axis}" for size, axis in zip(fit.dimensions, axes, strict=True))
        lines = [f"The {self.basis} basis has dimension {sizes}."]
        if self.dimensions is not None:
            return [*lines, "These dimensions were given, not chosen."]
        lines.append(f"The {self.penalty} penalty chose it; models compared: {len(_selection(fit).models)}.")
        if flat := [axis for size, axis in zip(fit.dimensions[1:], axes[1:], strict=True) if size == 1]:
            lines.append(f"It found no effect of {listing(flat)} on the hazard.")
        return lines

    def _layout(self, source: Source, fit: ProjectionFit, rivals: Selection) -> TensorPlan:
        return TensorPlan.serving(rivals.models, *axes_of(source, fit.columns, self.basis), source.facts)

    def _check_settings(self) -> None:
        check_choice("basis", self.basis, BASES)
        check_choice("penalty", self.penalty, DEFAULT_K0)
        if self.k0 is not None and not (isinstance(self.k0, Real) and 0 <= float(self.k0) < np.inf):
            raise InputError(f"k0 must be a finite number of 0 or more, or None, not {self.k0!r}.")

    def _columns(self, source: Source) -> tuple[int, ...]:
        known = range(len(source.encoding.covariates))
        columns = tuple(known) if self.columns is None else _whole_numbers(self.columns)
        if columns is None or len(set(columns).intersection(known)) < len(columns):
            raise InputError(
                f"columns must be distinct positions among the {len(known)} covariates in use "
                f"({listing(source.encoding.names)}), not {self.columns!r}."
            )
        return columns

    def _fixed(self, axes: Sequence[BasisAxis], source: Source) -> Dimensions:
        model, encoding = _whole_numbers(self.dimensions) or (), source.encoding
        if self.columns is None and len(model) == 1 + len(encoding.columns):  # some may be ignored
            model = (model[0], *(model[1 + covariate.column] for covariate in encoding.covariates))
        if len(model) != len(axes) or min(model) < 1:
            raise InputError(
                f"dimensions must have a whole number of at least 1 for each of the {len(axes)} axes "
                f"({listing(axis.name for axis in axes)}), not {self.dimensions!r}."
            )
        for axis, size in zip(axes, model, strict=True):
            if size > axis.most:
                raise InputError(
                    f"dimensions asks for {size:,} in {axis.name}. "
                    f"Choose at most {axis.most}: {axis.why_most}."
                )
        if prod(model) > limits.PROJECTION_DIMENSION:
            raise InputError(
                f"dimensions={model} has {prod(model):,} functions in all, past the limit of "
                f"{limits.PROJECTION_DIMENSION:,}. Choose smaller dimensions."
            )
        return model


def _whole_numbers(setting: Any) -> tuple[int, ...] | None:
    items = list(setting) if np.iterable(setting) else [setting]
    return tuple(map(int, items)) if all(isinstance(item, Integral) for item in items) else None


def _selection(fit: ProjectionFit) -> Selection:
    assert fit.selection is not None
    return fit.selection


def _rivals(fit: ProjectionFit, count: int) -> Selection:
    """The chosen model and the next best."""
    table = _selection(fit)
    chosen = first_minimum(table.criterion)
    order = np.argsort(table.criterion, kind="stable")[:count]
    affordable = np.cumsum(table.dimensions[order].prod(axis=1)) <= _RIVAL_FUNCTIONS
    return table.take(np.union1d(order[affordable], [chosen]))
