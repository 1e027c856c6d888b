"""A cohort as arms to compare, within groups."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
import pandas as pd

from ...arrays import Bools, Floats, Ints
from ...data.block import Block
from ...data.chunks import (
    ArrayPartitions,
    Chunk,
    MappedPartitions,
    Partitions,
    as_categories,
    as_partitions,
    check_aligned,
)
from ...data.columns import Column, label, refuse_rows
from ...data.outcome import outcome_fields
from ...data.prepare import prepare
from ...data.source import Source
from ...data.table import Table, as_table
from ...errors import InputError, Option, listing
from ...methods.multistate.transition_data import Census, take_census
from ...model.reading import has_states

_MOST = {"treatment": 10, "by": 30}  # each arm takes fits of its own, and each group needs all the arms
_FEWEST_SUBJECTS = 5  # one for each fold


@dataclass(frozen=True)
class Split:
    """A column that divides the subjects: the treatment, or the groups."""

    name: str
    column: int | None  # among the covariates; None if it has one value
    labels: tuple[object, ...]  # by code, as the user wrote them

    def codes(self, x: Floats) -> Ints:
        return np.zeros(len(x), np.int64) if self.column is None else x[:, self.column].astype(np.int64)


@dataclass(frozen=True)
class Arms:
    partitions: Partitions
    source: Source  # whose rows keep their states, if there are any
    census: Census | None
    treatment: Split
    by: Split | None
    reference: int

    @classmethod
    def of(cls, X: object, y: object, treatment: object, by: object, reference: object) -> "Arms":
        given = {"treatment": treatment} | ({} if by is None else {"by": by})
        partitions, names, written = _with_columns(X, y, given)
        if len(set(names)) < len(names):
            raise InputError(Option("by"), " is the treatment itself. Name a column of subgroups.")
        partitions = MappedPartitions(partitions, partial(_as_splits, names=names))
        states = any(partitions.map(has_states))
        source = prepare(partitions, "indicator", states=states)
        _refuse_copies(source.audit.ignored, names[0])
        census = take_census(partitions, "indicator") if states else None
        if census:
            source = replace(source, reader=replace(source.reader, states=census.states))
        arms, *groups = (_split(source, name, written) for name in names)
        for option, split in zip(given, (arms, *groups), strict=True):
            _check_count(option, split.name, len(split.labels))
        return cls(partitions, source, census, arms, next(iter(groups), None), _reference(arms, reference))

    @cached_property
    def evidence(self) -> Source:
        return self.source.discounting_repeats()

    @cached_property
    def _dealt(self) -> tuple[Block, Ints]:
        sample = self.evidence.sample()
        return sample.block, sample.fold

    @property
    def block(self) -> Block:
        """All the rows, in an order that goes by their content."""
        return self._dealt[0]

    @property
    def fold(self) -> Ints:
        return self._dealt[1]

    @cached_property
    def arm(self) -> Ints:
        return self.treatment.codes(self.block.x)

    @cached_property
    def groups(self) -> list[Bools]:
        """The rows of each."""
        codes = self.by.codes(self.block.x) if self.by else np.zeros(len(self.block))
        return [codes == k for k in range(len(self.by.labels) if self.by else 1)]

    def cells(self) -> Iterator[tuple[str, Bools]]:
        """Each arm within each group: its name in a sentence, and its rows."""
        for k, members in enumerate(self.groups):
            where = f" where '{self.by.name}' is {self.by.labels[k]!r}" if self.by else ""
            for arm, name in enumerate(self.treatment.labels):
                yield f"the arm {name!r}{where}", members & (self.arm == arm)

    def check_sizes(self) -> None:
        copies = self.block.subject_copies
        for name, rows in self.cells():
            if (count := copies[np.unique(self.block.subject[rows])].sum()) < _FEWEST_SUBJECTS:
                raise InputError(
                    f"The arms cannot be compared: {name} has {count:.0f} subjects, and needs at least "
                    f"{_FEWEST_SUBJECTS}. Leave it out, or merge it with another."
                )

    def treated(self, x: Floats, arm: int) -> Floats:
        """The rows, had they all been in this arm."""
        x = x.copy()
        x[:, self.treatment.column] = arm
        return x


def _with_columns(
    X: object, y: object, given: dict[str, object]
) -> tuple[Partitions, list[str], dict[str, dict[str, object]]]:
    """The data with these columns among the covariates, their names, and their values by label."""
    if isinstance(X, Partitions):
        if not X.in_memory:
            raise InputError("This needs all rows in memory. Read the data with hz.read instead of hz.scan.")
        if others := [option for option, value in given.items() if not isinstance(value, str)]:
            raise InputError(Option(others[0]), " must be the name of one of the covariates.")
        return as_partitions(X, y), [str(value) for value in given.values()], {}
    as_partitions(X, y)  # for its checks
    outcome, names, written = outcome_fields(y), [], {}
    table = as_table(X, len(outcome["time"]))
    for option, value in given.items():
        if isinstance(value, str):
            name, value = value, X[value] if isinstance(X, pd.DataFrame) and value in X else None
        else:
            table, name = _including(table, Column.of(value, option), y)
        names.append(name)
        written[name] = (
            {} if value is None else {_label(each): each for each in pd.Series(value).unique().tolist()}
        )
    return ArrayPartitions(table, outcome), names, written


def _including(table: Table, column: Column, y: object) -> tuple[Table, str]:
    """A column that the table already has, under whatever name, is not added again."""
    if len(column) != len(table.values):
        raise InputError(f"{column.name} has {len(column):,} rows and y has {len(table.values):,}.")
    check_aligned(column.index, y)
    own, width = as_table(pd.DataFrame({column.name: column.values})), len(table.names)
    for j, name in enumerate(table.names):
        if table.levels.get(j) == own.levels.get(0) and np.array_equal(table.values[:, j], own.values[:, 0]):
            return table, name
    name = column.name + "_" * (column.name in table.names)
    levels = dict(table.levels) | ({width: own.levels[0]} if own.levels else {})
    declared = table.declared | ({width} if own.declared else set())
    return Table(np.c_[table.values, own.values], (*table.names, name), True, levels, declared), name


def _label(value: object) -> str:
    """As in a table of covariates, where true and false are numbers."""
    return label(int(value) if isinstance(value, bool | np.bool_) else value)


def _as_splits(chunk: Chunk, names: list[str]) -> Chunk:
    table = chunk.table
    for option, name in zip(_MOST, names, strict=False):
        if name not in table.names:
            raise InputError(f"There is no column '{name}' among the covariates {listing(table.names, 30)}.")
        values = table.values[:, table.names.index(name)]
        refuse_rows(np.isnan(values), f"Column '{name}' is missing", "Fill in or remove those rows.")
        _check_count(option, name, max(len(np.unique(values)), 2))  # a chunk may well hold one value
    return as_categories(chunk, [name for name in names if table.names.index(name) not in table.levels])


def _check_count(option: str, name: str, count: int) -> None:
    if not 2 <= count <= _MOST[option]:
        raise InputError(
            Option(option),
            f" must have 2 to {_MOST[option]} values, and '{name}' has {count:,}. ",
            "Cut a measurement into bands, or use a fitted model's contrast."
            if count > 1
            else "There is nothing to compare.",
        )


def _split(source: Source, name: str, written: dict[str, dict[str, object]]) -> Split:
    if name not in source.encoding.names:
        return Split(name, None, ("",))
    column = source.encoding.names.index(name)
    levels = source.encoding.covariates[column].levels or ()
    return Split(name, column, tuple(written.get(name, {}).get(level, level) for level in levels))


def _refuse_copies(ignored: Mapping[str, str], treatment: str) -> None:
    """The audit drops one of two equal columns, and a copy of the treatment must not go unnoticed."""
    for name, why in ignored.items():
        kept = why.removeprefix("a duplicate of ")
        if kept != why and (name == treatment or kept == f"'{treatment}'"):
            raise InputError(
                f"The arms cannot be compared: {kept} and '{name}' hold the same, so subjects who are alike "
                "are all in one arm. Leave out the column that is not the treatment."
            )


def _reference(arms: Split, reference: object) -> int:
    if reference is None:
        return 0
    labels = [_label(each) for each in arms.labels]
    if _label(reference) not in labels:
        raise InputError(
            Option("reference"),
            f" must be one of the arms {listing(map(repr, arms.labels))}, not {reference!r}.",
        )
    return labels.index(_label(reference))
