"""From options to data, saved models and rows of covariates."""

import csv
import re
from argparse import Namespace
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import TypeVar, cast

import numpy as np
import pandas as pd

from ..data.chunks import Partitions
from ..data.columns import Column, refuse_rows
from ..data.conventions import Conventions
from ..data.encoding import Encoding
from ..errors import InputError, listing
from ..files.cohort import open_cohort
from ..files.names import folded
from ..files.options import Reading, ReadingOptions
from ..files.paths import find_files
from ..files.read import map_batches
from ..files.roles import Roles
from ..loading import load
from ..model.process import Asking, Fitted, Process
from .outputs import MODEL_NAME

_Result = TypeVar("_Result")
_BATCH_ROWS = 100_000  # as in read_batches


def reading_of(args: Namespace) -> Reading:
    """The options for reading files."""
    given = {name: getattr(args, name) for name in ReadingOptions.__annotations__}
    given |= {name: _by_column(given[name]) for name in ("na_values", "where")}
    if "" in given["where"]:
        raise InputError("--where takes a column and its value, as in --where PARAMCD=OS.")
    return Reading(**given)


def _by_column(texts: Sequence[str]) -> dict[str, list[str]]:
    """``["a=1,2", "x"]`` as values by column. Those that name no column go under ""."""
    found: dict[str, list[str]] = {}
    for text in texts:
        name, _, values = text.partition("=") if "=" in text else ("", "", text)
        found.setdefault(name.strip(), []).extend(value.strip() for value in next(csv.reader([values])))
    return found


def roles_of(args: Namespace, covariates: Sequence[str], categorical: Sequence[str] = ()) -> Roles:
    given = {each.name: vars(args)[each.name] for each in fields(Roles) if each.name in args}
    if not (args.start_date or args.end_date):
        given["unit"] = None  # it is only a label
    if args.event_value and len(args.event_value) == 1:
        (given["event_value"],) = args.event_value
    given.update(covariates=covariates, categorical=categorical)
    return Roles(**given)


@contextmanager
def cohort(args: Namespace, stream: bool | None) -> Iterator[Partitions]:
    """The data that `fit`, `check` and `compare` are given."""
    if args.scheduler and stream is False:
        raise InputError("--scheduler streams the data, so it cannot go with --no-stream.")
    roles = roles_of(args, args.covariates, [*args.categorical, *(getattr(args, "strata", None) or ())])
    reading = replace(reading_of(args), untyped=roles.covariates)
    with open_cohort(args.files, roles, reading, args.scheduler, stream) as data:
        data.unit = args.unit
        yield data


def held_out(args: Namespace, estimator: Fitted) -> AbstractContextManager[Partitions]:
    """Data with an outcome, and the covariates that a saved model needs."""
    encoding, args.unit = estimator.model_.encoding, time_unit(args, estimator.model_)
    reading = reading_of(args).for_model(encoding)
    return open_cohort(args.files, roles_of(args, encoding.names), reading, stream=False)


def time_unit(args: Namespace, process: Process) -> str | None:
    """That of the fit, which --unit may repeat, or supply if the model does not record it."""
    given, fitted = args.unit, process.facts.unit
    if given and fitted and folded(given).removesuffix("s") != folded(fitted).removesuffix("s"):
        raise InputError(f"The model's times are in {fitted}. Leave out --unit.")
    return cast(str | None, given or fitted)


def _model_path(args: Namespace) -> Path:
    path = Path(args.model).expanduser()
    return path / MODEL_NAME if path.is_dir() else path


def last_change(args: Namespace) -> int:
    """When the model, or any file asked about, was last written."""
    return last_written([_model_path(args), *args.files])


def last_written(sources: Sequence[str | Path]) -> int:
    return max(path.stat().st_mtime_ns for source in sources for path in find_files(source))


def saved_path(args: Namespace) -> Path:
    path = _model_path(args)
    if not path.exists():
        raise InputError(f"There is no model {path}. 'hazardry fit ... --out DIR' writes DIR/{MODEL_NAME}.")
    return path


def saved_model(args: Namespace) -> Fitted:
    return cast(Fitted, load(saved_path(args)))


def asking(args: Namespace) -> Asking:
    """The options that the answers share, as far as this command has them."""
    return cast(Asking, {name: getattr(args, name) for name in Asking.__annotations__ if name in args})


def setting_of(pairs: Sequence[str] | None, encoding: Encoding) -> dict[str, float | str]:
    """``["a=1", "b=x,c=2"]`` as a dict, with names and levels spelled as in the model."""
    covariates, setting = {folded(c.name): c for c in encoding.covariates}, {}
    for pair in (part for text in pairs or () for part in re.split(r",(?=[^,=]+=)", text)):
        name, equals, text = (piece.strip() for piece in pair.partition("="))
        if not equals:
            raise InputError(f"{pair!r} is not a setting. Write a covariate and its value, as in age=60.")
        if (covariate := covariates.get(folded(name))) is None:
            known = listing(encoding.names, 30) or "none"
            raise InputError(f"The model does not use {name!r}. Its covariates are: {known}.")
        setting[covariate.name] = _value(covariate.name, covariate.levels, text, encoding.conventions)
    return setting


def _value(name: str, levels: tuple[str, ...] | None, text: str, fitted: Conventions) -> float | str:
    if not text:
        return np.nan
    if levels is not None:
        if matches := [level for level in levels if level == text] or [
            v for v in levels if folded(v) == folded(text)
        ]:
            return matches[0]
        raise InputError(f"'{name}' has no level {text!r}. Its levels are {listing(levels, 30)}.")
    try:
        if text.endswith("%") and fitted.units.get(name) == "%":
            return float(f"{text[:-1].strip()}e-2")
        return float({"true": "1", "false": "0"}.get(text.lower(), text))
    except ValueError:
        raise InputError(f"'{name}' takes a number, not {text!r}.") from None


@dataclass(frozen=True)
class AskedRows:
    """The rows asked about: those of the files with any setting applied, or the setting alone."""

    args: Namespace
    encoding: Encoding
    setting: dict[str, float | str] = field(default_factory=dict)
    numbers: Sequence[str] = ()  # other columns that the question needs
    kept: Sequence[str] = ()  # columns to copy as they are written
    dates: Sequence[str] = ()

    def map(self, function: Callable[[pd.DataFrame], _Result], rows: int = _BATCH_ROWS) -> Iterator[_Result]:
        """`function` of each batch. An error about its rows names the file and row."""
        reading = reading_of(self.args).for_model(self.encoding)
        unset = [name for name in self.encoding.names if name not in self.setting]
        columns = list(dict.fromkeys([*unset, *self.numbers, *self.kept, *self.dates]))
        if not self.args.files:
            if columns:
                hint = ", or give each a value with --set COL=V" * (columns == unset)
                raise InputError(
                    f"This needs the columns {listing(columns, 12)}. Name a FILE with them{hint}."
                )
            yield function(pd.DataFrame(self.setting, index=[0]))
            return
        copied = {name: () for name in self.kept if name not in (*unset, *self.numbers, *self.dates)}
        markers = _by_column(self.args.na_values) | copied
        reading = replace(reading, na_values=markers, labels={**copied, **reading.labels})
        yield from map_batches(
            lambda frame: function(self._with_setting(frame)), self.args.files, columns, reading, rows
        )

    def _with_setting(self, frame: pd.DataFrame) -> pd.DataFrame:
        for name, value in self.setting.items():
            frame[name] = value
        return frame

    def checked(self, frame: pd.DataFrame) -> pd.DataFrame:
        self.encoding.encode(frame)
        for name in self.numbers:
            frame[name] = values = Column.of(frame[name], name).numbers()
            refuse_rows(
                ~(np.isfinite(values) & (values >= 0)),
                f"Column '{name}' has no number of 0 or more",
                "Correct those cells.",
            )
        return frame

    def whole(self) -> pd.DataFrame:
        return pd.concat(self.map(self.checked))
