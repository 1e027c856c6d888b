"""From options to data, saved models and rows of covariates."""

import re
from argparse import Namespace
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field, fields, replace
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from ..data.chunks import Chunk, MappedPartitions, Partitions
from ..data.columns import Column, label, refuse_rows
from ..data.encoding import Encoding
from ..errors import InputError, listing
from ..files.batches import map_batches, model_labels
from ..files.cohort import open_cohort
from ..files.kinds import Labels
from ..files.names import folded
from ..files.options import Reading
from ..files.roles import Roles
from ..loading import load
from ..plots.choices import has_draws
from .outputs import MODEL_NAME

_Result = TypeVar("_Result")
_BATCH_ROWS = 100_000


@dataclass(frozen=True)
class _LabelledRoles(Roles):
    """Roles whose categories are read as they are written, even where they look like numbers."""

    categories: Labels = field(default_factory=dict)

    @property
    def labels(self) -> Labels:
        return {**super().labels, **self.categories}


def reading_of(args: Namespace) -> Reading:
    return Reading(**{each.name: getattr(args, each.name) for each in fields(Reading)})


def roles_of(args: Namespace, covariates: Sequence[str], categories: Labels) -> Roles:
    given: dict[str, Any] = {each.name: getattr(args, each.name, None) for each in fields(Roles)}
    if not (args.start_date or args.end_date):
        given["unit"] = None  # it is only a label
    if args.event_value and len(args.event_value) == 1:
        (given["event_value"],) = args.event_value
    given["covariates"] = covariates
    return _LabelledRoles(**given, categories=categories)


@contextmanager
def cohort(args: Namespace, stream: bool | None) -> Iterator[Partitions]:
    """The data that `fit`, `check` and `compare` are given."""
    if args.scheduler and stream is False:
        raise InputError("--scheduler streams the data, so it cannot go with --no-stream.")
    spelling = {folded(name): name for name in [*args.categorical, *args.covariates]}
    coded = [spelling[folded(name)] for name in args.categorical]
    roles = roles_of(args, [*args.covariates, *coded], {})
    with open_cohort(args.files, roles, reading_of(args), args.scheduler, stream) as data:
        yield MappedPartitions(data, partial(_as_categories, names=coded)) if coded else data


def _as_categories(chunk: Chunk, names: Sequence[str]) -> Chunk:
    """Declare these covariates categories, as a categorical type does in Python."""
    table = chunk.table
    values, levels, columns = (
        table.values.copy(),
        dict(table.levels),
        frozenset(map(table.names.index, names)),
    )
    for j in columns - levels.keys():
        codes, distinct = pd.factorize(values[:, j], sort=True)
        values[:, j], levels[j] = np.where(codes < 0, np.nan, codes), tuple(map(label, distinct))
    return replace(
        chunk, table=replace(table, values=values, levels=levels, declared=table.declared | columns)
    )


def held_out(args: Namespace, estimator: Any) -> AbstractContextManager[Partitions]:
    """Data with an outcome, and the covariates that a saved model needs."""
    if is_multi_state(estimator) != bool(args.to_state):
        option = "--to-state" if is_multi_state(estimator) else "--event, in place of --to-state"
        raise InputError(f"Name the outcome as it was named for this model's fit, with {option}.")
    encoding = encoding_of(estimator)
    return open_cohort(
        args.files, roles_of(args, encoding.names, model_labels(encoding)), reading_of(args), stream=False
    )


def saved_model(args: Namespace) -> Any:
    path = Path(args.model).expanduser()
    path = path / MODEL_NAME if path.is_dir() else path
    if not path.exists():
        raise InputError(f"There is no model {path}. 'hazardry fit ... --out DIR' writes DIR/{MODEL_NAME}.")
    return load(path)


def is_multi_state(estimator: Any) -> bool:
    return hasattr(estimator, "estimators_")


def encoding_of(estimator: Any) -> Encoding:
    encoding: Encoding = estimator.model_.encoding
    if encoding.covariates and not encoding.named:
        raise InputError(
            "The model was fitted without column names, so it cannot find its covariates in a file. "
            "Fit it to a data frame, or with 'hazardry fit'."
        )
    return encoding


def curve_options(args: Namespace, estimator: Any) -> dict[str, Any]:
    """The keyword arguments that the answers share, as far as this command has them."""
    if args.level is not None and not has_draws(estimator.model_):
        raise InputError(
            "This model has no draws, so it has no intervals. Fit it with --draws 200, or leave out --level."
        )
    if getattr(args, "initial", None) is not None and not is_multi_state(estimator):
        raise InputError("--initial names a state, and this is not a multi-state model.")
    return {name: getattr(args, name) for name in ("level", "simultaneous", "extrapolate") if name in args}


def setting_of(pairs: Sequence[str] | None, encoding: Encoding) -> dict[str, Any]:
    """``["a=1", "b=x,c=2"]`` as a dict, with names and levels spelled as in the model."""
    covariates, setting = {folded(c.name): c for c in encoding.covariates}, {}
    for pair in (part for text in pairs or () for part in re.split(r",(?=[^,=]+=)", text)):
        name, equals, text = (piece.strip() for piece in pair.partition("="))
        if not equals:
            raise InputError(f"{pair!r} is not a setting. Write a covariate and its value, as in age=60.")
        if (covariate := covariates.get(folded(name))) is None:
            known = listing(encoding.names, 30) or "none"
            raise InputError(f"The model does not use {name!r}. Its covariates are: {known}.")
        setting[covariate.name] = _value(covariate.name, covariate.levels, text)
    return setting


def _value(name: str, levels: tuple[str, ...] | None, text: str) -> Any:
    if not text:
        return np.nan
    if levels is not None:
        if matches := [level for level in levels if level == text] or [
            v for v in levels if folded(v) == folded(text)
        ]:
            return matches[0]
        raise InputError(f"'{name}' has no level {text!r}. Its levels are {listing(levels, 30)}.")
    try:
        return float({"true": "1", "false": "0"}.get(text.lower(), text))
    except ValueError:
        raise InputError(f"'{name}' takes a number, not {text!r}.") from None


@dataclass(frozen=True)
class Rows:
    """The rows asked about: those of the files with any setting applied, or the setting alone."""

    args: Namespace
    encoding: Encoding
    setting: dict[str, Any] = field(default_factory=dict)
    numbers: Sequence[str] = ()  # other columns that the question needs
    kept: Sequence[str] = ()  # columns to copy as they are written

    def map(self, function: Callable[[Any], _Result], rows: int = _BATCH_ROWS) -> Iterator[_Result]:
        """`function` of each batch. An error about its rows names the file and row."""
        unset = [name for name in self.encoding.names if name not in self.setting]
        columns = list(dict.fromkeys([*unset, *self.numbers, *self.kept]))
        if not self.args.files:
            if columns:
                hint = ", or give each a value with --set COL=V" * (columns == unset)
                raise InputError(
                    f"This needs the columns {listing(columns, 12)}. Name a FILE with them{hint}."
                )
            yield function(pd.DataFrame(self.setting, index=[0]))
            return
        labels = {name: () for name in self.kept if name not in (*unset, *self.numbers)}
        found = False
        for result in map_batches(
            lambda frame: function(self._with_setting(frame)),
            self.args.files,
            columns,
            reading_of(self.args),
            rows,
            {**labels, **model_labels(self.encoding)},
        ):
            found = True
            yield result
        if not found:
            raise InputError(f"There are no rows in {listing(self.args.files)}.")

    def _with_setting(self, frame: Any) -> Any:
        for name, value in self.setting.items():
            frame[name] = value
        return frame

    def checked(self, frame: Any) -> Any:
        self.encoding.encode(frame)
        for name in self.numbers:
            frame[name] = values = Column.of(frame[name], name).numbers()
            refuse_rows(
                ~(np.isfinite(values) & (values >= 0)),
                f"Column '{name}' has no number of 0 or more",
                "Correct those cells.",
            )
        return frame

    def whole(self) -> Any:
        return pd.concat(self.map(self.checked))


def by_transition(estimator: Any, table: Callable[[Any], Any]) -> Any:
    """`table` of an estimator; or of each transition's, after the columns from_state and to_state."""
    if not is_multi_state(estimator):
        return table(estimator)
    return joined({transition: table(each) for transition, each in estimator.estimators_.items()})


def joined(tables: dict[tuple[str, str], Any]) -> Any:
    filled = {transition: table for transition, table in tables.items() if len(table)} or tables
    return pd.concat(filled, names=["from_state", "to_state"]).reset_index([0, 1])
