"""Between the objects of a fitted model and records: the plain data that a file holds.

A dataclass is recorded as its fields, and read back by their annotations. Nothing else is trusted: a
record's `check` must rule out every shape that a compiled loop could not take.
"""

import dataclasses
from collections.abc import Callable, Mapping
from enum import Enum
from functools import cache
from types import NoneType, UnionType
from typing import Any, TypeVar, Union, get_args, get_origin, get_type_hints

import numpy as np
from numpy.typing import NDArray

from ..arrays import Bools, Floats, Ints
from ..errors import InputError
from .fit import Fit
from .matrices import Record, stacked, unstacked

_Class = TypeVar("_Class", bound=type)
_CLASSES: dict[str, Any] = {}
_KINDS: dict[type, str] = {}
_DTYPES: dict[object, type] = {Floats: np.float64, Ints: np.int64, Bools: np.bool_}


def storable(kind: str) -> Callable[[_Class], _Class]:
    """Let a file name this class, by a name that must never change: an estimator, a model, or a `Fit`.

    One that is no dataclass supplies `_to_record()`, giving a dict, and the class method `_from_record`.
    """

    def register(cls: _Class) -> _Class:
        _CLASSES[kind], _KINDS[cls] = cls, kind
        return cls

    return register


def storable_kinds() -> dict[str, type]:
    """The classes imported so far that a file may name."""
    return dict(_CLASSES)


def expect(*conditions: object) -> None:
    if not all(conditions):
        raise ValueError("a record does not hold together")


def increasing(values: Floats, fewest: int = 2) -> bool:
    """Whether these can be edges or knots."""
    finite = values.ndim == 1 and len(values) >= fewest and np.isfinite(values).all()
    return bool(finite and (np.diff(values) > 0).all())


def positions(values: NDArray[Any] | tuple[int, ...], count: int, least: int = 0) -> bool:
    """Whether these all lie from `least` up to `count`."""
    return bool(np.all(np.greater_equal(values, least) & np.less(values, count)))


def to_record(root: object) -> object:
    made: dict[int, tuple[object, Record]] = {}  # holds each object, so that its id is not reused

    def convert(value: Any) -> object:
        if isinstance(value, np.generic | Enum):
            return value.name if isinstance(value, Enum) else value.item()
        if isinstance(value, NoneType | int | float | str):
            return value
        if isinstance(value, np.ndarray) and value.dtype.kind in "biuf":
            return value
        if isinstance(value, list | tuple):
            return type(value)(map(convert, value))
        if isinstance(value, dict):
            return {key: convert(item) for key, item in value.items()}
        if id(value) not in made:
            fields = {name: convert(item) for name, item in _fields(value).items()}
            if isinstance(draws := fields.get("draws"), tuple):
                fields["draws"] = stacked(draws)
            made[id(value)] = value, Record(_KINDS.get(type(value)), fields)
        return made[id(value)][1]

    return convert(root)


def _fields(value: Any) -> Mapping[str, object]:
    if type(value) in _KINDS and hasattr(value, "_to_record"):
        return dict(value._to_record())
    if type(value) in _KINDS or (dataclasses.is_dataclass(value) and _is_part(type(value))):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    raise InputError(
        f"A {type(value).__name__} cannot be saved: a model file holds data only, so it takes hazardry's own "
        "estimators alone. Fit the model without it, or keep it with pickle."
    )


def _is_part(cls: type) -> bool:
    return cls.__module__.startswith("hazardry.") and not issubclass(cls, Fit)


def from_record(root: object, class_of: Callable[[str], type] = _CLASSES.__getitem__) -> object:
    return _Builder(class_of).build(root, object, covariates=0)


class _Builder:
    def __init__(self, class_of: Callable[[str], type]) -> None:
        self._class_of = cache(class_of)
        self._built: dict[int, tuple[Record, object]] = {}

    def build(self, value: Any, wanted: Any, covariates: int) -> Any:
        """`value` as the type `wanted`, within a model of this many covariates."""
        origin, parts = get_origin(wanted), get_args(wanted)
        if origin in (Union, UnionType):
            return self.build(value, next((part for part in parts if _suits(value, part)), None), covariates)
        if wanted in _DTYPES:
            expect(value.dtype == _DTYPES[wanted])
        elif isinstance(value, Record):
            return self._object(value, wanted, covariates)
        elif isinstance(value, list | tuple):
            expect(origin is tuple or wanted is object)
            each = parts if parts and parts[-1] is not ... else (parts[:1] or (object,)) * len(value)
            return type(value)(self.build(*pair, covariates) for pair in zip(value, each, strict=True))
        elif isinstance(value, dict):
            expect(origin is dict or wanted is object)
            return {
                key: self.build(item, (parts or (object,))[-1], covariates) for key, item in value.items()
            }
        elif issubclass(wanted, Enum):
            return wanted[value]
        else:
            expect(isinstance(value, int | float if wanted is float else wanted))
        return value

    def _object(self, record: Record, wanted: Any, covariates: int) -> object:
        if id(record) not in self._built:
            cls: Any = self._class_of(record.kind) if record.kind else wanted
            if hasattr(cls, "_from_record"):
                made = cls._from_record(self.build(dict(record), object, covariates))
            else:
                made = cls(**self._arguments(dict(record), _annotations(cls), covariates))
            if hasattr(made, "check"):
                made.check(covariates)
            self._built[id(record)] = record, made
        expect(isinstance(self._built[id(record)][1], wanted))
        return self._built[id(record)][1]

    def _arguments(self, fields: dict[str, Any], types: dict[str, Any], covariates: int) -> dict[str, Any]:
        if "encoding" in fields:
            covariates = len(fields["encoding"]["covariates"])
        if "draws" in fields:
            fields["draws"] = unstacked(fields["draws"])
        return {name: self.build(value, types[name], covariates) for name, value in fields.items()}


def _suits(value: object, wanted: Any) -> bool:
    """Whether this member of a union is the one meant."""
    if isinstance(value, Record) and not value.kind and hasattr(wanted, "__dataclass_fields__"):
        return value.keys() <= _annotations(wanted).keys()
    return (value is None) == (wanted is NoneType)


@cache
def _annotations(cls: type) -> dict[str, Any]:
    return get_type_hints(cls)
