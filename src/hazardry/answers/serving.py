"""Answers for fitted scikit-learn pipelines and searches, and for levels that a model never saw."""

import inspect
from collections.abc import Callable, Mapping
from copy import copy
from dataclasses import replace
from functools import wraps
from typing import Any, Concatenate, ParamSpec, TypeVar

import numpy as np
import pandas as pd

from ..errors import InputError, Option, listing

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")
Transform = Callable[[Any], Any]


def unwrapped(model: Any, unseen: str = "error") -> tuple[Any, Transform | None]:
    """The estimator within any pipelines and searches, and what they do to `X` on its way there."""
    from sklearn.pipeline import Pipeline  # slow to load, and the predict command needs none

    steps: list[Any] = []
    while isinstance(model, Pipeline) or hasattr(model, "best_estimator_"):
        if isinstance(model, Pipeline):
            steps += [step for _, step in model.steps[:-1] if step not in (None, "passthrough")]
            model = model[-1]
        else:
            model = model.best_estimator_
    if unseen != "error" and hasattr(model, "model_"):
        model = copy(model)
        model.model_ = replace(model.model_, encoding=model.model_.encoding.with_unseen(unseen))

    def transform(X: Any) -> Any:
        for step in steps:
            X = step.transform(X)
        return X

    return model, transform if steps else None


def with_values(X: Any, values: Mapping[Any, Any]) -> pd.DataFrame:
    """The user's rows with some columns set. A function among the values is given the rows."""
    frame = pd.DataFrame(X.to_dict(as_series=False) if hasattr(X, "to_pandas") else X).copy()
    if not all(isinstance(name, str) for name in frame):
        values = {{f"x{j}": j for j in frame}.get(name, name): value for name, value in values.items()}
    if unknown := [repr(name) for name in values if name not in frame]:
        raise InputError(f"X has no column {listing(unknown)} to set. It has {listing(frame, 30)}.")
    for name, value in {name: v(frame) if callable(v) else v for name, v in values.items()}.items():
        frame[name] = value
    return frame


def serving(answer: Callable[Concatenate[Any, _Arguments], _Result]) -> Callable[..., _Result]:
    """Let an answer take a pipeline or search as its first argument, and `unseen` among its options."""
    signature = inspect.signature(answer)
    first, *_, last = signature.parameters.values()

    @wraps(answer)
    def served(*args: Any, **options: Any) -> _Result:
        unseen = options.pop("unseen", "error") if last.kind is last.VAR_KEYWORD else "error"
        call = signature.bind(*args, **options)
        given = call.arguments
        given[first.name], transform = unwrapped(given[first.name], unseen)
        if transform:
            if given.get("X") is None and "reference" not in given:
                raise InputError(
                    f"{answer.__name__} has no rows here to pass through the pipeline's steps. "
                    "Give it rows as X if it takes them, as hz.predict does, or give it the last step."
                )
            _transform(given, transform)
        return answer(*call.args, **call.kwargs)

    return served


def _transform(given: dict[str, Any], transform: Transform) -> None:
    """Rows and settings are in the user's columns, and the estimator knows only the transformed ones."""
    X, setting = given.get("X"), given.get("setting")
    if "reference" in given and "setting" in given:
        sides = [transform(_set(X, given[name])) for name in ("setting", "reference")]
        first, second = (pd.DataFrame(side) for side in sides)
        differing = [name for name in first if not first[name].equals(second[name])]
        if any((side[differing].nunique(dropna=False) > 1).any() for side in (first, second)):
            raise InputError(
                "The pipeline mixes what is set with other columns, so the two sides are no fixed settings. "
                "Call hz.standardise with each ",
                Option("setting"),
                ".",
            )
        given["X"] = sides[0]
        for role, side in (("setting", first), ("reference", second)):
            given[role] = {k if isinstance(k, str) else f"x{k}": side[k].iloc[0] for k in differing}
    elif setting is not None:
        given["X"], given["setting"] = transform(_set(X, setting)), None
    else:
        given["X"] = transform(X)
    if given.get("background") is not None:
        given["background"] = transform(given["background"])


def _set(X: Any, setting: Any) -> pd.DataFrame:
    row = pd.DataFrame([setting] if isinstance(setting, Mapping) or np.ndim(setting) == 1 else setting)
    return row if X is None else with_values(X, row.iloc[0].to_dict())
