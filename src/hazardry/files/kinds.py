"""Deciding from all of a column's cells whether it holds numbers, dates, booleans or text.

A `Tally` of the cells' shapes is taken batch by batch and added up, so the decision is the same for a file
read whole and for one read in pieces.
"""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..data.columns import UNKNOWN
from ..errors import InputError, Option, warn, with_options
from . import spelling
from .options import Reading
from .spelling import DATE_SHAPES, NUMBER_SHAPES, OTHER_SHAPES, matches

_PROBE = 64  # Cells tried before a whole batch is: Arrow is slow to refuse many cells.
_SURELY_POINT = re.compile(r"-?(0\.\d+|\d+\.(\d\d?|\d{4,}))")  # It cannot be read as thousands.
_NOT_WORDS = spelling.any_of([NUMBER_SHAPES["either mark"], *OTHER_SHAPES.values(), DATE_SHAPES["date"]])
_FEW = 50  # By judgement: more distinct numbers than this are a measurement, however they are written.
_MARKS = {"point": ".", "comma": ","}


@dataclass
class Tally:
    """How many cells of a column have each shape, with an example of each and the units seen."""

    counts: Counter[str] = field(default_factory=Counter)
    examples: dict[str, str] = field(default_factory=dict)
    units: Counter[str] = field(default_factory=Counter)
    zoned: str = ""  # The last, as text, of the dates that have an offset from UTC.
    codes: bool = False
    few: frozenset[str] | None = frozenset()  # The distinct cells, or None once they are more than `_FEW`.

    def __add__(self, other: "Tally") -> "Tally":
        units = Counter(dict((self.units + other.units).most_common(3)))
        counts, examples = self.counts + other.counts, other.examples | self.examples
        few = None if self.few is None or other.few is None else self.few | other.few
        few = few if len(few or ()) <= _FEW else None
        return Tally(counts, examples, units, max(self.zoned, other.zoned), self.codes or other.codes, few)

    @property
    def shapes(self) -> set[str]:
        return set(+self.counts) - {"gap", "unknown"}

    @property
    def unit(self) -> str:
        return max(self.units, key=self.units.__getitem__, default="")


def tally(cells: pa.Array) -> Tally:
    """Count the shapes of one batch of a column's cells."""
    if plain := _tally_plain_numbers(cells) or _tally_plain_numbers(cells := spelling.trimmed(cells)):
        return plain
    written, counts = pc.value_counts(cells.drop_null()).flatten()
    result = Tally(Counter(gap=cells.null_count), codes=spelling.has_codes(written), few=_few(written))
    worded = matches(written, "^[A-Za-z]") & ~matches(written, _NOT_WORDS)  # Spared the other patterns.
    result.counts["text"] = int(counts.to_numpy()[worded].sum())
    written, counts = written.filter(~worded), counts.to_numpy()[~worded]
    bare, units = spelling.split_units(written)
    left = np.arange(len(written))
    others = OTHER_SHAPES if matches(written, spelling.any_of(OTHER_SHAPES.values())).any() else {}
    for shape, pattern in (others | NUMBER_SHAPES | DATE_SHAPES).items():
        if not len(left):
            break
        found = matches((bare if shape in NUMBER_SHAPES else written).take(left), pattern)
        if shape in DATE_SHAPES and found.any():  # 30 February is stray text.
            dates = written.take(left[found])
            found[found] = spelling.to_dates(dates, shape).is_valid().to_numpy(zero_copy_only=False)
            result.counts["short year"] += int(matches(dates, spelling.SHORT_YEAR).any())
            result.zoned = max([result.zoned, *dates.filter(matches(dates, spelling.OFFSET)).to_pylist()])
        places, left = left[found], left[~found]
        if len(places):
            result.counts[shape] += int(counts[places].sum())
            result.examples[shape] = written[places[0]].as_py()
        if shape in NUMBER_SHAPES:
            unit, times = pc.value_counts(units.take(places)).flatten()
            result.units.update(dict(zip(unit.to_pylist(), times.to_pylist(), strict=True)))
    result.counts["text"] += int(counts[left].sum())
    return result


def tally_labels(cells: pa.Array) -> Tally:
    """Labels are numbers only if that changes no cell: 7 and 007, or 1.1 and 1.10, differ."""
    whole = _cast(cells, pa.int64())
    if whole is not None and not whole.null_count and whole.cast(pa.string()).equals(cells):
        return Tally(Counter(whole=len(cells)))
    return Tally(Counter(text=len(cells)), codes=spelling.has_codes(spelling.trimmed(cells).drop_null()))


def _tally_plain_numbers(cells: pa.Array) -> Tally | None:
    """The tally of a batch that Arrow reads as it stands, which spares most files the patterns."""
    filled = len(cells) - cells.null_count
    if (whole := _cast(cells, pa.int64())) is not None:
        shape, example = "whole", ""
        if not filled or max(map(abs, pc.min_max(whole).as_py().values())) >= 10**15:
            return None
    else:
        shape = "point"
        example = next(filter(_SURELY_POINT.fullmatch, filter(None, cells[:_PROBE].to_pylist())), "")
        if not example or _cast(cells, pa.float64()) is None:
            return None
    if _has_leading_zeros(cells):  # Arrow takes 001 and 0x1A for numbers.
        return None
    counts, few = Counter({shape: filled, "gap": cells.null_count}), _few(cells) if example else frozenset()
    return Tally(counts, {shape: example}, Counter({"": filled}), few=few)


def _few(cells: pa.Array) -> frozenset[str] | None:
    if len(cells[: 4 * _FEW].unique()) > _FEW or len(distinct := cells.unique()) > _FEW:
        return None
    return frozenset(distinct.drop_null().to_pylist())


def _has_leading_zeros(cells: pa.Array) -> bool:
    """On the bytes themselves, which takes a fraction of the time of Arrow's text functions."""
    _, offsets, data = cells.buffers()
    starts = np.frombuffer(offsets, np.int32, len(cells) + 1, 4 * cells.offset)
    text, longer = np.frombuffer(data, np.uint8), starts[:-1][np.diff(starts) > 1]
    return bool(((text[longer] == ord("0")) & (text[longer + 1] > ord("."))).any())


def _cast(cells: pa.Array, target: pa.DataType) -> pa.Array | None:
    try:
        cells[:_PROBE].cast(target)
        return cells.cast(target)
    except pa.ArrowInvalid:
        return None


def decide(name: str, parts: Sequence[Tally], reading: Reading) -> str:
    """The kind of a column, from its tally in each file.

    It is "integer", "number", "spoiled number", "date", "spoiled date", "boolean" or "text".
    """
    column = sum(parts, Tally())
    shapes, counts = column.shapes, column.counts
    if reading.fitted.first_release and "code" in shapes:
        shapes = shapes - {"code"} | {"point"}
    if shapes == {"whole"} and set(column.units) <= {""} and not counts["gap"] + counts["unknown"]:
        return "integer"
    if (
        name in reading.labels
        or name in reading.categorical
        or ("long" in shapes and shapes <= {"whole", "long"})
    ):
        return "text"
    if shapes == {"boolean"}:
        return "boolean"
    if shapes and shapes <= {*DATE_SHAPES, "short year"}:
        return "spoiled date" if counts["unknown"] or counts["short year"] else "date"
    if shapes <= set(NUMBER_SHAPES):
        mixed = len(column.units) > 1 or any(part.shapes >= set(_MARKS) for part in parts)
        refused = reading.decimal and any(_MARKS[shape] != reading.decimal for shape in shapes & set(_MARKS))
        return (
            "spoiled number" if mixed or refused else "text" if _merges(name, column, reading) else "number"
        )
    mostly = 2 * sum(counts[shape] for shape in NUMBER_SHAPES) > sum(counts[shape] for shape in shapes)
    return "spoiled number" if mostly and "code" not in shapes else "text"


def _merges(name: str, column: Tally, reading: Reading) -> bool:
    """Whether reading what may be codes as numbers would make one value of two, as of 1.1 and 1.10."""
    if reading.decimal or not (reading.untyped is None or name in reading.untyped):
        return False
    padded = (cell for cell in column.few or () if re.fullmatch(r"\d+\.\d*[1-9]0+", cell))
    if not (twin := min((cell for cell in padded if cell.rstrip("0") in (column.few or ())), default="")):
        return False
    problem = (
        f"Column {name!r} has both {twin.rstrip('0')} and {twin}. If they are codes, pass ",
        Option("categorical", name),
        *with_options(", and if they are one number, {decimal}.", decimal="."),
    )
    if reading.untyped is not None:
        raise InputError(*problem)
    warn(*problem, " It was left as text.")
    return True


def decimal_mark(name: str, column: Tally, others: Collection[Tally], reading: Reading) -> str | None:
    """A column's decimal mark in one file, or None if it has no marks. `others` are the file's numbers."""
    unsure = column.shapes & {"point or thousands", "comma or thousands"}
    if reading.decimal or not column.shapes & {*unsure, *_MARKS}:
        return reading.decimal
    if column.shapes & set(_MARKS):
        return "," if column.counts["comma"] > column.counts["point"] else "."
    # A workbook has no separator, and its stored numbers say nothing of those typed as text.
    if reading.separator and len(proven := sum(others, Tally()).shapes & set(_MARKS)) == 1:
        return _MARKS[proven.pop()]
    # 987 beside 1.234 is how thousands look, unless commas separate the file.
    suspect = reading.shows_commas or (reading.separator != "," and "whole" in column.shapes)
    if reading.fitted.decimal or (unsure == {"point or thousands"} and not suspect):
        return reading.fitted.decimal or "."
    raise InputError(
        f"Column {name!r} holds numbers such as {column.examples[min(unsure)]}, where the mark may stand "
        "before decimals or between thousands, and no other cell settles it. Name the decimal mark: ",
        *(Option("decimal", "."), " or ", Option("decimal", ","), "."),
    )


def date_order(name: str, dates: Tally, given: str | None, fitted: str | None = None) -> str | None:
    """Whether dates have the day ("dmy") or the month ("mdy") first, or None if none needs it."""
    proven = dates.shapes & {"dmy", "mdy"}
    if len(proven) == 2:
        raise InputError(
            f"Column '{name}' mixes dates with the day first ({dates.examples['dmy']}) and the month first "
            f"({dates.examples['mdy']}). Write them all one way, best as 2024-01-31."
        )
    if given and proven - {given}:
        example = dates.examples[proven.pop()]
        raise InputError(
            f"Column '{name}' holds the date {example}, which does not fit ", Option("date_order", given), "."
        )
    if (order := given or min(proven, default=fitted)) or "either order" not in dates.shapes:
        return order
    raise InputError(
        f"Column '{name}' holds dates such as {dates.examples['either order']}, and no date settles whether ",
        *with_options("the day or the month comes first. Pass {date_order} or ", date_order="dmy"),
        *(Option("date_order", "mdy"), "."),
    )


def convert(cells: pa.Array, name: str, kind: str, column: Tally, reading: Reading) -> pa.Array:
    """The values of one batch of a column's cells. `reading` has their decimal mark and date order."""
    decimal, target = reading.decimal or ".", pa.int64() if kind == "integer" else pa.float64()
    if kind in ("integer", "number") and decimal == "." and (plain := _cast(cells, target)) is not None:
        return plain
    if kind == "text":
        levels = reading.labels.get(name, ())
        known = {*levels, *["NA"] * (column.codes and not reading.fitted.first_release)}
        gaps = [gap for gap in (*spelling.MISSING, *spelling.ERROR_CELLS) if gap not in known]
        gaps = [""] if reading.has_no_markers(name) else gaps
        cells = spelling.normalised(spelling.trimmed(cells, gaps))
        if (levels or name in reading.categorical) and not any(level.endswith(".0") for level in levels):
            # Exports write whole codes as 2.0 once one is missing.
            return pc.replace_substring_regex(cells, r"^(-?\d+)\.0$", r"\1")
        return cells
    cells = spelling.trimmed(cells)
    if kind in ("integer", "number") and (plain := _cast(spelling.with_point(cells, decimal), target)):
        return plain
    cells = spelling.without_gaps(cells)
    if kind == "spoiled date":  # It stays text, for `durations` to settle the century or name the cells.
        return cells
    unknown = matches(cells, OTHER_SHAPES["unknown"])
    cells = spelling.blank_out(cells, unknown)
    if kind == "date":
        zone = spelling.zone_of(column.zoned)
        return spelling.to_dates(cells, reading.date_order, zone).cast(pa.timestamp("us", zone))
    if kind == "boolean":
        return pc.equal(pc.utf8_lower(cells), "true")
    bare, units = spelling.split_units(cells)
    numbers = spelling.with_point(bare, decimal)
    if column.unit == "%" and not reading.fitted.first_release:
        # As a workbook stores it. Moving the point in the text rounds only once.
        padded = pc.replace_substring_regex(numbers, r"^(-?)(?:(\d+)\.?|\.)", r"\1000\2.")
        numbers = pc.replace_substring_regex(padded, r"^(-?)0*(\d+)(\d\d)\.", r"\1\2.\3")
    if kind != "spoiled number":
        return pc.if_else(unknown, UNKNOWN, numbers.cast(target)) if unknown.any() else numbers.cast(target)
    # It stays text, with its numbers spelled plainly, so that only the stray cells get the blame.
    patterns = [pattern for shape, pattern in NUMBER_SHAPES.items() if _MARKS.get(shape, decimal) == decimal]
    good = matches(bare, spelling.any_of(patterns)) & matches(units, f"^{re.escape(column.unit)}$")
    return pc.if_else(good, numbers, cells)
