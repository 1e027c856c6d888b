"""Columns that only look like covariates: measurements with stray text, and identifiers."""

import re
import unicodedata

import numpy as np

from .. import limits
from ..errors import InputError, Option, Part, listing
from .columns import level_numbers

# Round numbers, set by judgement.
_MANY_NUMBERS = 10  # more distinct numbers than this make a measurement, not a category
_FEWEST_IDS = 20  # fewer values may all differ by chance
_DISTINCT_SHARE = 0.8  # of subjects: a category with more levels than this has nothing to pool
_FEWEST_ROW_NUMBERS, _ROW_NUMBER_SPAN = 50, 1.05  # a long run of whole numbers with few gaps counts rows
_AMOUNT = re.compile(r"[-+]?[$€£¥]?[-+]?[\d.,]*\d( ?[%$€£¥]| [^\W\d]+)?")  # perhaps with a unit
_OPEN_CLASS = re.compile(r"\d+\+")  # "3+" ends a scale of counts
_IDENTIFIER_NAME = re.compile(
    r"(?i:(^|[^a-z])(p?id|uu?id|key|row|obs|index|serial)([^a-z]|$))"
    r"|[a-z]I[dD]$"
    r"|(?i:^(subject|subj|patient|pat|customer|account|user|unit|case|record)[ _.]?(id|no|nr|num|number)?$)"
)


class MeasurementAsText(InputError):
    """A text column that is mostly numbers. Its cells are named by a further look at the data."""

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self.name = name

    @property
    def parts(self) -> tuple[Part, ...]:
        return (
            f"Covariate '{self.name}' holds many numbers stored as text. "
            "Convert it to numbers in one unit, or give it ",
            Option("categorical", python="a categorical type"),
            " if they are codes.",
        )


def check_not_measurement(name: str, levels: tuple[str, ...]) -> None:
    """For text that no type declares a category. Stray cells and stray spellings would become levels."""
    plain = ~np.isnan(level_numbers(tuple(level.replace(",", ".") for level in levels)))
    amounts = sum(
        bool(number or _AMOUNT.fullmatch(level)) for number, level in zip(plain, levels, strict=True)
    )
    stray = any(not _OPEN_CLASS.fullmatch(levels[k]) for k in np.flatnonzero(~plain))
    stray &= not any(re.match(r"0\d", level) for level in levels)  # 01, 02 and "other" are codes
    if (amounts > _MANY_NUMBERS and amounts > len(levels) / 2) or (stray and plain.sum() > len(levels) / 2):
        raise MeasurementAsText(name)
    spellings: dict[str, str] = {}
    for level in levels if len(levels) <= limits.CATEGORY_LEVELS else ():
        word = unicodedata.normalize("NFKC", level).rstrip(".").casefold()
        if len(word) > 2 and (other := spellings.setdefault(word, level)) != level:  # Aa and AA are genotypes
            raise InputError(
                f"Covariate '{name}' has the levels {other!r} and {level!r}, which look like one word. "
                "Spell them alike, or if they do differ give the column ",
                *(Option("categorical", python="a categorical type"), "."),
            )


def check_level_count(name: str, levels: tuple[str, ...]) -> None:
    if len(levels) > limits.CATEGORY_LEVELS:
        check_not_measurement(name, levels)
        raise InputError(
            f"Covariate '{name}' has more than the limit of {limits.CATEGORY_LEVELS:,} levels "
            f"({listing(levels, 3)}). If it is an identifier, leave it out; otherwise group its levels."
        )


def check_text_not_identifier(name: str, levels: tuple[str, ...], subjects: int) -> None:
    if len(levels) >= _FEWEST_IDS and len(levels) > _DISTINCT_SHARE * subjects:
        _refuse_identifier(name, listing(levels, 3))


def check_number_not_identifier(name: str, low: float, high: float, subjects: int) -> None:
    """For a named column of whole numbers that never repeat."""
    counts_rows = subjects >= _FEWEST_ROW_NUMBERS and high - low + 1 <= _ROW_NUMBER_SPAN * subjects
    if counts_rows or (subjects >= _FEWEST_IDS and _IDENTIFIER_NAME.search(name)):
        _refuse_identifier(name, f"{low:.0f} to {high:.0f}")


def _refuse_identifier(name: str, examples: str) -> None:
    raise InputError(
        f"Covariate '{name}' looks like an identifier: nearly every subject has its own value ({examples}). "
        f"Leave it out of the covariates; to group rows into subjects, pass it as ",
        Option("id"),
        ".",
    )
