"""Each covariate's share of a row's risk: its Shapley value against other rows."""

from dataclasses import replace
from typing import Unpack

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from .. import limits
from ..arrays import Floats
from ..errors import InputError, Option, warn
from ..model.arguments import refuse_passed
from ..model.grounds import check_question, check_values
from ..model.process import Asking, Fitted, ask, process_of
from ..model.tables import tidy_table
from ..model.time_grid import batches
from ..parallel import single_threaded_blas
from .serving import serving

_PREDICTIONS, _WALKS = 2048, (16, 256)  # for each row: about so many predictions, within so many walks


@serving
def explain(
    model: Fitted,
    X: object,
    time: ArrayLike | None = None,
    *,
    background: object = None,
    what: str | None = None,
    **options: Unpack[Asking],
) -> pd.DataFrame:
    """Why each row's risk by `time` differs from the mean: a frame of row, covariate and contribution.

    A row's contributions add up to its risk less the mean risk of `X`, or of the rows `background`. They
    describe the model, not causes. For recurrent events they are shares of the expected count, a multi-state
    model adds the column state, and `what` names another quantity. The options are those of `predict`, with
    `horizon` in place of `time`. If `given` differs between rows, it gets a share too, as "(given)".
    """
    process = process_of(model)
    x = process.encoding.encode(X)
    question = ask(process, len(x), what or process.kind.accrued, time, **options)
    if len(question.times) != 1 or question.level is not None or not len(x):
        raise InputError("An explanation needs some rows and one time or horizon, and has no intervals.")
    check_question(process, question, x)
    refuse_passed(question.times, question.passed.any(axis=0))
    names, aged = list(process.encoding.names), len(question.given) > 1
    limits.check_prediction(rows=len(x), covariates=len(names), lines=question.width)
    if aged and background is not None:
        raise InputError(
            "A background has no times of its own. Put its rows in X, or use one ", Option("given"), "."
        )
    if background is None and len(x) == 1:
        warn(
            "One row does not differ from its own mean. Give rows to compare with as ",
            Option("background"),
            ".",
        )
    if aged:
        x, names = np.column_stack([x, question.given]), [*names, "(given)"]
    others = (
        x
        if background is None
        else check_values(process, process.encoding.encode(background), question.extrapolate)
    )
    if not len(others):
        raise InputError("The background has no rows.")

    def risk(rows: Floats) -> Floats:
        own = replace(question, given=rows[:, -1]) if aged else question
        return process.answer(own, rows[:, : len(process.encoding.names)])[:, 0]

    with single_threaded_blas():
        usual = risk(others)
        starts, ranks = _walks(others, usual, names)
        shares, first = np.empty((len(x), len(names), question.width)), risk(starts)
        for rows in batches(len(x), starts.size * len(names)) if names else ():
            # Step s of a walk has the row's own values for the covariates ranked up to s.
            mixed = np.where(
                ranks[:, None] <= np.arange(len(names))[:, None], x[rows, None, None], starts[:, None]
            )
            along = risk(mixed.reshape(-1, len(names))).reshape(*mixed.shape[:3], -1)
            steps = np.diff(along, axis=2, prepend=np.broadcast_to(first[:, None], along[:, :, :1].shape))
            shares[rows] = np.take_along_axis(steps, ranks[None, :, :, None], axis=2).mean(axis=1)
    if background is None:
        shares -= shares.mean(axis=0)  # exact values average 0, so this takes out the error of the sample
    else:
        sizes = np.abs(shares) + np.finfo(float).tiny
        shares += sizes / sizes.sum(axis=1, keepdims=True) * (first.mean(axis=0) - usual.mean(axis=0))
    return tidy_table(
        {"contribution": shares}, {"row": np.arange(len(x))}, {"covariate": names}, question.lines
    )


def _walks(others: Floats, risks: Floats, names: list[str]) -> tuple[Floats, np.ndarray]:
    """Rows to start from, spread over the risks, and the turn of each covariate: in pairs, there and back."""
    pairs = int(np.clip(_PREDICTIONS // max(len(names), 1), *_WALKS)) // 2
    pairs -= pairs % len(others) if len(others) <= pairs else 0  # so that few rows all count alike
    chosen = np.argsort(risks.sum(axis=1), kind="stable")[
        ((np.arange(pairs) + 0.5) * len(others) / pairs).astype(int)
    ]
    ranks = np.random.default_rng(0).permuted(np.tile(np.arange(len(names)), (pairs, 1)), axis=1)
    ranks = ranks[:, np.argsort(np.argsort(names))]
    return others[np.r_[chosen, chosen]], np.r_[ranks, len(names) - 1 - ranks]
