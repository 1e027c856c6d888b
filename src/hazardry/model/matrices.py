"""Draws as matrices. Draws of one shape are stored as one record, with a line a draw in what varies."""

from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np

from .. import limits

_MATRIX = "matrix"


class Record(dict[str, Any]):
    """Named values. `kind` is set where several classes could stand, as for each sort of `Fit`."""

    def __init__(self, kind: str | None, fields: Mapping[str, Any]) -> None:
        super().__init__(fields)
        self.kind = kind


def stacked(draws: Sequence[Any]) -> list[Record]:
    """A group for each shape: the `numbers` of its draws, and one `fit` that stands for them all."""
    groups = defaultdict(list)
    for number, draw in enumerate(draws):
        groups[_shape(draw)].append(number)
    return [
        Record(None, {"numbers": np.array(numbers), "fit": _stack([draws[k] for k in numbers])})
        for numbers in groups.values()
    ]


def _shape(value: Any) -> Hashable:
    """The same for values that differ only in the content of a fit's own arrays."""
    if isinstance(value, Record):
        return (value.kind, *map(_shape, value.values())) if value.kind else id(value)
    if isinstance(value, tuple):
        return tuple(map(_shape, value))
    return (value.shape, value.dtype) if isinstance(value, np.ndarray) else value


def _stack(values: Sequence[Any]) -> Any:
    first = values[0]
    if all(value is first for value in values):
        return first
    if isinstance(first, Record):
        return Record(first.kind, {name: _stack([value[name] for value in values]) for name in first})
    if isinstance(first, np.ndarray):
        distinct: dict[bytes, int] = {}
        picks = np.array([distinct.setdefault(value.tobytes(), len(distinct)) for value in values])
        lines = np.frombuffer(b"".join(distinct), first.dtype).reshape(len(distinct), *first.shape)
        return Record(_MATRIX, {"lines": lines, "picks": picks}) if len(distinct) > 1 else first
    return tuple(map(_stack, zip(*values, strict=True))) if isinstance(first, tuple) else first


def unstacked(groups: Sequence[Record]) -> tuple[Record, ...]:
    numbers = [number for group in groups for number in group["numbers"].tolist()]
    if sorted(numbers) != list(range(len(numbers))) or len(numbers) > limits.DRAWS:
        raise ValueError("the draws are not numbered in turn")
    draws = [_line(group["fit"], k) for group in groups for k in range(len(group["numbers"]))]
    return tuple(draws[k] for k in np.argsort(numbers))


def _line(value: Any, k: int) -> Any:
    if isinstance(value, Record) and value.kind == _MATRIX:
        return value["lines"][value["picks"][k]]
    if isinstance(value, Record) and value.kind:
        return Record(value.kind, {name: _line(item, k) for name, item in value.items()})
    return tuple(_line(item, k) for item in value) if isinstance(value, tuple) else value
