"""What a fit's log hazard holds beyond some terms."""

from collections.abc import Iterable, Sequence

import numpy as np

from ...arrays import Floats
from ...data.block import Block
from ...fitting.workspace import Workspace
from ...model.fit import Fit
from ...model.shared_rows import SharedRows
from ..terms.passes import residuals_of
from ..terms.structure import FactorValues
from ..terms.sums import Point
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
        block, point = self._data.sample.block, self._point
        here = residuals_of(point, block)
        score, own = here.score, point.structure.predictor(point.coefficients, here.rows)
        rest = np.clip(self._link.offsets(fit, SharedRows(block.x)) - own, -_WIDEST, _WIDEST)
        rest -= point.structure.predictor(self._slopes(block, [rest])[0], here.rows)
        size = float((here.information * rest**2).sum())
        # A sample's residuals say little of a fit to far more rows, whose remainder is mostly real.
        return float((score * rest).sum() - size / 2 if self._data.is_small else size / 2 * self._data.growth)

    def along_terms(self, draws: Sequence[Fit], fit: Fit) -> Floats:
        """The coefficients that best match the difference of each draw from the fit."""
        block = self._telling_rows()
        rows = SharedRows(block.x)
        base = self._link.offsets(fit, rows)
        return self._slopes(
            block, (np.clip(self._link.offsets(each, rows) - base, -_WIDEST, _WIDEST) for each in draws)
        )

    def _slopes(self, block: Block, differences: Iterable[Floats]) -> Floats:
        here, layout = residuals_of(self._point, block), self._point.structure.layout
        system = here.sums().dense + np.diag(self._precision)
        totals = [
            (here.features @ ((here.information * each) @ layout.times))[layout.feature, layout.time]
            for each in differences
        ]
        return np.asarray(np.linalg.solve(system, np.transpose(totals)).T)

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
