"""What a fit's log hazard holds beyond some terms."""

from collections.abc import Sequence
from functools import reduce

import numpy as np

from ...arrays import Floats
from ...data.block import Block
from ...data.source import add_totals
from ...fitting.workspace import Workspace
from ...model.fit import Fit
from ...model.shared_rows import SharedRows
from ...parallel import thread_map
from ..terms.dictionary import SharedAxes
from ..terms.passes import residuals_of
from ..terms.structure import FactorValues
from ..terms.sums import Point, Residuals
from .newton import OffsetLink

_ROWS = 1000  # on which every draw is evaluated
_WIDEST = 4.0  # log ratio that counts, where one of two hazards is next to nothing


class Remainder:
    """Least squares on the terms of a `point`, weighted by the information in each row and time cell."""

    def __init__(self, data: Workspace, point: Point, precision: Floats) -> None:
        assert isinstance(point.link, OffsetLink)
        self._data, self._point, self._link, self._precision = data, point, point.link, precision

    def gain(self, fit: Fit) -> float:
        """In log-likelihood on all the data, were the terms to multiply this fit."""
        point = self._point

        def of_piece(piece: tuple[Block, FactorValues]) -> tuple[Residuals, Floats, tuple[Floats, Floats]]:
            here = Residuals(point, *piece)
            own = point.structure.predictor(point.coefficients, here.rows, here.features)
            rest = np.clip(self._link.offsets(fit, SharedRows(here.block.x)) - own, -_WIDEST, _WIDEST)
            return here, rest, (here.sums().dense, _overlap(here, rest))

        found = list(thread_map(of_piece, self._data.sample.part(SharedAxes).pieces))
        slopes, score, size = self._slopes(*reduce(add_totals, (sums for _, _, sums in found))), 0.0, 0.0
        for here, rest, _ in found:
            rest -= point.structure.predictor(slopes, here.rows, here.features)
            score, size = score + np.vdot(here.score, rest), size + np.vdot(here.information * rest, rest)
        # A sample's residuals say little of a fit to far more rows, whose remainder is mostly real.
        return float(score - size / 2 if self._data.is_small else size / 2 * self._data.growth)

    def along_terms(self, draws: Sequence[Fit], fit: Fit) -> Floats:
        """The coefficients that best match the difference of each draw from the fit."""
        here = residuals_of(self._point, self._telling_rows())
        rows = SharedRows(here.block.x)
        base = self._link.offsets(fit, rows)
        differences = (np.clip(self._link.offsets(each, rows) - base, -_WIDEST, _WIDEST) for each in draws)
        return self._slopes(here.sums().dense, np.transpose([_overlap(here, d) for d in differences])).T

    def _slopes(self, information: Floats, overlaps: Floats) -> Floats:
        return np.asarray(np.linalg.solve(information + np.diag(self._precision), overlaps))

    def _telling_rows(self) -> Block:
        """Rows that stand for the sample, among which every rare level is well represented."""
        block = self._data.sample.block
        squares = self._point.structure.features(FactorValues(block.x), None) ** 2 * block.weight
        pull = (squares / np.maximum(squares.sum(axis=1, keepdims=True), 1e-300)).max(axis=0)
        chance = (
            np.minimum(_ROWS * (pull / pull.sum() + 1 / len(block)) / 2, 1.0)
            if len(block) > _ROWS
            else pull**0
        )
        kept = np.diff(np.floor(np.r_[0.0, np.cumsum(chance)] + 0.5)) > 0
        return block.scaled(1 / chance).take(kept)


def _overlap(here: Residuals, change: Floats) -> Floats:
    """The sum of each coefficient's function times this change, weighted by the information."""
    layout = here.structure.layout
    return np.asarray(
        ((here.features @ (here.information * change)) @ layout.times)[layout.feature, layout.time]
    )
