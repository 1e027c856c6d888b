"""The options that settle what a file leaves open."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypedDict

from ..errors import InputError, Option, check_choice


class ReadingOptions(TypedDict, total=False):
    """The fields of `Reading`, as keyword arguments."""

    separator: str | None
    decimal: str | None
    date_order: str | None
    encoding: str | None
    sheet: str | None
    header_row: int | None
    skip_rows: Sequence[int]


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

    def __post_init__(self) -> None:
        check_choice("decimal", self.decimal, [None, ".", ","])
        check_choice("date_order", self.date_order, [None, "dmy", "mdy"])
        if self.separator in ("tab", "\\t"):  # A real tab is hard to type in a shell.
            object.__setattr__(self, "separator", "\t")
        if self.separator is not None and not (len(self.separator) == 1 and self.separator.isascii()):
            raise InputError("The separator is one character, or 'tab': ", Option("separator", ";"), ".")
        if self.header_row is not None and self.header_row < 1:
            raise InputError("Rows count from 1, as in a spreadsheet: ", Option("header_row", 1), ".")
        try:
            "a".encode(self.encoding or "utf-8")
        except LookupError:
            raise InputError(
                f"{self.encoding!r} is not a known encoding. An example: ", Option("encoding", "cp1252"), "."
            ) from None
