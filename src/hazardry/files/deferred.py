"""The outcome's builders for Dask columns too, which stay where they are until a fit scans them."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from functools import wraps
from typing import TYPE_CHECKING, Any, ParamSpec

import pandas as pd

from ..data import outcome
from ..data.chunks import DeferredOutcome, Partitions
from ..errors import InputError, require
from .options import Reading

if TYPE_CHECKING:
    import dask.dataframe as dd

_Arguments = ParamSpec("_Arguments")
_ONE_FRAME = "Take X and all the outcome's columns from one Dask frame."


def _is_dask(value: object) -> bool:
    return hasattr(value, "__dask_graph__")


def _deferring(build: Callable[_Arguments, object]) -> Callable[_Arguments, Any]:
    # The result is an array or a `DaskOutcome`, by the columns' types, which a signature cannot say.
    @wraps(build, assigned=("__name__", "__qualname__", "__doc__"))
    def dispatch(*args: _Arguments.args, **kwargs: _Arguments.kwargs) -> object:
        if not any(map(_is_dask, (*args, *kwargs.values()))):
            return build(*args, **kwargs)
        given = inspect.signature(build).bind(*args, **kwargs).arguments
        given["time"] = given.pop("stop", None)
        return DaskOutcome({name: value for name, value in given.items() if value is not None})

    return dispatch


events = _deferring(outcome.events)
between = _deferring(outcome.between)
transitions = _deferring(outcome.transitions)


@dataclass(frozen=True, eq=False)
class DaskOutcome(DeferredOutcome):
    arguments: dict[str, Any]  # By the names of `Roles`: Dask series, and settings.

    def partitions(self, X: "dd.DataFrame | dd.Series | None", only: tuple[str, ...] | None) -> Partitions:
        # Here, so that an outcome in memory does not import the file readers.
        from .roles import COLUMN_ROLES, Roles
        from .scan import Scan

        columns = {role: data for role, data in self.arguments.items() if role in COLUMN_ROLES}
        parts = list(columns.values()) if X is None else [X, *columns.values()]
        if len({getattr(part, "npartitions", None) for part in parts}) > 1:
            raise InputError(f"X and the outcome's columns are not partitioned alike. {_ONE_FRAME}")
        covariates = []
        if X is not None:
            frame = X if X.ndim == 2 else X.to_frame()
            parts[0] = frame if only is None else frame[[name for name in frame if str(name) in only]]
            covariates = list(map(str, parts[0].columns))
        names: dict[str, str] = {}
        for role, column in columns.items():  # A derived column keeps the name of its source.
            taken = {name.casefold() for name in (*covariates, *names.values())}
            own = str(column.name or role)
            names[role] = f"{own} ({role})" if own.casefold() in taken else own
        header = (*covariates, *names.values())
        meta = _side_by_side(*(part._meta for part in parts), header=header)
        joined = require("dask.dataframe", "dask").map_partitions(
            _side_by_side, *parts, header=header, meta=meta, align_dataframes=False
        )
        given: dict[str, Any] = self.arguments | names
        return Scan(joined, Roles(covariates=covariates, **given), Reading())


def _side_by_side(*parts: pd.DataFrame | pd.Series, header: tuple[str, ...]) -> pd.DataFrame:
    if not all(part.index.equals(parts[0].index) for part in parts):
        raise InputError(f"X and the outcome's columns have different indexes. {_ONE_FRAME}")
    return pd.concat([part.reset_index(drop=True) for part in parts], axis=1).set_axis(header, axis=1)
