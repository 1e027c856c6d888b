"""Finding the columns that a user names among those that a file has."""

import difflib
import unicodedata
from collections.abc import Iterable, Sequence

from ..errors import InputError, listing


def tidy(name: str) -> str:
    """A column name without stray spaces, line breaks or a byte-order mark."""
    return " ".join(unicodedata.normalize("NFC", name).replace("\ufeff", "").split())


def folded(name: str) -> str:
    """What two spellings of one name have in common."""
    return tidy(name).casefold()


def names_held(row: Iterable[str], wanted: Iterable[str] | None) -> int:
    """How many of the wanted names a row holds."""
    return len(set(map(folded, wanted)).intersection(map(folded, row))) if wanted else 0


def as_names(columns: str | Iterable[str]) -> tuple[str, ...]:
    """One column's name or several, each once."""
    return (columns,) if isinstance(columns, str) else tuple(dict.fromkeys(columns))


def find_columns(wanted: Iterable[str] | None, names: Sequence[str], where: str) -> dict[str, int]:
    """The position in `names` of each wanted column, keyed by the user's spelling. None wants them all.

    An exact match wins; otherwise letter case and stray spaces are ignored.
    """
    if wanted is None:
        wanted = [name for name in names if name]
    keys = [folded(name) for name in names]
    found = {}
    for name in wanted:
        key = folded(name)
        alike = [place for place, other in enumerate(keys) if other == key]
        places = [place for place in alike if names[place] == name] or alike
        if not places:
            close = difflib.get_close_matches(key, keys, n=1)
            guess = f" Did you mean {names[keys.index(close[0])]!r}?" if close else ""
            known = listing((repr(other) for other in names if other), 30)
            raise InputError(f"{where} has no column {name!r}.{guess} Its columns are {known}.")
        if len(places) > 1:
            raise InputError(
                f"{where} has {len(places)} columns named {name!r} "
                f"(columns {listing(place + 1 for place in places)}). Rename all but one."
            )
        found[name] = places[0]
    return found
