"""The errors and warnings that users meet, and the wording they share."""

import importlib
import inspect
import re
import warnings
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from numbers import Real
from pathlib import Path
from string import Formatter
from types import ModuleType

_PACKAGE = str(Path(__file__).parent)


@dataclass(frozen=True)
class Option:
    """An argument that a message points to. Python and the command line each spell it their own way."""

    name: str
    value: object = None  # None to name it without a value
    python: str | None = None  # what Python has in its place, if that is not an argument of this name

    @property
    def flag(self) -> str:
        """As it is typed on the command line: ``--date-order dmy``."""
        flag = f"--{self.name.replace('_', '-')}"
        if self.value is None or self.value is True:
            return flag
        typed = ",".join(map(str, self.value)) if isinstance(self.value, list) else str(self.value)
        return f"{flag} {typed}" if re.fullmatch(r"[\w.,-]{2,}|\w", typed) else f'{flag} "{typed}"'

    def __str__(self) -> str:
        argument = f"{self.name}={'' if self.value is None else repr(self.value)}"
        return f"{self.python or argument} ({self.flag})"


Part = str | Option  # of a message


def with_options(template: str, **values: object) -> Iterator[Part]:
    """The parts of a fixed text in which ``{unit}`` stands for that option, with any value given for it."""
    for text, name, _, _ in Formatter().parse(template):
        yield text
        if name:
            yield Option(name, values.get(name))


class _Message(Exception):
    """Made of text and the options that it points to."""

    def __init__(self, *parts: Part) -> None:
        super().__init__(*parts)

    @property
    def parts(self) -> tuple[Part, ...]:
        return self.args

    def __str__(self) -> str:
        return "".join(map(str, self.parts))

    def for_command_line(self) -> str:
        return "".join(part.flag if isinstance(part, Option) else part for part in self.parts)


class InputError(_Message, ValueError):
    """The data, a file or a setting cannot be used. The message says where, and what to do."""


class HazardryWarning(_Message, UserWarning):
    """The result stands, but deserves care: few events, no convergence, a member that failed."""


def warn(*parts: Part) -> None:
    """Raise a HazardryWarning at the caller's first frame outside this package."""
    frame, level = inspect.currentframe(), 1
    while frame is not None and frame.f_code.co_filename.startswith(_PACKAGE):
        frame, level = frame.f_back, level + 1
    warnings.warn(HazardryWarning(*parts), stacklevel=level)


def listing(items: Iterable[object], most: int = 5) -> str:
    """The first few items as text: ``a, b, c, ...``."""
    head = [str(item) for item in islice(items, most + 1)]
    return ", ".join(head[:most] + ["..."] * (len(head) > most))


def check_choice(name: str, value: object, choices: Iterable[object]) -> None:
    """Refuse a setting that is not one of its choices."""
    known = list(choices)
    if value not in known:
        raise InputError(f"{name}={value!r} is not known. Choose from {listing(map(repr, known), 20)}.")


def check_level(level: object) -> float:
    """Refuse what cannot be the level of an interval."""
    if not isinstance(level, Real) or not 0 < float(level) < 1:
        raise InputError(f"level must lie between 0 and 1, such as 0.95, not {level!r}.")
    return float(level)


def require(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say how to install it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise ImportError(
            f"This needs {module}, from hazardry's '{extra}' extra. "
            f'In a checkout of hazardry, run: pip install ".[{extra}]"'
        ) from error
