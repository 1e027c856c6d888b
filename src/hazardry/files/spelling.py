"""How people write numbers, dates and gaps in cells, and the values that they mean.

Every function takes an Arrow array of text and works on all its cells at once.
"""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Literal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ..arrays import Bools

SPACES = " \t\r\n\0\u00a0\u2009\u202f\u200b\u3000\ufeff"
# A spreadsheet's failed formula is a gap, except among dates, where a gap would mean "still active".
ERROR_CELL = "#N/A"
ERROR_CELLS = [ERROR_CELL, "#NV"]
MISSING = ["", "NA", "N/A", "n/a", *ERROR_CELLS, "NaN", "nan", "NULL", "null", "<NA>", "NaT", "\\N"]
# Among numbers or dates these are gaps too. Among words, "None" and "-" may well be levels.
GAP = (
    r"(?i)^(n\.?/?a\.?|nan|null|none|missing|[.?\x{2013}\x{2014}]|-+"
    r"|(0000-00-00|(2999|4712|9999)-12-31|(31.12|12.31).9999).*)$"  # Databases' ways to say "no date".
)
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
OTHER_SHAPES = {"gap": GAP, "boolean": r"(?i)^(true|false)$"}


def any_of(patterns: Iterable[str]) -> str:
    return "|".join(f"(?:{pattern})" for pattern in patterns)


def matches(cells: pa.Array, pattern: str) -> Bools:
    """Which cells match a regular expression. Missing cells do not."""
    found = pc.match_substring_regex(cells, pattern).fill_null(False)
    return np.asarray(found.to_numpy(zero_copy_only=False), dtype=bool)


def blank_out(cells: pa.Array, gaps: pa.Array | Bools) -> pa.Array:
    """The cells, missing where `gaps` is true."""
    return pc.if_else(gaps, pa.scalar(None, cells.type), cells)


def trimmed(cells: pa.Array) -> pa.Array:
    """Cells without surrounding spaces, and missing where they spell a gap in any kind of column."""
    cells = pc.utf8_trim(cells, SPACES)
    return blank_out(cells, pc.is_in(cells, pa.array(MISSING, cells.type)))


def error_cells(cells: pa.Array) -> pa.Array:
    """Which untrimmed cells hold a spreadsheet's error."""
    return pc.is_in(pc.utf8_trim(cells, SPACES), pa.array(ERROR_CELLS, cells.type))


def without_gaps(cells: pa.Array) -> pa.Array:
    """Trimmed cells of a column that is not words, missing where they spell a gap."""
    return blank_out(cells, matches(cells, GAP))


def normalised(cells: pa.Array, form: Literal["NFC", "NFKC"] = "NFC") -> pa.Array:
    """One Unicode spelling for each text: macOS stores an accent apart from its letter."""
    if pc.all(pc.string_is_ascii(cells), min_count=0).as_py():
        return cells
    coded = cells.dictionary_encode()
    distinct = [unicodedata.normalize(form, text) for text in coded.dictionary.to_pylist()]
    return pa.array(distinct, cells.type).take(coded.indices)


def misspellings(words: Counter[str]) -> dict[str, str]:
    """Map "BASIC" and "basic." to "basic", if that is the commonest way to write the word.

    Case is left alone where it may carry meaning, as in the genotypes Aa and AA, or AaBb and AABB.
    """
    spellings: dict[str, list[str]] = {}
    for word in sorted(words, key=lambda word: (-words[word], word)):
        spellings.setdefault(_word_key(word), []).append(word)
    if any(re.fullmatch(r"(?i)(([a-z])\2)+", key) and len(found) > 1 for key, found in spellings.items()):
        return {}
    return {typo: usual for key, (usual, *others) in spellings.items() if len(key) > 2 for typo in others}


def respelled(words: Iterable[str], known: Sequence[str]) -> dict[str, str]:
    """Map each unknown word to the one known level of which it is a misspelling."""
    keys = Counter(map(_word_key, known))
    levels = {key: level for level in known if keys[key := _word_key(level)] == 1 and len(key) > 2}
    return {word: levels[_word_key(word)] for word in words if _word_key(word) in levels}


def _word_key(word: str) -> str:
    return unicodedata.normalize("NFKC", word).rstrip(".").casefold()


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


def to_dates(cells: pa.Array, order: str) -> pa.Array:
    """Timestamps, in UTC where a cell has an offset, and missing where it is no date of the calendar."""
    coded = cells.dictionary_encode()
    text = coded.dictionary
    for years, century in ((r"69|[7-9]\d", "19"), (r"\d\d", "20")):  # The POSIX rule for two-digit years.
        text = pc.replace_substring_regex(text, rf"^(\d\d?[-/.]\d\d?[-/.])({years})\b", rf"\1{century}\2")
    year_first = r"\3-\2-\1" if order == "dmy" else r"\3-\1-\2"
    text = pc.replace_substring_regex(text, r"^(\d\d?)[-/.](\d\d?)[-/.](\d{4}),?", year_first)
    worded = matches(text, rf"(?i){_MONTH}|[ap]m|UTC")  # Only these need the slow, general parser.
    zoned = matches(text, r":.*([-+]\d|Z)")  # Kept apart: pandas 2 lends one cell's offset to the next.
    dates = np.empty(len(text), dtype="datetime64[us]")
    for form, group in (("ISO8601", ~worded & zoned), ("ISO8601", ~worded & ~zoned), ("mixed", worded)):
        if group.any():
            parsed = pd.to_datetime(text.filter(group).to_pylist(), format=form, errors="coerce", utc=True)
            dates[group] = parsed.tz_localize(None).to_numpy()
    return pa.array(dates, mask=np.isnat(dates)).take(coded.indices)
