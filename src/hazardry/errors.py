"""The errors and warnings that users meet, and the wording they share."""

import importlib
import inspect
import warnings
from collections.abc import Iterable
from itertools import islice
from numbers import Real
from pathlib import Path
from types import ModuleType

_PACKAGE = str(Path(__file__).parent)


class InputError(ValueError):
    """The data, a file or a setting cannot be used. The message says where, and what to do."""


class HazardryWarning(UserWarning):
    """The result stands, but deserves care: few events, no convergence, a member that failed."""


def warn(message: str) -> None:
    """Raise a HazardryWarning at the caller's first frame outside this package."""
    frame, level = inspect.currentframe(), 1
    while frame is not None and frame.f_code.co_filename.startswith(_PACKAGE):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, HazardryWarning, stacklevel=level)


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
