"""Dask frames as pieces, and tasks on a Dask scheduler. Dask places, retries and recovers them."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import partial, reduce
from typing import TYPE_CHECKING, TypeVar

import numpy as np
import pandas as pd

from ..data.columns import Column
from ..errors import InputError, Option, require
from ..parallel import as_task
from .names import find_columns, tidy
from .pieces import PLACE, Origins, places

if TYPE_CHECKING:
    import dask.dataframe as dd
    from dask.delayed import Delayed
    from distributed import Client

_Piece = TypeVar("_Piece")
_Result = TypeVar("_Result")
_FAN_IN = 8  # Results that one task folds, as in Dask's own tree reductions.


def connect(address: str) -> Client:
    """A client of the scheduler at this address, which leaves Dask's default scheduler as it was."""
    distributed = require("distributed", "dask")
    try:
        return distributed.Client(address, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"No Dask scheduler answers at {address!r}, given as ", Option("scheduler"), f": {error}"
        ) from None


def current_scheduler() -> Client | str:
    """The default client if there is one, and otherwise Dask's local scheduler."""
    scheduler = require("dask", "dask").config.get("scheduler", "threads")
    return require("distributed", "dask").default_client() if scheduler == "dask.distributed" else scheduler


def frame_pieces(
    frame: dd.DataFrame, columns: Sequence[str], id: str | None, client: Client | str
) -> tuple[list[Delayed], Origins]:
    """A Dask frame's partitions as delayed pandas frames, each with all the rows of its subjects."""
    found = find_columns(columns, [tidy(str(name)) for name in frame.columns], "The Dask frame")
    stored = {name: frame.columns[place] for name, place in found.items()}
    frame = frame[list(dict.fromkeys(stored.values()))]
    origins = Origins([f"partition {number}" for number in range(frame.npartitions)], "rows count from 1")
    frame = frame.map_partitions(_with_places, stored, id, meta=_with_places(frame._meta, stored, id))
    if id is None or frame.npartitions == 1:
        return frame.to_delayed(), origins
    with require("dask", "dask").config.set(scheduler=client):  # Dask picks its shuffle by the scheduler.
        # Rows arrive in any order, and sums must not depend on it even in their last digit.
        frame = frame.shuffle(id).map_partitions(pd.DataFrame.sort_values, PLACE)
        # A cluster keeps the result, on disk if need be. A local scheduler could keep it only in memory.
        on_cluster = isinstance(client, require("distributed", "dask").Client)
        return (frame.persist() if on_cluster else frame).to_delayed(), origins


def _with_places(
    part: pd.DataFrame,
    stored: Mapping[str, Hashable],
    id: str | None,
    partition_info: Mapping[str, int] | None = None,
) -> pd.DataFrame:
    source = partition_info["number"] if partition_info else 0
    columns = {name: part[own].reset_index(drop=True) for name, own in stored.items()}
    if id is not None and not pd.api.types.is_numeric_dtype(columns[id]):
        codes, labels = Column.of(columns[id], id).coded()  # Dask must shuffle the labels that a fit sees.
        columns[id] = pd.Series(np.array([*labels, None], dtype=object)[codes], dtype="string")
    return pd.DataFrame(columns | {PLACE: places(source, np.arange(len(part)) + 1)}, copy=False)


def run_tasks(
    task: Callable[[_Piece], list[_Result]],
    pieces: Sequence[_Piece],
    client: Client | str,
    combine: Callable[[_Result, _Result], _Result] | None,
) -> list[_Result]:
    """The results of `task` on every piece, in order. With `combine`, workers fold them into one."""
    dask = require("dask", "dask")
    opaque, attempt = partial(dask.delayed, pure=False, traverse=False), dask.delayed(_attempt, pure=False)
    shared = opaque(task)  # Sent once, however many tasks use it.
    tasks = [attempt(shared, opaque(piece)) for piece in pieces]
    while combine and len(tasks) > 1:
        groups = (tasks[first : first + _FAN_IN] for first in range(0, len(tasks), _FAN_IN))
        tasks = [attempt(_fold, combine, *group) for group in groups]
    return _fold(None, *dask.compute(*tasks, scheduler=client))


def _attempt(task: Callable[..., list[_Result]], *arguments: object) -> list[_Result] | InputError:
    """Bad input is returned, so that the first piece's error is the one raised and no worker logs a crash."""
    try:
        return as_task(task, *arguments)
    except InputError as error:
        return error


def _fold(
    combine: Callable[[_Result, _Result], _Result] | None, *parts: list[_Result] | InputError
) -> list[_Result]:
    results = []
    for part in parts:
        if isinstance(part, InputError):
            raise part
        results += part
    return [reduce(combine, results)] if combine and results else results
