"""Covariates as users hold them, turned into one matrix of numbers and category codes."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd

from .. import limits
from ..arrays import Bools, Floats, Ints
from ..errors import InputError, listing
from .columns import Column, label, unmasked


@dataclass(frozen=True)
class Table:
    """`values[:, j]` holds numbers, or positions in `levels[j]` for text. NaN is missing."""

    values: Floats
    names: tuple[str, ...] = ()
    named: bool = False  # whether the user gave the names, so that columns can be matched by them
    levels: Mapping[int, tuple[str, ...]] = field(default_factory=dict)
    declared: frozenset[int] = frozenset()  # columns whose type declares their levels
    unordered: frozenset[int] = frozenset()  # those of them that were only named, and go by `in_order`

    def take(self, rows: slice | Ints | Bools) -> "Table":
        return replace(self, values=self.values[rows])


def as_table(X: Any, rows: int = 1, only: tuple[str, ...] | None = None) -> Table:
    """Read a frame, dict, array or None (`rows` rows of no covariates).

    With `only`, take just those columns of a frame, in that order.
    """
    if X is None:
        return Table(np.empty((rows, 0)))
    if hasattr(X, "__dask_graph__"):  # as an array, its columns would be taken by position
        X = X.compute()
    if isinstance(X, pd.Series) and only and set(only) <= set(X.index):
        X = X.to_frame().T.infer_objects()  # one row of a frame
    if isinstance(X, pd.Series) or nw.dependencies.is_polars_series(X):
        X = X.to_frame()
    if isinstance(X, Mapping) or (isinstance(X, list) and X and isinstance(X[0], Mapping)):
        X = _mapping_frame(X)
    if getattr(getattr(X, "dtype", None), "names", None):
        X = pd.DataFrame(X)
    frame = X if isinstance(X, pd.DataFrame) else nw.from_native(X, eager_only=True, pass_through=True)
    return _from_frame(frame, only) if isinstance(frame, pd.DataFrame | nw.DataFrame) else _from_array(X)


def with_declared(table: Table, names: Sequence[str]) -> Table:
    """Declare the covariates of these names categories, as a categorical type does."""
    values, levels = table.values.copy(), dict(table.levels)
    columns = frozenset(j for j, name in enumerate(table.names) if name in names)
    for j in (added := columns - table.declared):
        codes, distinct = pd.factorize(values[:, j])
        values[:, j] = np.where(codes < 0, np.nan, codes)
        levels[j] = tuple(levels[j][int(value)] if j in levels else label(value) for value in distinct)
    declared, unordered = table.declared | added, table.unordered | added
    return replace(table, values=values, levels=levels, declared=declared, unordered=unordered)


def _mapping_frame(X: Mapping[str, object] | list[Mapping[str, object]]) -> pd.DataFrame:
    one_row = isinstance(X, Mapping) and not any(map(pd.api.types.is_list_like, X.values()))
    try:
        return pd.DataFrame([X] if one_row else X)
    except ValueError as error:
        raise InputError(f"The covariates do not form a table: {error}.") from error


def _from_frame(frame: pd.DataFrame | nw.DataFrame[Any], only: tuple[str, ...] | None) -> Table:
    headers = list(frame.columns)
    named = all(isinstance(header, str) for header in headers)
    names = tuple(headers) if named else _numbered(len(headers))
    wanted = only if named and only is not None else names
    _check_width(len(wanted))
    counts = Counter(names)
    if absent := [repr(name) for name in wanted if name not in counts]:
        raise InputError(
            f"The model needs the covariate {listing(absent)}, which is not among the columns "
            f"{listing(names, 12)}. Add or rename it."
        )
    if repeated := [repr(name) for name in wanted if counts[name] > 1]:
        raise InputError(f"Several columns are called {repeated[0]}. Rename or remove all but one.")
    position = {name: j for j, name in enumerate(names)}
    if not isinstance(frame, pd.DataFrame):
        columns = [Column.of(frame.get_column(name).to_native(), name) for name in wanted]
        return _from_columns(columns, len(frame), named)
    if wanted != names:
        frame = frame.iloc[:, [position[name] for name in wanted]]
    if all(isinstance(dtype, np.dtype) and dtype.kind in "biuf" for dtype in frame.dtypes):
        return Table(frame.to_numpy(np.float64), wanted, named)
    columns = [Column.of(series, name) for name, (_, series) in zip(wanted, frame.items(), strict=True)]
    return _from_columns(columns, len(frame), named)


def _from_array(X: object) -> Table:
    values = np.asarray(unmasked(X)) if isinstance(X, np.ndarray) else np.array(X, dtype=object)
    if values.ndim not in (1, 2):
        raise InputError(
            "X must be a data frame, or a dense array of rows by covariates, or None; "
            f"this {type(X).__name__} is not."
        )
    values = values if values.ndim == 2 else values[:, None]
    _check_width(values.shape[1])
    names = _numbered(values.shape[1])
    if values.dtype.kind in "biuf":
        return Table(values.astype(np.float64, copy=False), names)
    return _from_columns([Column.of(values[:, j], name) for j, name in enumerate(names)], len(values), False)


def _from_columns(columns: list[Column], rows: int, named: bool) -> Table:
    values = np.empty((rows, len(columns)), order="F")
    levels = {}
    for j, column in enumerate(columns):
        numbers = column.as_numbers()
        if numbers is None:
            codes, levels[j] = column.coded()
            numbers = np.where(codes < 0, np.nan, codes)
        values[:, j] = numbers
    declared = frozenset(j for j, column in enumerate(columns) if isinstance(column.values, pd.Categorical))
    return Table(values, tuple(column.name for column in columns), named, levels, declared)


def _numbered(count: int) -> tuple[str, ...]:
    return tuple(f"x{j}" for j in range(count))


def _check_width(count: int) -> None:
    if count > limits.COVARIATES:
        raise InputError(
            f"There are {count:,} covariates, past the limit of {limits.COVARIATES:,}. "
            "Check that rows and columns are not swapped, or screen the covariates first."
        )
