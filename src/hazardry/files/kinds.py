"""Deciding from all of a column's cells whether it holds numbers, dates, booleans or text.

A `Tally` of the cells' shapes is taken batch by batch and added up, so the decision is the same for a file
read whole and for one read in pieces.
"""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from .. import limits
from ..arrays import Ints
from ..errors import InputError, Option, listing, warn
from . import spelling
from .options import Reading
from .spelling import DATE_SHAPES, NUMBER_SHAPES, OTHER_SHAPES, matches

#: Columns to keep as they are written, such as ids, each with any levels that a model knows it by.
Labels = Mapping[str, Sequence[str]]

_PROBE = 64  # Cells tried before a whole batch is: Arrow is slow to refuse many cells.
_SURELY_POINT = re.compile(r"-?(0\.\d+|\d+\.(\d\d?|\d{4,}))")  # It cannot be read as thousands.
_NOT_WORDS = spelling.any_of([NUMBER_SHAPES["either mark"], *OTHER_SHAPES.values(), DATE_SHAPES["date"]])
_MARKS = {"point": ".", "comma": ","}


@dataclass
class Tally:
    """How many cells of a column have each shape, with an example of each and the units seen."""

    counts: Counter[str] = field(default_factory=Counter)
    examples: dict[str, str] = field(default_factory=dict)
    units: set[str] = field(default_factory=set)
    words: Counter[str] | None = field(default_factory=Counter)  # None once they are too many for levels.
    errors: bool = False  # Whether some gaps are a spreadsheet's error cells.

    def __add__(self, other: "Tally") -> "Tally":
        words = None if self.words is None or other.words is None else self.words + other.words
        return Tally(
            self.counts + other.counts,
            other.examples | self.examples,
            set(sorted(self.units | other.units)[:2]),
            words if words is None or len(words) <= limits.CATEGORY_LEVELS else None,
            self.errors or other.errors,
        )

    @property
    def shapes(self) -> set[str]:
        return set(+self.counts) - {"gap"}

    def mostly(self, shapes: Iterable[str]) -> bool:
        return 2 * sum(self.counts[shape] for shape in shapes) > self.counts.total() - self.counts["gap"]


@dataclass(frozen=True)
class ColumnKind:
    """What a column holds, and the conventions that it is written in."""

    name: str  # "integer", "number", "spoiled number", "date", "spoiled date", "boolean" or "text"
    decimal: str = "."
    date_order: str = "dmy"
    misspellings: Mapping[str, str] = field(default_factory=dict)  # Words to read as their usual spelling.


def tally(cells: pa.Array) -> Tally:
    """Count the shapes of one batch of a column's cells."""
    if (plain := _tally_plain_numbers(cells)) is not None:
        return plain
    untrimmed, cells = cells, spelling.trimmed(cells)
    if (plain := _tally_plain_numbers(cells)) is not None:
        return plain
    result = Tally(Counter(gap=cells.null_count), errors=spelling.error_cells(untrimmed).true_count > 0)
    written, counts = pc.value_counts(cells.drop_null()).flatten()
    worded = matches(written, "^[A-Za-z]") & ~matches(written, _NOT_WORDS)  # Spared the other patterns.
    written, counts = (pa.concat_arrays([a.filter(~worded), a.filter(worded)]) for a in (written, counts))
    left = np.arange(np.count_nonzero(~worded))
    bare, units = spelling.split_units(written[: len(left)])

    def note(shape: str, places: Ints) -> None:
        result.counts[shape] += int(counts.to_numpy()[places].sum())
        result.examples[shape] = written[places[0]].as_py()

    for shape, pattern in (NUMBER_SHAPES | OTHER_SHAPES | DATE_SHAPES).items():
        if not len(left):
            break
        found = matches((bare if shape in NUMBER_SHAPES else written).take(left), pattern)
        if shape in DATE_SHAPES and found.any():  # 30 February is stray text.
            dates = spelling.to_dates(written.take(left[found]), shape)
            found[found] = dates.is_valid().to_numpy(zero_copy_only=False)
        places, left = left[found], left[~found]
        if len(places):
            note(shape, places)
        if shape in NUMBER_SHAPES:
            result.units.update(pc.unique(units.take(places)).to_pylist()[:2])
    if len(text := np.r_[left, len(bare) : len(written)]):
        note("text", text)
        result.words = _count_words(written.take(text), counts.take(text))
    return result


def tally_labels(cells: pa.Array) -> Tally:
    """Labels are numbers only if that changes no cell: 7 and 007, or 1.1 and 1.10, differ."""
    whole = _cast(cells, pa.int64())
    if whole is not None and whole.cast(pa.string()).equals(cells):
        return Tally(Counter(whole=len(cells)), units={""})
    words = _count_words(*pc.value_counts(spelling.trimmed(cells).drop_null()).flatten())
    return Tally(Counter(text=len(cells)), words=words)


def _count_words(written: pa.Array, counts: pa.Array) -> Counter[str] | None:
    if len(written) > limits.CATEGORY_LEVELS:
        return None
    words: Counter[str] = Counter()
    for word, count in zip(spelling.normalised(written).to_pylist(), counts.to_pylist(), strict=True):
        words[word] += count
    return words


def _tally_plain_numbers(cells: pa.Array) -> Tally | None:
    """The tally of a batch that Arrow reads as it stands, which spares most files the patterns."""
    filled = len(cells) - cells.null_count
    if (whole := _cast(cells, pa.int64())) is not None:
        if not filled or max(map(abs, pc.min_max(whole).as_py().values())) >= 10**15:
            return None
        return Tally(Counter(whole=filled, gap=cells.null_count), units={""})
    example = next(filter(_SURELY_POINT.fullmatch, filter(None, cells[:_PROBE].to_pylist())), None)
    if example is None or _cast(cells, pa.float64()) is None:
        return None
    return Tally(Counter(point=filled, gap=cells.null_count), {"point": example}, {""})


def _cast(cells: pa.Array, target: pa.DataType) -> pa.Array | None:
    try:
        cells[:_PROBE].cast(target)
        return cells.cast(target)
    except pa.ArrowInvalid:
        return None


def decide(
    tallies: Mapping[str, Tally], reading: Reading, labels: Labels, neighbours: Callable[[], Iterable[Tally]]
) -> dict[str, ColumnKind]:
    """The kind of each column. The file's other columns, `neighbours`, may settle a convention."""

    def proven(shapes: Collection[str], family: Collection[str]) -> set[str]:
        columns = [other for other in (*tallies.values(), *neighbours()) if other.shapes <= set(family)]
        return {shape for other in columns for shape in other.shapes if shape in shapes}

    kinds = {}
    for name, column in tallies.items():
        shapes = column.shapes
        if name in labels and shapes != {"whole"}:
            respelled = spelling.respelled(column.words or (), labels[name])
            kinds[name] = ColumnKind("text", misspellings=respelled)
        elif shapes == {"whole"} and column.units == {""} and not column.counts["gap"]:
            kinds[name] = ColumnKind("integer")
        elif "long" in shapes and shapes <= {"whole", "long"}:
            kinds[name] = ColumnKind("text")
        elif shapes == {"boolean"}:
            kinds[name] = ColumnKind("boolean")
        elif shapes and shapes <= set(DATE_SHAPES) and column.errors:
            kinds[name] = ColumnKind("spoiled date")
        elif shapes and shapes <= set(DATE_SHAPES):
            order = settle_date_order(
                name, column, reading.date_order, lambda: proven(("dmy", "mdy"), DATE_SHAPES)
            )
            kinds[name] = ColumnKind("date", date_order=order)
        elif shapes <= set(NUMBER_SHAPES) and len(column.units) <= 1:
            mark = _decimal_mark(name, column, reading, lambda: proven(_MARKS, NUMBER_SHAPES))
            mixed = any(other != mark for shape, other in _MARKS.items() if shape in shapes)
            kinds[name] = ColumnKind("spoiled number" if mixed else "number", mark)
        elif column.mostly(NUMBER_SHAPES):
            kinds[name] = ColumnKind("spoiled number", reading.decimal or _commoner_mark(column))
        else:
            kinds[name] = ColumnKind("text", misspellings=spelling.misspellings(column.words or Counter()))
            if pairs := [f"{typo!r} as {usual!r}" for typo, usual in kinds[name].misspellings.items()]:
                warn(f"Column {name!r} spells some values in several ways. Read {listing(pairs)}.")
    return kinds


def _commoner_mark(column: Tally) -> str:
    return "," if column.counts["comma"] > column.counts["point"] else "."


def _decimal_mark(name: str, column: Tally, reading: Reading, elsewhere: Callable[[], set[str]]) -> str:
    if reading.decimal:
        return reading.decimal
    unsure = column.shapes & {"point or thousands", "comma or thousands"}
    if column.shapes & set(_MARKS) or not unsure:
        return _commoner_mark(column)
    # A workbook has no separator, and its stored numbers say nothing of those typed as text.
    if reading.separator and len(proven := elsewhere()) == 1:
        return _MARKS[proven.pop()]
    # Where the comma is the decimal mark, files are separated by semicolons; and 987 beside 1.234
    # is how thousands look, unless commas separate the file.
    suspect = reading.separator == ";" or (reading.separator != "," and "whole" in column.shapes)
    if unsure == {"point or thousands"} and not suspect:
        return "."
    raise InputError(
        f"Column {name!r} holds numbers such as {column.examples[min(unsure)]}, where the mark may stand "
        "before decimals or between thousands, and no other cell settles it. Name the decimal mark: ",
        Option("decimal", "."),
        " or ",
        Option("decimal", ","),
        ".",
    )


def settle_date_order(name: str, column: Tally, given: str | None, elsewhere: Callable[[], set[str]]) -> str:
    """Whether a column's dates have the day ("dmy") or the month ("mdy") first. Never a guess."""
    proven = column.shapes & {"dmy", "mdy"}
    if len(proven) == 2:
        raise InputError(
            f"Column {name!r} mixes dates with the day first ({column.examples['dmy']}) and the month first "
            f"({column.examples['mdy']}). Write them all one way, best as 2024-01-31."
        )
    if given and proven - {given}:
        raise InputError(
            f"Column {name!r} holds the date {column.examples[proven.pop()]}, which does not fit ",
            Option("date_order", given),
            ".",
        )
    if given or "either order" not in column.shapes:
        return given or min(proven, default="dmy")
    if len(proven := proven or elsewhere()) == 1:
        return proven.pop()
    raise InputError(
        f"Column {name!r} holds dates such as {column.examples['either order']}, and no date settles whether "
        f"the day or the month comes first. Pass ",
        Option("date_order", "dmy"),
        " or ",
        Option("date_order", "mdy"),
        ".",
    )


def convert(cells: pa.Array, kind: ColumnKind) -> pa.Array:
    """The values of one batch of a column's cells."""
    if kind.name in ("integer", "number"):
        return _to_numbers(cells, pa.int64() if kind.name == "integer" else pa.float64(), kind.decimal)
    if kind.name == "spoiled date":  # It stays text, so that whatever needs its dates can name the errors.
        return pc.if_else(spelling.error_cells(cells), spelling.ERROR_CELL, spelling.trimmed(cells))
    cells = spelling.trimmed(cells)
    if kind.name == "text":
        cells = spelling.normalised(cells)
        typo = pc.index_in(cells, pa.array(kind.misspellings, pa.string()))
        return pc.coalesce(pa.array(kind.misspellings.values(), pa.string()).take(typo), cells)
    cells = spelling.without_gaps(cells)
    if kind.name == "date":
        return spelling.to_dates(cells, kind.date_order)
    if kind.name == "boolean":
        return pc.equal(pc.utf8_lower(cells), "true")
    # It stays text, with its numbers spelled plainly, so that only the stray cells get the blame.
    foreign = "comma" if kind.decimal == "." else "point"
    patterns = [pattern for shape, pattern in NUMBER_SHAPES.items() if shape != foreign]
    good = matches(cells, spelling.any_of(patterns))
    return pc.if_else(good, spelling.with_point(cells, kind.decimal), cells)


def _to_numbers(cells: pa.Array, target: pa.DataType, decimal: str) -> pa.Array:
    if decimal == "." and (numbers := _cast(cells, target)) is not None:
        return numbers
    cells = spelling.trimmed(cells)
    if (numbers := _cast(spelling.with_point(cells, decimal), target)) is not None:
        return numbers
    bare, _ = spelling.split_units(spelling.without_gaps(cells))
    return spelling.with_point(bare, decimal).cast(target)
