"""A fit's state, kept apart from its estimator so that a model can carry and save replicates of it."""

from abc import ABC, abstractmethod

import numpy as np

from ..arrays import Floats
from ..numerics.cells import curve_through_cells
from .own_times import cells_at_own_times
from .shared_rows import SharedRows

_SQUARE_TIMES = 256  # distinct times evaluated together for rows with their own: this bounds the waste


class Fit(ABC):
    """One estimate of the hazard. Subclasses are frozen, storable dataclasses.

    `x` is coded as in a block, with shape (rows, covariates). `times` is one-dimensional, increasing, and
    within the fitted range. Results have shape (rows, times), and each depends on its own row and time alone.
    """

    #: Whether the fit has its own meaning past the last follow-up, and so takes later times.
    open_ended = False

    @abstractmethod
    def hazard(self, x: Floats, times: Floats) -> Floats:
        """Finite and never negative."""

    @abstractmethod
    def cumulative(self, x: Floats, times: Floats) -> Floats:
        """The integral of the hazard, or the sum of its jumps, from the origin."""

    def at_own_times(self, x: Floats, times: Floats, cumulative: bool) -> Floats:
        """The hazard or its integral, for `times` of shape (rows, times) in any order.

        This evaluates a few rows at all of their times. A fit with a direct way overrides it.
        """
        evaluate, result = self.cumulative if cumulative else self.hazard, np.empty(times.shape)
        size = len(x) if len(np.unique(times)) <= _SQUARE_TIMES else max(_SQUARE_TIMES // times.shape[1], 1)
        for first in range(0, len(x), size):
            rows = slice(first, first + size)
            distinct, position = np.unique(times[rows], return_inverse=True)
            result[rows] = np.take_along_axis(evaluate(x[rows], distinct), position, axis=1)
        return result

    def read(self, rows: SharedRows, times: Floats, cumulative: bool) -> Floats:
        """Any of those three, by the shape of `times`, on rows that other fits are read on too."""
        if times.ndim > 1:
            return self.at_own_times(rows.x, times, cumulative)
        return self.cumulative(rows.x, times) if cumulative else self.hazard(rows.x, times)

    def check(self, covariates: int) -> None:  # noqa: B027
        """Called on loading. Raise ValueError unless the arrays suit each other and this many covariates."""

    def mean_hazard(self, x: Floats, edges: Floats) -> Floats:
        """The increments of the cumulative hazard over the widths of the cells, with shape (rows, cells)."""
        return self.mean_on(SharedRows(x), edges)

    def mean_on(self, rows: SharedRows, edges: Floats) -> Floats:
        return np.maximum(np.diff(self.read(rows, edges, cumulative=True)), 0.0) / np.diff(edges)

    def log_ratio(self, first: Floats, second: Floats) -> tuple[float, float] | None:
        """The log hazard ratio of two coded rows and its standard error, if they have a closed form.

        The ratio must hold at all times, and whatever the values that the rows share.
        """
        return None

    def refuse_unseen(self, x: Floats) -> None:  # noqa: B027
        """Raise InputError for rows whose values were each seen, but for which it has only a stand-in."""

    def jump_times(self) -> Floats:
        """The increasing times at which the cumulative hazard jumps."""
        return np.empty(0)


class SharingFit(Fit):
    """A fit that writes `read` alone, and so can share work with other fits on the same rows."""

    @abstractmethod
    def read(self, rows: SharedRows, times: Floats, cumulative: bool) -> Floats: ...

    def hazard(self, x: Floats, times: Floats) -> Floats:
        return self.read(SharedRows(x), times, cumulative=False)

    def cumulative(self, x: Floats, times: Floats) -> Floats:
        return self.read(SharedRows(x), times, cumulative=True)

    def at_own_times(self, x: Floats, times: Floats, cumulative: bool) -> Floats:
        return self.read(SharedRows(x), times, cumulative)


class CellFit(SharingFit):
    """A hazard for each time cell."""

    edges: Floats

    @abstractmethod
    def rates(self, x: Floats) -> Floats:
        """Shape (rows, cells)."""

    def rates_on(self, rows: SharedRows) -> Floats:
        return self.rates(rows.x)

    def mean_on(self, rows: SharedRows, edges: Floats) -> Floats:
        own = edges is self.edges or np.array_equal(edges, self.edges)
        return self.rates_on(rows) if own else super().mean_on(rows, edges)

    def read(self, rows: SharedRows, times: Floats, cumulative: bool) -> Floats:
        through = cells_at_own_times if times.ndim > 1 else curve_through_cells
        return through(self.rates_on(rows), self.edges, times, cumulative)


class SharingCellFit(CellFit):
    """One whose draws have parts in common. It gets each from `rows.part`, and a first fit by `mean_on`."""

    @abstractmethod
    def rates_on(self, rows: SharedRows) -> Floats: ...

    def rates(self, x: Floats) -> Floats:
        return self.rates_on(SharedRows(x))
