"""The options that settle what a file leaves open, and that choose among its rows and cells."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TypedDict

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..arrays import Bools
from ..data.columns import label, level_numbers
from ..data.conventions import Conventions
from ..data.encoding import Encoding
from ..data.outcome import as_items
from ..errors import InputError, Option, check_choice
from .names import find_columns, folded
from .spelling import SPACES

#: Columns to keep as they are written, such as ids, each with any levels that a model knows it by.
Labels = Mapping[str, Sequence[str]]
_CASES = (str.lower, str.upper, str.title)
_ZEROS = ["", ",0", ",00", *(f".{'0' * count}" for count in range(1, 10))]  # Exports add them to numbers.


class ReadingOptions(TypedDict, total=False):
    """The fields of `Reading` that users set, as keyword arguments."""

    separator: str | None
    decimal: str | None
    date_order: str | None
    encoding: str | None
    sheet: str | None
    header_row: int | None
    skip_rows: Sequence[int]
    na_values: object
    where: Mapping[str, object] | None


@dataclass(frozen=True)
class Reading:
    """How to read a file. Whatever is left out is worked out from the file. See `hazardry.read`."""

    separator: str | None = None
    decimal: str | None = None
    date_order: str | None = None
    encoding: str | None = None
    sheet: str | None = None
    header_row: int | None = None
    skip_rows: Sequence[int] = ()
    na_values: object = None
    where: Mapping[str, object] | None = None
    categorical: Sequence[str] = ()
    labels: Labels = field(default_factory=dict)
    as_written: bool = False  # Whether every column is such a label.
    untyped: Sequence[str] | None = ()  # Columns that may as well be codes as numbers. None stands for all.
    shows_commas: bool = False  # Whether the file looks as if it had decimal commas, in any of its columns.
    fitted: Conventions = field(default_factory=Conventions)

    def __post_init__(self) -> None:
        check_choice("decimal", self.decimal, [None, ".", ","])
        check_choice("date_order", self.date_order, [None, "dmy", "mdy"])
        if self.separator in ("tab", "\\t"):  # A real tab is hard to type in a shell.
            object.__setattr__(self, "separator", "\t")
        if self.separator is not None and not (len(self.separator) == 1 and self.separator.isascii()):
            raise InputError("The separator is one character, or 'tab': ", Option("separator", ";"), ".")
        if self.header_row is not None and self.header_row < 1:
            raise InputError("Rows count from 1, as in a spreadsheet: ", Option("header_row", 1), ".")
        if not isinstance(self.where or {}, Mapping):
            raise InputError("where takes columns and their values, as in where={'PARAMCD': 'OS'}.")
        try:
            "a".encode(self.encoding or "utf-8")
        except LookupError:
            raise InputError(
                f"{self.encoding!r} is not a known encoding. An example: ", Option("encoding", "cp1252"), "."
            ) from None

    def for_model(self, encoding: Encoding) -> "Reading":
        """As a model's own files were read. Its categories stay as written, unless they are plain numbers."""
        if encoding.covariates and not encoding.named:
            raise InputError(
                "The model was fitted without column names, so it cannot find its covariates in a file. "
                "Fit it to a data frame, or pass it the columns of each frame from hz.read_batches."
            )
        coded = {
            c.name: c.levels for c in encoding.covariates if c.levels and set(c.levels) - {"True", "False"}
        }
        labels = {name: own for name, own in coded.items() if tuple(map(label, level_numbers(own))) != own}
        return replace(self, labels={**self.labels, **labels}, fitted=encoding.conventions)

    @property
    def markers(self) -> dict[str, tuple[str, ...]]:
        """The markers of missing by column, those of the fit included. "" stands for every column."""
        given = self.na_values if isinstance(self.na_values, Mapping) else {"": self.na_values}
        found = dict(self.fitted.na_values)
        for name, values in given.items():
            if values is not None:
                found[folded(name)] = (*found.get(folded(name), ()), *_texts(values))
        return found

    def has_no_markers(self, name: str) -> bool:
        """Whether only blanks are missing in this column, as for ``na_values={name: []}``."""
        return self.markers.get(folded(name)) == ()

    def needed(self, columns: Sequence[str]) -> list[str]:
        """These columns, and those that select rows."""
        return list(dict.fromkeys([*columns, *(self.where or ())]))

    def find(self, columns: Sequence[str], names: Sequence[str], where: str) -> dict[str, int]:
        """The position of each needed column. A column that markers are given for must be there too."""
        find_columns(
            filter(None, self.na_values) if isinstance(self.na_values, Mapping) else (), names, where
        )
        return find_columns(self.needed(columns), names, where)

    def selected(self, table: pa.Table, columns: Sequence[str]) -> pa.Table:
        """The rows that `where` keeps, with the markers of missing blanked in these columns."""
        for name, values in (self.where or {}).items():
            table = table.filter(_among(table[name], _texts(values)))
        markers = self.markers
        for name in columns if markers else ():
            if self.has_no_markers(name):
                continue
            gaps = _among(table[name], (*markers.get("", ()), *markers.get(folded(name), ())))
            cells = table[name].take(pa.array(np.arange(len(table)), mask=gaps))
            table = table.set_column(table.column_names.index(name), name, cells)
        return table


def _texts(values: object) -> tuple[str, ...]:
    return tuple(map(label, as_items(values)))


def _among(cells: pa.ChunkedArray, values: Sequence[str]) -> Bools:
    if pa.types.is_nested(cells.type):
        return np.zeros(len(cells), dtype=bool)
    text = pc.utf8_trim(cells.cast(pa.string()).fill_null(""), SPACES)
    spellings = [value + zeros for value in values for zeros in _ZEROS]
    spellings += [case(value) for value in values if value.title() in ("True", "False") for case in _CASES]
    return np.asarray(pc.is_in(text, pa.array(spellings, pa.string())).to_numpy(), dtype=bool)
