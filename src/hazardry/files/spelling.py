"""How people write numbers, dates and gaps in cells, and the values that they mean.

Every function takes an Arrow array of text and works on all its cells at once.
"""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from datetime import tzinfo
from typing import Literal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from ..arrays import Bools

Dates = NDArray[np.datetime64]
Zone = tzinfo | str | None

SPACES = " \t\r\n\0\u00a0\u2009\u202f\u200b\u3000\ufeff"
MISSING = ["", "NA", "N/A", "n/a", "NaN", "nan", "NULL", "null", "<NA>", "NaT", "\\N"]
ERROR_CELLS = ["#N/A", "#NV", "#REF!", "#VALUE!", "#DIV/0!", "#NAME?", "#NUM!"]
_UNIT = r"^(?P<sign>[-(]?)(?P<before>[$€£¥]?) ?(?P<digits>.*?)(?P<after> ?[%$€£¥]| [\pL°/]+)?$"
_EXPONENT = r"([eE][-+]?\d+)?"
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_CLOCK = r"(,?[ T]\d\d?:\d\d(:\d\d(\.\d+)?)?( ?[ap]m)?( ?(Z|UTC|[-+]\d\d(:?\d\d)?))?)?$"
_UP_TO_12, _OVER_12, _YEAR = r"(0?[1-9]|1[0-2])", r"(1[3-9]|2\d|3[01])", r"(\d{4}|\d\d)"

# A cell has the shape of the first pattern that it matches.
NUMBER_SHAPES = {
    "whole": r"^[-+]?\d{1,15}$",
    "long": r"^[-+]?\d+$",  # More digits than a float is sure to hold.
    "point or thousands": r"^[-+]?[1-9]\d{0,2}\.\d{3}$",
    "comma or thousands": r"^[-+]?[1-9]\d{0,2},\d{3}$",
    "either mark": r"(?i)^[-+]?(inf|infinity|\d+e[-+]?\d+)$",
    "point": rf"^[-+]?((\d+\.\d*|\.\d+){_EXPONENT}|[1-9]\d{{0,2}}(,\d{{3}})+(\.\d*)?)$",
    "comma": rf"^[-+]?((\d+,\d+|,\d+){_EXPONENT}|[1-9]\d{{0,2}}(\.\d{{3}})+(,\d+)?)$",
}
DATE_SHAPES = {
    "date": (
        rf"(?i)^(\d{{4}}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/ ]?{_MONTH}[-/ ]?{_YEAR}|{_MONTH} \d\d?,? \d{{4}})"
        + _CLOCK
    ),
    "dmy": rf"(?i)^{_OVER_12}[-/.]{_UP_TO_12}[-/.]{_YEAR}{_CLOCK}",
    "mdy": rf"(?i)^{_UP_TO_12}[-/.]{_OVER_12}[-/.]{_YEAR}{_CLOCK}",
    "either order": rf"(?i)^{_UP_TO_12}[-/.]{_UP_TO_12}[-/.]{_YEAR}{_CLOCK}",
}
SHORT_YEAR = rf"(?i)^(\d\d?[-/.]\d\d?[-/.]|\d\d?[-/ ]?{_MONTH}[-/ ]?)(?P<year>\d\d){_CLOCK}"
OFFSET = r":\d\d[^-+]*(?:([-+]\d\d):?(\d\d)?|Z|UTC)$"
# These come first. Among words the first two stay, since "None" and "unknown" may well be levels.
OTHER_SHAPES = {
    "gap": (
        r"(?i)^(n\.?/?a\.?|nan|null|none|[.\x{2013}\x{2014}]|-+"
        r"|(0000-00-00|(2999|4712|9999)-12-31|(31.12|12.31).9999)([ T].*)?)$"  # Databases' "no date".
    ),
    # A gap among numbers, but not among dates, where a gap would mean "still active".
    "unknown": r"(?i)^(\?|\[?(missing|unknown|not (available|applicable|evaluated|reported))\]?)$|"
    + "|".join(f"^{re.escape(cell)}$" for cell in ERROR_CELLS),
    "boolean": r"(?i)^(true|false)$",
    "code": r"^0\d+(\.\d+)?$",
}
_REGIONS = pa.array(["Europe", "Asia", "Africa", "Oceania", "Asia Pacific", "Latin America", "South America"])
_NOT_CODES = r"^([IVX]+[ABC]?|YES|NO|MALE|NONE)$"  # Beside stages and answers, NA is a gap.


def any_of(patterns: Iterable[str]) -> str:
    return "|".join(f"(?:{pattern})" for pattern in patterns)


def matches(cells: pa.Array, pattern: str) -> Bools:
    """Which cells match a regular expression. Missing cells do not."""
    found = pc.match_substring_regex(cells, pattern).fill_null(False)
    return np.asarray(found.to_numpy(zero_copy_only=False), dtype=bool)


def has_codes(cells: pa.Array) -> bool:
    """Whether some cells are codes such as EU, or regions such as Europe, among which NA is one more."""
    if pc.is_in(cells, _REGIONS).true_count:
        return True
    short = cells.filter(pc.less_equal(pc.binary_length(cells), 5))
    return not matches(short.filter(matches(short, "^[A-Z]{2,}$")), _NOT_CODES).all()


def blank_out(cells: pa.Array, gaps: pa.Array | Bools) -> pa.Array:
    """The cells, missing where `gaps` is true."""
    return pc.if_else(gaps, pa.scalar(None, cells.type), cells)


def trimmed(cells: pa.Array, gaps: Sequence[str] = MISSING) -> pa.Array:
    """Cells without surrounding spaces, and missing where they spell a gap in any kind of column."""
    cells = pc.utf8_trim(cells, SPACES)
    return blank_out(cells, pc.is_in(cells, pa.array(gaps, cells.type)))


def without_gaps(cells: pa.Array) -> pa.Array:
    """Trimmed cells of a column that is not words, missing where they spell a gap."""
    return blank_out(cells, matches(cells, OTHER_SHAPES["gap"]))


def normalised(cells: pa.Array, form: Literal["NFC", "NFKC"] = "NFC") -> pa.Array:
    """One Unicode spelling for each text: macOS stores an accent apart from its letter."""
    if pc.all(pc.string_is_ascii(cells), min_count=0).as_py():
        return cells
    coded = cells.dictionary_encode()
    distinct = [unicodedata.normalize(form, text) for text in coded.dictionary.to_pylist()]
    return pa.array(distinct, cells.type).take(coded.indices)


def split_units(cells: pa.Array) -> tuple[pa.Array, pa.Array]:
    """Each cell as a bare signed number, if it is one, and the unit or currency written beside it."""
    if not matches(cells, r"[^-+\d.,eE]|-$").any():
        return cells, pa.repeat(pa.scalar("", cells.type), len(cells))
    cells = pc.replace_substring(normalised(cells, "NFKC"), "\u2212", "-")
    parts = pc.extract_regex(cells, _UNIT)
    sign, before, digits, after = parts.flatten()
    nothing = pa.scalar("", cells.type)
    bare = pc.binary_join_element_wise(sign, digits, nothing)
    bare = pc.replace_substring_regex(bare, r"^\(([\d.,]+)\)$|^([\d.,]+)-$", r"-\1\2")  # As accountants do.
    grouped = matches(bare, r"^-?\d{1,3}([ '\x{2019}]\d{3})+([.,]\d+)?$")
    bare = pc.if_else(grouped, pc.replace_substring_regex(bare, r"[ '\x{2019}]", ""), bare)
    return bare, pc.utf8_trim(pc.binary_join_element_wise(before, after, nothing), " ")


def with_point(bare: pa.Array, decimal: str) -> pa.Array:
    """Bare numbers as programs write them: a decimal point, and nothing between thousands."""
    bare = pc.utf8_ltrim(pc.replace_substring(bare, "," if decimal == "." else ".", ""), "+")
    return pc.replace_substring(bare, ",", ".")


def zone_of(date: str) -> str | None:
    """The offset from UTC that ends a date's text, as +01:00."""
    found = re.search(OFFSET, date)
    return found and f"{found[1] or '+00'}:{found[2] or '00'}"


def in_utc(local: Dates, zone: Zone) -> Dates:
    if zone is None:
        return local
    clock = pd.DatetimeIndex(np.minimum(local, np.datetime64("2200", "us")))  # Zones end before 9999-12-31.
    placed = clock.tz_localize(zone, np.zeros(len(local), dtype=bool), "shift_forward")
    return np.asarray(placed.tz_convert(None), dtype="datetime64[us]")


def to_dates(cells: pa.Array, order: str | None, zone: Zone = None, last_year: int = 2099) -> pa.Array:
    """Timestamps in UTC, and missing where a cell is no date of the calendar.

    A cell with no offset is in `zone`. A year of two digits is the latest that is not after `last_year`.
    """
    coded = cells.dictionary_encode()
    text = coded.dictionary
    if matches(text, SHORT_YEAR).any():

        def in_full(date: re.Match[str]) -> str:
            year = last_year - (last_year - int(date["year"])) % 100
            return f"{date[1]}{year}{date.string[date.end('year') :]}"

        text = pa.array([re.sub(SHORT_YEAR, in_full, date) for date in text.to_pylist()])
    year_first = r"\3-\2-\1" if order == "dmy" else r"\3-\1-\2"
    text = pc.replace_substring_regex(text, r"^(\d\d?)[-/.](\d\d?)[-/.](\d{4}),?", year_first)
    worded = matches(text, rf"(?i){_MONTH}|[ap]m|UTC")  # Only these need the slow, general parser.
    zoned = matches(text, OFFSET)  # Kept apart: pandas 2 lends one cell's offset to the next.
    dates = np.empty(len(text), dtype="datetime64[us]")
    for form, group in (("ISO8601", ~worded & zoned), ("ISO8601", ~worded & ~zoned), ("mixed", worded)):
        if group.any():
            parsed = pd.to_datetime(text.filter(group).to_pylist(), format=form, errors="coerce", utc=True)
            dates[group] = parsed.tz_localize(None).to_numpy()
    dates = np.where(zoned, dates, in_utc(dates, zone))
    return pa.array(dates, mask=np.isnat(dates)).take(coded.indices)
