"""Fitting from files and Dask frames that are never held in memory whole."""

import logging
import operator
import weakref
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import fields, replace
from functools import partial, reduce
from itertools import chain
from typing import TYPE_CHECKING, Any, NoReturn, Self, TypeVar, Unpack

import narwhals as nw
import pandas as pd

from ..data.chunks import ArrayPartitions, Chunk, Partitions
from ..data.columns import restating
from ..data.outcome import outcome_fields
from ..data.table import as_table, with_declared
from ..errors import InputError
from ..parallel import thread_map
from . import cluster
from .dataset import open_dataset
from .options import Reading, ReadingOptions
from .paths import Paths
from .pieces import PLACE, Batch, Piece, Scratch, to_batch
from .regroup import regroup
from .roles import Roles

if TYPE_CHECKING:
    import dask.dataframe as dd
    from distributed import Client

_Result = TypeVar("_Result")
_Combine = Callable[[_Result, _Result], _Result]
_log = logging.getLogger(__name__)


def scan(
    source: "Paths | dd.DataFrame",
    *,
    time: str | None = None,
    event: str | None = None,
    covariates: Sequence[str] = (),
    categorical: Sequence[str] = (),
    lower: str | None = None,
    upper: str | None = None,
    start: str | None = None,
    id: str | None = None,
    weight: str | None = None,
    cluster: str | None = None,
    event_value: object = None,
    censored: object = None,
    weight_kind: str | None = None,
    from_state: str | None = None,
    to_state: str | None = None,
    start_date: str | None = None,
    end_date: str | None = None,
    entry_date: str | None = None,
    as_of: object = None,
    unit: str | None = None,
    drop_missing_outcome: bool = False,
    scheduler: "str | Client | None" = None,
    **options: Unpack[ReadingOptions],
) -> "Scan":
    """Data too large for memory, to pass to `fit` or `score` in place of X and y.

    Parquet is read in place on every pass. Text is parsed once, into temporary files; so are any files when
    `id` is given, to bring each subject's rows together. They are removed when the scan is closed or dropped.

    Parameters
    ----------
    source : path, folder, glob, list of those, or Dask frame
        Parquet or CSV files with the same columns.
    time, event, start, id, weight, cluster : str
        Names of the columns that `events` takes; `time` is its `stop`.
    covariates : list of str
        Names of the covariates. None are assumed.
    categorical : list of str
        Covariates that are codes, to be read as they are written.
    event_value, censored, weight_kind
        As for `events`.
    lower, upper : str
        In place of `time`: names of the columns that `between` takes. `event` is then optional. A row that it
        marks as no event is censored, even if its bounds are equal.
    from_state, to_state : str
        For `MultiState`, in place of `event`: names of the columns that `transitions` takes.
    start_date, end_date, entry_date : str
        In place of `time` and `start`: names of the columns that `durations` takes.
    as_of, unit
        As for `durations`.
    drop_missing_outcome : bool
        Leave out the rows that lack a time or a status, and count them in a warning.
    scheduler : str or distributed.Client, optional
        The Dask cluster to run on, whose workers must see the files at the same paths. By default, files
        are read by this machine's cores and a Dask frame by Dask's current scheduler.
    **options
        How to read the files, as for `read`.
    """
    given: dict[str, Any] = {"date_order": None, **locals(), **options}
    roles = Roles(**{role.name: given[role.name] for role in fields(Roles)})
    return Scan(source, roles, roles.reading(Reading(**options, untyped=roles.covariates)), scheduler)


class Scan(Partitions):
    """What `scan` returns. It can be fitted any number of times, and is a context manager."""

    def __init__(
        self,
        source: "Paths | dd.DataFrame",
        roles: Roles,
        reading: Reading,
        scheduler: "str | Client | None" = None,
    ) -> None:
        self.roles = roles
        self._pieces: Sequence[Piece]  # Or, from a Dask frame, delayed pandas frames.
        with ExitStack() as stack:
            self._client = (
                stack.enter_context(closing(cluster.connect(scheduler)))
                if isinstance(scheduler, str)
                else scheduler
            )
            if nw.dependencies.is_dask_dataframe(source):
                if reading.where or reading.markers:
                    raise InputError("where and na_values are for files. Filter or mask a Dask frame itself.")
                self._client = self._client or cluster.current_scheduler()
                self._pieces, self._origins = cluster.frame_pieces(
                    source, roles.columns, roles.id, self._client
                )
            else:
                self._open_files(source, reading, stack)
            if roles.unsettled:
                (codes,) = self._run(roles.unsettled, lambda batch: [roles.codes(batch.frame)], operator.add)
                self.roles = roles.settled(codes, self.conventions.date_order)
                self.conventions = replace(self.conventions, date_order=self.roles.date_order)
            self._release = weakref.finalize(self, stack.pop_all().close)

    def _open_files(self, source: Paths, reading: Reading, stack: ExitStack) -> None:
        roles = self.roles
        _log.info("Opening the files")
        with ExitStack() as until_regrouped:
            parsed = (until_regrouped if roles.id else stack).enter_context(Scratch())
            dataset = open_dataset(source, roles.columns, reading, parsed)
            self._pieces, self._origins = dataset.pieces, dataset.origins
            self.conventions = dataset.conventions
            if roles.id:
                _log.info("Bringing each subject's rows together")
                stop = str(roles.time or roles.lower or roles.end_date)
                self._pieces = regroup(dataset, roles.id, stop, stack.enter_context(Scratch()))

    def map(self, function: Callable[[Chunk], _Result]) -> Iterator[_Result]:
        return self._run(self.roles.columns, partial(_map_chunks, function, self.roles), None)

    def reduce(self, function: Callable[[Chunk], _Result], combine: _Combine[_Result]) -> _Result:
        (total,) = self._run(self.roles.columns, partial(_map_chunks, function, self.roles), combine)
        return total

    def _run(
        self, columns: list[str], work: Callable[[Batch], list[_Result]], combine: _Combine[_Result] | None
    ) -> Iterator[_Result]:
        """One pass over the data. With `combine`, results are folded where they arise and one is yielded."""
        task = partial(_run_piece, columns, work, combine)
        with self._origins.named():
            if self._client is not None:
                results: Iterable[_Result] = cluster.run_tasks(task, self._pieces, self._client, combine)
            else:
                results = chain.from_iterable(thread_map(task, self._pieces))
            yield from [reduce(combine, results)] if combine else results

    def close(self) -> None:
        """Remove the temporary files, and leave any scheduler that was given by its address."""
        self._release()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def __reduce__(self) -> NoReturn:
        raise InputError("A scan cannot be copied or sent to another process. Call hz.scan there instead.")


def partitions_of(batch: Batch, roles: Roles) -> ArrayPartitions:
    """A batch's covariates and outcome, checked and cut into chunks."""
    # As categories, a column's few distinct words are each looked at once. They declare no levels, though.
    coded = [*roles.covariates, roles.event, roles.from_state, roles.to_state]
    words = {name for name in coded if name and isinstance(batch.frame[name].dtype, pd.StringDtype)}
    frame = batch.frame.copy(deep=False)
    for name in words:
        frame[name] = frame[name].astype("category")
    table = as_table(frame, only=tuple(roles.covariates)) if roles.covariates else as_table(None, len(frame))
    table = replace(table, declared=frozenset(j for j in table.declared if table.names[j] not in words))
    table = with_declared(table, roles.categorical) if roles.categorical else table
    return ArrayPartitions(table, outcome_fields(roles.outcome(frame)))


def _map_chunks(function: Callable[[Chunk], _Result], roles: Roles, batch: Batch) -> list[_Result]:
    batch = roles.usable(batch)
    with restating(batch.places):
        return list(partitions_of(batch, roles).map(function))


def _run_piece(
    columns: list[str],
    work: Callable[[Batch], list[_Result]],
    combine: _Combine[_Result] | None,
    piece: Piece | pd.DataFrame,
) -> list[_Result]:
    if isinstance(piece, pd.DataFrame):
        batches: Iterable[Batch] = [Batch(piece, piece[PLACE].to_numpy())]
    else:
        batches = (to_batch(table, arrow_text=True) for table in piece.tables(columns))
    results: list[_Result] = []
    for batch in batches:
        results += work(batch)
        results = [reduce(combine, results)] if combine else results
    return results
