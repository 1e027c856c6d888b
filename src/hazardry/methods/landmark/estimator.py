"""The landmark estimator."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import clone

from ...arrays import Floats
from ...data.audit import counted, figure
from ...data.chunks import as_partitions
from ...data.histories import History, as_outcome, censored_at, gathered
from ...data.outcome import outcome_fields
from ...data.prepare import prepare
from ...data.scarce import pooling_scarce
from ...data.support import SupportSums
from ...errors import InputError, Option
from ...fitting.estimator import Estimator
from ...fitting.saveable import Saveable
from ...model.arguments import checked_times
from ...model.fit import Fit
from ...model.grounds import check_question
from ...model.landmark import LandmarkModel
from ...model.process import ask
from ...model.records import storable
from ...model.tables import row_values
from ..multistate.estimator import MultiState
from .stack import choose_landmarks, stack

_NEAR_SHARE, _NEAR_EVENTS = 1 / 3, 100  # of the events in the stack, and the fewest worth a fit of their own


@storable("Landmark")
class Landmark(Saveable[LandmarkModel]):
    """Predicts from the covariates known at `given`, allowing for how they go on to change.

    At each of many landmark times, everyone then at risk is followed on with the values then known. One model
    is fitted to all these cases, with the landmark as a covariate and each subject as one cluster.

    Parameters
    ----------
    estimator : the estimator to copy; by default `Hazard()`. With states, it is fitted to each transition.
    window : the longest horizon needed. By default, cases are followed to the end, and the default estimator
        gets a second fit for the near future.
    landmarks : the times, by default the scheduled visits or times spread over the follow-up.
    missing, draws : as for any estimator. Left at their defaults, the estimator's own apply.
    """

    def __init__(
        self,
        estimator: Estimator[Fit] | MultiState | None = None,
        window: float | None = None,
        landmarks: ArrayLike | None = None,
        missing: str = "indicator",
        draws: int = 0,
    ) -> None:
        self.estimator = estimator
        self.window = window
        self.landmarks = landmarks
        self.missing = missing
        self.draws = draws

    def fit(self, X: object, y: object = None) -> Self:
        """Fit to start-stop rows with an `id`, such as `episodes` builds."""
        partitions = as_partitions(X, y)
        if not partitions.in_memory:
            raise InputError("Landmark needs all rows in memory, so it cannot stream. Use hz.read.")
        if self.window is not None and not self.window > 0:
            raise InputError(Option("window"), f" must be a positive length of time, not {self.window!r}.")
        states = any(partitions.map(lambda chunk: "to_state" in chunk.outcome))
        template = self._template(states)
        source = prepare(partitions, self._template(False).missing, states=states)
        source = pooling_scarce(source) if self._template(False).pools_scarce_labels else source
        x, fields = gathered(partitions, source.encoding)
        if "id" not in fields and source.facts.late_entry:
            raise InputError(
                "Landmark follows each subject from row to row, so the outcome needs ", Option("id"), "."
            )
        history = History.of(fields)
        marks = (
            choose_landmarks(history) if self.landmarks is None else np.unique(checked_times(self.landmarks))
        )
        rows, at, outcome = stack(history, marks, self.window or np.inf)
        if not len(rows):
            raise InputError("Nobody is at risk at any of the landmarks. Choose times within follow-up.")
        frame, name = source.encoding.decode(x[history.rows[rows]]), "landmark"
        while name in frame:
            name += "_"
        frame[name] = at
        inner = template.fit(frame, outcome).model_
        near, waits = None, outcome["time"][outcome["event"]]
        if self.estimator is None and self.window is None and len(waits) * _NEAR_SHARE >= _NEAR_EVENTS:
            # Today's values say most about the near future, which one fit to all waits would blur.
            seam = float(np.quantile(waits, _NEAR_SHARE, method="higher"))
            early = outcome["start"] < seam
            if seam > 0 and "lower" not in fields:
                near = (
                    clone(template)
                    .fit(frame[early], as_outcome(censored_at(outcome_fields(outcome), seam))[early])
                    .model_
                )
        # Their changing is allowed for, so nothing is refused on that account.
        covariates = tuple(replace(c, changes=False) for c in source.encoding.covariates)
        support = SupportSums.watch(source).total().support(source.encoding, source.facts)
        encoding = replace(source.encoding, covariates=covariates)
        self.model_ = LandmarkModel(inner, marks, encoding, source.facts, source.audit, support, near)
        return self

    def _template(self, states: bool) -> Any:
        given = self.estimator.template() if isinstance(self.estimator, MultiState) else self.estimator
        multi = MultiState(given, self.missing, self.draws)
        return clone(multi) if states else multi.template()

    @property
    def estimator_(self) -> Any:
        """The model of the stack, in the time since the landmark."""
        estimator = self._template(bool(self._model.states))
        estimator.model_ = self._model.inner
        return estimator

    @property
    def landmarks_(self) -> Floats:
        return self._model.landmarks

    def predict_survival(
        self, X: object, times: ArrayLike | None = None, given: ArrayLike | None = None, **options: Any
    ) -> Floats:
        """The chance of no event, with shape (rows, times). The options are those of `hazardry.predict`."""
        model = self._model
        if model.states:
            raise InputError("This model has states. Use hz.predict, whose table has a line for each.")
        x = model.encoding.encode(X)
        question = ask(model, len(x), "survival", times, given=given, **options)
        check_question(model, question, x)
        return row_values(model, question, x)["estimate"][:, :, 0]

    def score(self, X: object, y: object = None) -> float:
        """The log-likelihood per case of these rows, stacked at the same landmarks; higher is better."""
        model = self._model
        x, fields = gathered(as_partitions(X, y), model.encoding)
        history = History.of(fields)
        rows, at, outcome = stack(history, model.landmarks, self.window or np.inf)
        frame = model.encoding.decode(x[history.rows[rows]])
        frame[model.ahead.encoding.columns[-1]] = at
        return float(self.estimator_.score(frame, outcome))

    def summary(self) -> str:
        """The landmarks, and the model of the stack, in plain sentences."""
        marks = self.landmarks_
        return (
            f"Landmark: looks ahead from the latest values, at {counted(len(marks), 'time')} from "
            f"{figure(marks[0])} to {figure(marks[-1])}. Below, time counts from the landmark.\n"
            f"{self.estimator_.summary()}"
        )
