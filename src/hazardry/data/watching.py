"""A summary of the rows that rides on the first pass that a fit makes anyway."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, fields
from functools import reduce
from typing import Any, Generic, Protocol, Self, TypeVar, cast

from .block import Block
from .source import Source


class Summable(Protocol):
    def __add__(self, other: Self) -> Self: ...


_Summary = TypeVar("_Summary", bound=Summable)
_Result = TypeVar("_Result")
_Sums = TypeVar("_Sums", bound=tuple[Any, ...])


class Watch(Generic[_Summary]):
    """Fit to its `source`. Then `total` is the sum of `summarise` over the blocks."""

    def __init__(self, source: Source, summarise: Callable[[Block], _Summary]) -> None:
        self.data, self.summarise = source.data, summarise
        self.found: _Summary | None = None
        self.source: Source = _Watched(
            **{field.name: getattr(source, field.name) for field in fields(Source)}, watch=self
        )

    def total(self) -> _Summary:
        if self.found is None:
            self.source.total(lambda _: ())
        assert self.found is not None
        return self.found


@dataclass(frozen=True, kw_only=True)
class _Watched(Source):
    watch: Watch[Any]

    @property
    def _is_first(self) -> bool:
        return self.watch.found is None and self.data is self.watch.data

    def map(self, function: Callable[[Block], _Result]) -> Iterator[_Result]:
        return self._watched_map(function) if self._is_first else super().map(function)

    def _watched_map(self, function: Callable[[Block], _Result]) -> Iterator[_Result]:
        summarise, parts = self.watch.summarise, list[Summable]()
        for result, summary in super().map(lambda block: (function(block), summarise(block))):
            parts = [reduce(lambda a, b: a + b, [*parts, summary])]
            yield result
        self.watch.found = parts[0]

    def total(self, function: Callable[[Block], _Sums]) -> _Sums:
        if not self._is_first or isinstance(self.data, Block):  # whose total goes through `map`
            return super().total(function)
        summarise = self.watch.summarise
        *sums, self.watch.found = super().total(lambda block: (*function(block), summarise(block)))
        return cast(_Sums, tuple(sums))
