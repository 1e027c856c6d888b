"""Penalised projection: the least-squares estimator of Comte, Gaïffas and Guilloux (2008)."""

import logging
from collections.abc import Iterable, Sequence
from dataclasses import replace
from math import prod
from numbers import Integral, Real

import numpy as np
import pandas as pd

from ... import limits
from ...data.source import Source
from ...errors import InputError, check_choice, listing
from ...fitting.estimator import Estimator
from ...fitting.workspace import Workspace
from ...model.records import storable
from .axes import BasisAxis, axes_of
from .bases import BASES
from .fit import Dimensions, ProjectionFit, Selection
from .selection import DEFAULT_K0, collection, select
from .sums import TensorPlan, TensorSums
from .trained import TrainedProjection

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
    needs_exact_times = True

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
    def selection_(self) -> pd.DataFrame:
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

    def _train(self, workspace: Workspace) -> TrainedProjection:
        self._check_settings()
        source, facts = workspace.source, workspace.facts
        axes, scales = axes_of(source, self._columns(source), self.basis)
        models = collection(axes, facts.events) if self.dimensions is None else [self._fixed(axes, source)]
        _log.info("Summing exposure and events for the projection")
        sums = TensorSums.of(source, TensorPlan.serving(models, axes, scales, facts))
        k0 = DEFAULT_K0[self.penalty] if self.k0 is None else self.k0
        selection = select(source, sums, models, self.penalty, k0)
        fit = replace(sums.fit(selection.best), selection=selection)
        return TrainedProjection(self._train, workspace, fit, fit.coefficients.size, sums, selection)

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


def _whole_numbers(setting: object) -> tuple[int, ...] | None:
    items = list(setting) if isinstance(setting, Iterable) else [setting]
    whole = tuple(int(item) for item in items if isinstance(item, Integral))
    return whole if len(whole) == len(items) else None


def _selection(fit: ProjectionFit) -> Selection:
    assert fit.selection is not None
    return fit.selection
