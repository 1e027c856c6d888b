"""The adjusted hazard ratio of each arm, from the default's unshrunk fit."""

import numpy as np

from ...arrays import Floats
from ...data.block import Block
from ...errors import InputError
from ...methods.aggregate.estimator import Hazard
from ...methods.multistate.estimator import MultiState
from ...model.fit import CellFit
from ...model.intervals import replicates_of
from ...model.process import Process
from ...model.single import Model
from ..effect_limits import for_effects
from ..excerpt import entrants
from ..probes import Probe, log_ratios, periods_together
from .arms import Arms

_DRAWS = 100  # their spread is matched to the covariance, so more would add little
_ROWS = 1024  # that stand for each group


class _Focused(Hazard):
    """Its effects always hold the named treatment, and its product with any named groups."""

    def __init__(self, focus: tuple[str, ...], missing: str = "indicator", draws: int = _DRAWS) -> None:
        super().__init__(missing=missing, draws=draws)
        self.focus = focus

    def _focus(self) -> tuple[str, ...]:
        return self.focus


def fitted(arms: Arms) -> Process:
    estimator = _Focused(tuple(split.name for split in (arms.treatment, arms.by) if split))
    return for_effects((MultiState(estimator) if arms.census else estimator).fit(arms.partitions).model_)


def log_hazard_ratios(arms: Arms, process: Process, times: Floats | None) -> Floats:
    """Each group's mean, with shape (groups, arms, times, hazards, 1 + draws). None is all of follow-up."""
    results = np.full(
        (
            len(arms.groups),
            len(arms.treatment.labels),
            1 if times is None else len(times),
            len(process.intensities),
            1 + _DRAWS,
        ),
        np.nan,
    )
    for g, members in enumerate(arms.groups):
        for h, each in enumerate(process.intensities):
            rows = each.rows(arms.block.take(members))
            if len(rows) and arms.treatment.name in each.model.encoding.names:
                results[g, :, :, h] = _of_model(arms, each.model, rows, times)
    return results


def _of_model(arms: Arms, model: Model, rows: Block, times: Floats | None) -> Floats:
    (x, shares), column = entrants(rows, _ROWS), model.encoding.names.index(arms.treatment.name)
    probes = []
    for arm, name in enumerate(arms.treatment.labels):
        values = np.array([arms.reference, arm], dtype=np.float64)
        periods = periods_together(model, x, column, values)
        if not periods.size:
            raise InputError(
                f"The arms cannot be compared: the arm {name!r} was never followed beside the reference."
            )
        if times is not None:
            assert isinstance(model.fit, CellFit)
            edges = model.fit.edges
            cell = np.clip(np.searchsorted(edges, model.checked_times(times, False)), 1, len(edges) - 1)
            periods = np.tile(np.array([edges[cell - 1], edges[cell]])[:, None], (1, 2, 1))
        probes.append(Probe(column, values, periods, np.empty(0)))
    found = [
        [shares @ each[:, 1] for each in log_ratios(replicate, probes, x)]
        for replicate in (model, *replicates_of(model))
    ]
    found = [[each.mean(keepdims=True) if times is None else each for each in own] for own in found]
    return np.moveaxis(np.array(found), 0, -1)
