"""Rows that many fits are read on, so that what the fits have in common is worked out once."""

from collections.abc import Callable, Hashable
from typing import Any, TypeVar, cast

from ..arrays import Floats

_Part = TypeVar("_Part")


class SharedRows:
    """Coded rows `x`. The draws of a fit share most of their parts: a basis, a forest, a network."""

    def __init__(self, x: Floats) -> None:
        self.x = x
        self._parts: dict[Hashable, Any] = {}

    def part(self, source: Hashable, evaluate: Callable[[Floats], _Part]) -> _Part:
        """`evaluate(x)`, which must depend on `source` alone. It is kept, so never write to it.

        A frozen dataclass with `eq=False` makes a good source: draws still share it after saving.
        """
        if source not in self._parts:
            self._parts[source] = evaluate(self.x)
        return cast(_Part, self._parts[source])
