"""A linear model's matrix, with its indicator columns kept sparse, and its normal equations."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import sparse
from scipy.special import chdtrc

from ...arrays import Bools, Floats, Ints, kernel
from ...parallel import thread_map

_BATCH_CELLS = 1 << 21  # 16 MB of dense columns for each thread
_THREAD_ROWS = 1 << 17  # as in a chunk of data
_CACHED_ROWS = 64  # few enough to stay in the cache while their columns are read
_COPIED_COLUMNS = 512  # 4 kB a row, so that wide data are never copied whole
_COLLINEAR = 1e-10  # the share of a column's sum of squares that must be its own: well above rounding


@dataclass(frozen=True)
class DesignMatrix:
    """Stored with one line a column, so that a category costs the same however many levels it has."""

    numeric: Bools  # of each column
    numbers: Floats  # (numeric columns, rows)
    indicators: sparse.sparray  # (other columns, rows)

    def __len__(self) -> int:
        return len(self.numeric)

    def times(self, coef: Floats) -> Floats:
        """X coef, with one entry a row."""
        result = coef[self.numeric] @ self.numbers
        return result if self.numeric.all() else result + coef[~self.numeric] @ self.indicators

    def products(self, values: Floats) -> Floats:
        """From shape (lines, rows) to (lines, columns): values X."""
        result = np.empty((len(values), len(self)))
        result[:, self.numeric] = values @ self.numbers.T
        if not self.numeric.all():
            result[:, ~self.numeric] = (self.indicators @ values.T).T
        return result

    def columns(self, which: Ints) -> Floats:
        """Shape (len(which), rows)."""
        numeric, numbers_before = self.numeric[which], np.cumsum(self.numeric)[which]
        if numeric.all():
            return self.numbers.take(numbers_before - 1, axis=0)
        result = np.empty((len(which), self.numbers.shape[1]))
        result[numeric] = self.numbers[numbers_before[numeric] - 1]
        result[~numeric] = self.indicators[(which - numbers_before)[~numeric]].toarray()
        return result

    def batches(self, which: Ints) -> list[Ints]:
        """Cut a list of columns into at least one run, each small enough to hold densely."""
        size = max(_BATCH_CELLS // max(self.numbers.shape[1], 1), 1)
        return [which[k : k + size] for k in range(0, max(len(which), 1), size)]

    def in_batches(self, function: Callable[[Floats], Floats], which: Ints | None = None) -> Floats:
        """Apply `function` to a few of these columns (all by default) at a time, and join the results."""
        batches = self.batches(np.arange(len(self)) if which is None else which)
        return np.concatenate(list(thread_map(lambda batch: function(self.columns(batch)), batches)))

    def squares(self, weight: Floats) -> Floats:
        """Each column's weighted sum of squares."""
        result = np.empty(len(self))
        result[self.numeric] = np.einsum("ji,ji,i->j", self.numbers, self.numbers, weight)
        result[~self.numeric] = self.indicators @ weight
        return result

    def select(self, which: Ints) -> "DesignMatrix":
        """These columns alone."""
        numeric, numbers_before = self.numeric[which], np.cumsum(self.numeric)[which]
        indicators = self.indicators[(which - numbers_before)[~numeric]]
        return DesignMatrix(numeric, self.numbers[numbers_before[numeric] - 1], indicators)

    def take(self, rows: Ints) -> "DesignMatrix":
        return DesignMatrix(self.numeric, self.numbers.take(rows, axis=1), self.indicators[:, rows])


def scaled_columns(x: Floats, rows: Ints, columns: Ints, settings: Floats) -> Floats:
    """These rows and columns of `x`, transposed, in one pass. Missing values become 0.

    `settings` has a line a column: the least and greatest value allowed, the centre, and the unit.
    """
    result = np.empty((len(columns), len(rows)))
    wide = x.shape[1] > _COPIED_COLUMNS
    for first in range(0, len(columns), _COPIED_COLUMNS):
        batch = slice(first, first + _COPIED_COLUMNS)
        # One kind of array, so the kernel is compiled once. Wide data are copied a few columns at a time.
        low, high = (columns[batch].min(), columns[batch].max() + 1) if wide else (0, None)
        part = np.require(x[:, low:high], requirements=["C", "W"])
        fill = partial(_scale, part, rows, columns[batch] - low, settings[batch], result[batch])
        list(thread_map(fill, range(0, len(rows), _THREAD_ROWS)))
    return result


@kernel
def _scale(x: Floats, rows: Ints, columns: Ints, settings: Floats, result: Floats, begin: int) -> None:
    """Fill in one thread's rows, from `begin`."""
    end = min(begin + _THREAD_ROWS, len(rows))
    for first in range(begin, end, _CACHED_ROWS):
        for k in range(len(columns)):
            j, low, high, centre = columns[k], settings[k, 0], settings[k, 1], settings[k, 2]
            factor = 1 / settings[k, 3]
            for i in range(first, min(first + _CACHED_ROWS, end)):
                value = x[rows[i], j]
                result[k, i] = 0.0 if np.isnan(value) else (min(max(value, low), high) - centre) * factor


def independent_columns(gram: Floats, squares: Floats) -> Ints:
    """The columns that add something to those before them, by a Cholesky factoring that skips the rest.

    `squares` are the columns' sums of squares before centring, which set the size of rounding errors.
    """
    factor, kept = np.zeros(gram.shape), []
    for j in range(len(gram)):
        rest = gram[j:, j] - factor[j:, :j] @ factor[j, :j]
        if rest[0] > _COLLINEAR * max(squares[j], gram[j, j]):
            factor[j:, j] = rest / np.sqrt(rest[0])
            kept.append(j)
    return np.array(kept, dtype=np.int64)


def chi_squared(values: Floats, variance: Floats, squares: Floats) -> dict[str, float]:
    """The statistic, df and p of a test that these have mean 0, on their `independent_columns`."""
    kept = independent_columns(variance, squares)
    statistic = float(values @ inverse_on(variance, kept) @ values) if len(kept) else np.nan
    return {"statistic": statistic, "df": len(kept), "p": float(chdtrc(len(kept), statistic))}


def inverse_on(gram: Floats, kept: Ints) -> Floats:
    """The inverse of the part of `gram` in these rows and columns, with zeros elsewhere."""
    result, part = np.zeros(gram.shape), np.ix_(kept, kept)
    result[part] = np.linalg.inv(gram[part])
    return result
