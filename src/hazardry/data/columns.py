"""One column as users hold it (a list, an array, a pandas or polars series), and errors about its cells."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, cast

import narwhals as nw
import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from ..arrays import Bools, Floats, Ints
from ..errors import InputError, Option, Part, listing

ColumnLike = ArrayLike | Sequence[object]  # a list may hold None or dates

_NUMBER_KINDS = {"floating", "integer", "mixed-integer-float", "decimal", "boolean", "empty"}
_DAY = np.timedelta64(1, "D")
# What readers make of "?" among numbers. It is a NaN like any other, but for its last bits, as R's NA is.
# So it goes with its row through a frame, and can be told from a blank where a blank says something.
_UNKNOWN_BITS = np.uint64(0x7FF8_0000_0000_003F)
UNKNOWN = _UNKNOWN_BITS.view(np.float64)


class RowsError(InputError):
    """An error about certain rows, whose positions a caller that read part of a file can restate."""

    def __init__(self, problem: str, rows: Ints, *remedy: Part) -> None:
        self.args = problem, rows, *remedy  # so that it can be pickled
        self.problem, self.rows, self.remedy = problem, rows, remedy

    @property
    def parts(self) -> tuple[Part, ...]:
        count = f"{len(self.rows):,} rows: " if len(self.rows) > 1 else "row "
        return f"{self.problem} in {count}{listing(self.rows + 1)} (counting from 1). ", *self.remedy


@contextmanager
def restating(rows: Ints) -> Iterator[None]:
    """Restate an error about positions among some rows as one about those rows' own numbers."""
    try:
        yield
    except RowsError as error:
        raise RowsError(error.problem, np.unique(rows[error.rows]), *error.remedy) from None


def refuse_rows(bad: Bools, problem: str, *remedy: Part) -> None:
    if bad.any():
        raise RowsError(problem, np.flatnonzero(bad), *remedy)


def label(value: object) -> str:
    """A category's text. 2, 2.0 and "2" are one label, as files and frames convert them freely."""
    if isinstance(value, float | np.floating) and float(value).is_integer():
        return str(int(value))
    return str(value).strip()


@dataclass(frozen=True)
class Column:
    name: str
    values: NDArray[Any] | pd.Categorical  # one-dimensional
    index: pd.Index | None = None

    @classmethod
    def of(cls, data: object, name: str) -> "Column":
        """Wrap `data`, under its own name if it has one."""
        own = getattr(data, "name", None)
        name = own if isinstance(own, str) and own else name
        if nw.dependencies.is_polars_series(data):
            data = _from_polars(nw.from_native(data, series_only=True))
        if nw.dependencies.is_pyarrow_chunked_array(data) or hasattr(data, "dictionary_decode"):
            data = cast(Any, data).to_pandas().array  # through NumPy, a missing category becomes the last one
        index = data.index if isinstance(data, pd.Series) else None
        if isinstance(getattr(data, "dtype", None), pd.CategoricalDtype):
            return cls(name, pd.Categorical(cast(pd.Series, data)), index)
        values = np.asarray(data := unmasked(data))
        if values.dtype.kind in "US":
            values = np.asarray(data, dtype=object)  # keeps a NaN among text from becoming "nan"
        if values.ndim == 2 and values.shape[1] == 1:
            values = values[:, 0]
        if values.ndim != 1:
            raise InputError(f"'{name}' must be one column of values, but has shape {values.shape}.")
        return cls(name, values, index)

    def __len__(self) -> int:
        return len(self.values)

    def as_numbers(self) -> Floats | None:
        """The values with NaN for missing and durations in days, or None if the column holds text."""
        if isinstance(values := self.values, pd.Categorical):
            return None
        if values.dtype.kind in "biuf":
            return values.astype(np.float64, copy=False)
        kind = pd.api.types.infer_dtype(values, skipna=True)
        if kind.startswith("date"):
            raise InputError(
                f"Column '{self.name}' holds dates. Subtract a start date from it to get a duration, "
                "or give start and end dates to hz.durations."
            )
        if kind.startswith("timedelta"):
            return np.asarray(pd.to_timedelta(values).to_numpy() / _DAY, dtype=np.float64)
        if kind in _NUMBER_KINDS:
            return np.where(pd.isna(values), np.nan, values).astype(np.float64)
        return None

    def numbers(self) -> Floats:
        """As `as_numbers`, reading numbers that are stored as text and refusing any other text."""
        numbers = self.as_numbers()
        return parse_levels(self.name, *self.coded()) if numbers is None else numbers

    def without_unknowns(self) -> "Column":
        """Itself, for a bound or an end date, where a cell such as "?" must not pass for a blank."""
        if isinstance(self.values, np.ndarray) and self.values.dtype == np.float64:
            refuse_rows(
                self.values.view(np.uint64) == _UNKNOWN_BITS,
                f"Column '{self.name}' has text such as '?' or 'missing', which is not the same as a blank,",
                "Fill in or remove those rows. If it does mean what a blank means, name it with ",
                Option("na_values", python="hz.read's na_values="),
                ".",
            )
        return self

    def coded(self) -> tuple[Ints, tuple[str, ...]]:
        """Each cell's position among the labels, or -1 where it is missing or blank."""
        values = self.values
        try:
            codes, distinct = (
                (values.codes, values.categories)
                if isinstance(values, pd.Categorical)
                else pd.factorize(values)
            )
        except TypeError:
            raise InputError(
                f"Column '{self.name}' holds lists or records, where one value is needed in each cell."
            ) from None
        merged, labels = pd.factorize(np.array([label(value) or None for value in distinct], dtype=object))
        return np.append(merged, -1)[codes], tuple(labels)


def parse_levels(name: str, codes: Ints, levels: tuple[str, ...]) -> Floats:
    """Read coded text as numbers, naming the cells that are not."""
    parsed = level_numbers(levels)
    stray = np.append(np.isnan(parsed), False)[codes]
    examples = listing(repr(levels[code]) for code in pd.unique(codes[stray]))
    refuse_rows(
        stray,
        f"Column '{name}' should hold numbers, but has the text {examples}",
        "Correct those cells, or name text that means missing with ",
        Option("na_values", python="hz.read's na_values="),
        ". If the column is a covariate and holds codes, give it ",
        Option("categorical", python="a categorical type"),
        ".",
    )
    return np.append(parsed, np.nan)[codes]


def level_numbers(levels: tuple[str, ...]) -> Floats:
    """Each label as a number, or NaN."""
    return np.asarray(pd.to_numeric(np.array(levels, dtype=object), errors="coerce"), dtype=np.float64)


def in_order(levels: Iterable[str]) -> tuple[str, ...]:
    """Numbers by their size, and then words."""
    found = tuple(levels)
    return tuple(found[k] for k in np.lexsort((np.array(found, dtype=str), level_numbers(found))))


def unmasked(data: object) -> object:
    """A masked array with None in its masked cells, which `np.asarray` would expose."""
    if not isinstance(data, np.ma.MaskedArray):
        return data
    return np.where(np.ma.getmaskarray(data), np.array(None), data.data)


def _from_polars(series: nw.Series[Any]) -> object:
    if isinstance(series.dtype, nw.Enum):
        return pd.Categorical(series.to_numpy(), categories=list(series.dtype.categories))
    if series.dtype == nw.Categorical:
        return pd.Categorical(series.to_numpy())
    if isinstance(series.dtype, nw.Datetime) and series.dtype.time_zone:
        return series.to_pandas().array  # NumPy has no time zones
    return series.to_numpy()
