"""Dask frames as pieces, and tasks on a Dask scheduler. Dask places, retries and recovers them."""

from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from ..errors import InputError, Option, require
from .names import find_columns, tidy
from .pieces import PLACE, Origins, places

_Result = TypeVar("_Result")
_FAN_IN = 8


def connect(address: str) -> Any:
    """A client of the scheduler at this address, which leaves Dask's default scheduler as it was."""
    distributed = require("distributed", "dask")
    try:
        return distributed.Client(address, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"No Dask scheduler answers at {address!r}, given as ", Option("scheduler"), f": {error}"
        ) from None


def current_scheduler() -> Any:
    """The default client if there is one, and otherwise Dask's local scheduler."""
    scheduler = require("dask", "dask").config.get("scheduler", "threads")
    return require("distributed", "dask").default_client() if scheduler == "dask.distributed" else scheduler


def frame_pieces(
    frame: Any, columns: Sequence[str], id: str | None, client: Any
) -> tuple[list[Any], Origins]:
    """A Dask frame's partitions as delayed pandas frames, each with all the rows of its subjects."""
    found = find_columns(columns, [tidy(str(name)) for name in frame.columns], "The Dask frame")
    stored = {name: frame.columns[place] for name, place in found.items()}
    frame = frame[list(dict.fromkeys(stored.values()))]
    origins = Origins([f"partition {number}" for number in range(frame.npartitions)], "rows count from 1")
    frame = frame.map_partitions(_with_places, stored, meta=_with_places(frame._meta, stored))
    if id is None or frame.npartitions == 1:
        return frame.to_delayed(), origins
    with require("dask", "dask").config.set(scheduler=client):  # Dask picks its shuffle by the scheduler.
        # Rows arrive in any order, and sums must not depend on it even in their last digit.
        frame = frame.shuffle(id).map_partitions(pd.DataFrame.sort_values, PLACE)
        # A cluster keeps the result, on disk if need be. A local scheduler could keep it only in memory.
        on_cluster = isinstance(client, require("distributed", "dask").Client)
        return (frame.persist() if on_cluster else frame).to_delayed(), origins


def _with_places(part: pd.DataFrame, stored: dict[str, Any], partition_info: Any = None) -> pd.DataFrame:
    source = partition_info["number"] if partition_info else 0
    columns = {name: part[own].reset_index(drop=True) for name, own in stored.items()}
    return pd.DataFrame(columns | {PLACE: places(source, np.arange(len(part)) + 1)}, copy=False)


def run_tasks(
    task: Callable[[Any], list[_Result]],
    pieces: Sequence[Any],
    client: Any,
    combine: Callable[[_Result, _Result], _Result] | None,
) -> list[_Result]:
    """The results of `task` on every piece, in order. With `combine`, workers fold them into one."""
    dask = require("dask", "dask")
    shared = dask.delayed(task, pure=False, traverse=False)  # Sent once, however many tasks use it.
    tasks = [dask.delayed(_attempt, pure=False)(shared, _as_argument(piece, dask)) for piece in pieces]
    while combine and len(tasks) > 1:
        groups = (tasks[first : first + _FAN_IN] for first in range(0, len(tasks), _FAN_IN))
        tasks = [dask.delayed(_fold, pure=False)(combine, *group) for group in groups]
    outcome = _fold(None, *dask.compute(*tasks, scheduler=client))
    if isinstance(outcome, InputError):
        raise outcome
    return outcome


def _as_argument(piece: Any, dask: Any) -> Any:
    return piece if dask.is_dask_collection(piece) else dask.delayed(piece, pure=False, traverse=False)


def _attempt(task: Callable[[Any], list[_Result]], piece: Any) -> list[_Result] | InputError:
    """Bad input is returned, so that the first piece's error is the one raised and no worker logs a crash."""
    try:
        return task(piece)
    except InputError as error:
        return error


def _fold(
    combine: Callable[[_Result, _Result], _Result] | None, *parts: list[_Result] | InputError
) -> list[_Result] | InputError:
    results = []
    for part in parts:
        if isinstance(part, InputError):
            return part
        results += part
    return _attempt(lambda _: [reduce(combine, results)], None) if combine and results else results
