"""What every estimator shares: validation, prediction and scoring."""

from collections.abc import Callable
from functools import partial
from numbers import Integral
from typing import Any, ClassVar, Generic, Self, TypeVar, cast

import numpy as np
from numpy.typing import ArrayLike

from .. import limits
from ..arrays import Floats
from ..data.audit import counted
from ..data.chunks import Partitions, as_partitions
from ..data.prepare import prepare
from ..data.source import Source
from ..errors import InputError, listing, warn
from ..model.arguments import as_times
from ..model.fit import Fit
from ..model.single import Model
from ..parallel import single_threaded_blas
from .draws import Draws
from .saveable import Saveable
from .trained import Trained
from .workspace import Workspace

_State = TypeVar("_State", bound=Fit, covariant=True)
FEW_EVENTS = 10  # with fewer, even the crude rate is uncertain by a third


class Estimator(Saveable[Model], Generic[_State]):
    """The base of all estimators.

    A subclass stores its arguments, `missing` and `draws` among them, and supplies `_train`, which the
    aggregate also calls on its members. Fitted attributes read `_state`, so that they survive saving.
    """

    #: Whether it fits from sums and samples alone, and so takes data larger than memory.
    streams: ClassVar[bool] = True
    #: Whether it maximises the likelihood, and so can use events that are only known to lie in an interval.
    takes_intervals: ClassVar[bool] = False
    #: Whether it would count the whole of an event's recording step as time at risk.
    needs_exact_times: ClassVar[bool] = False
    #: What kind of model it is, in a few plain words.
    description: ClassVar[str]

    missing: str
    draws: int

    def _train(self, workspace: Workspace) -> Trained[_State]:
        raise NotImplementedError

    def _cautions(self) -> list[str]:
        """What deserves a warning about this fit, and a line in its summary."""
        wild = listing(f"'{c.name}'" for c in self._model.encoding.covariates if c.wild)
        return [f"Wild values of {wild} far from all others were held at the edge of the rest."] * bool(wild)

    def _describe(self) -> list[str]:
        """Sentences about this fit, for `summary`."""
        return []

    def fit(self, X: object, y: object = None) -> Self:
        """Fit to covariates `X` (a frame, an array or None) and an outcome from `events`, or to a `scan`."""
        partitions = as_partitions(X, y)
        check_streams(self, partitions)
        with single_threaded_blas():
            source = prepare(partitions, self.missing)
        self.fit_source(source)
        if source.facts.events < FEW_EVENTS:
            warn(f"With only {counted(source.audit.events, 'event')}, the estimate is very uncertain.")
        for caution in self._cautions():
            warn(caution)
        return self

    def fit_source(self, source: Source, stream: int = 0) -> Self:
        """Fit to data that are already prepared. `stream` is that of its `Draws`."""
        if not isinstance(self.draws, Integral) or not 0 <= self.draws <= limits.DRAWS:
            raise InputError(f"draws must be a whole number from 0 to {limits.DRAWS:,}, not {self.draws!r}.")
        if source.facts.intervals:
            check_intervals(self, type(self).__name__)
        with single_threaded_blas():
            trained = self._train(Workspace(source))
            draws = tuple(trained.draws(Draws(np.arange(self.draws), stream))) if self.draws else ()
        self.model_ = Model(trained.fit, source.encoding, source.facts, source.audit, draws)
        self._distinct_times = source.distinct_times
        return self

    @property
    def _state(self) -> _State:
        return cast(_State, self._model.fit)

    @property
    def n_features_in_(self) -> int:
        return len(self._model.encoding.columns)

    @property
    def feature_names_in_(self) -> Any:
        if not self._model.encoding.named:
            raise AttributeError("The model was fitted without column names.")
        return np.array(self._model.encoding.columns, dtype=object)

    @property
    def unique_times_(self) -> Floats:
        """The distinct training times; an even grid if they are very many, or after loading."""
        facts, times = self._model.facts, getattr(self, "_distinct_times", None)
        return np.linspace(facts.origin, facts.end, 201)[1:] if times is None else times

    def predict_hazard(self, X: object, times: ArrayLike, extrapolate: bool = False) -> Floats:
        """Events per unit of time among those at risk, with shape (rows, times).

        Past the last follow-up it is an error, unless `extrapolate` holds the last well-supported hazard.
        """
        return self._model.hazard(self._model.encoding.encode(X), as_times(times), extrapolate)

    def predict_cumulative_hazard(self, X: object, times: ArrayLike, extrapolate: bool = False) -> Floats:
        """The hazard's integral, with shape (rows, times). For recurrent events, the expected count."""
        return self._model.cumulative(self._model.encoding.encode(X), as_times(times), extrapolate)

    def predict_survival(
        self, X: object, times: ArrayLike, given: ArrayLike | None = None, extrapolate: bool = False
    ) -> Floats:
        """The chance of no event by each time, with shape (rows, times).

        It is conditional on reaching the earliest entry, or `given`: one time, or one for each row.
        """
        start = None if given is None else as_times(given, "given")
        return self._model.survival(self._model.encoding.encode(X), as_times(times), start, extrapolate)

    def predict(self, X: object) -> Floats:
        """A risk score for each row, higher for an earlier event: the mean cumulative hazard over time."""
        return self._model.risk_score(self._model.encoding.encode(X))

    def predict_survival_function(
        self, X: object, return_array: bool = False, extrapolate: bool = False
    ) -> Any:
        """One function of time for each row, or with `return_array` their values at `unique_times_`."""
        return self._curves(partial(self._model.survival, extrapolate=extrapolate), X, return_array)

    def predict_cumulative_hazard_function(
        self, X: object, return_array: bool = False, extrapolate: bool = False
    ) -> Any:
        """As `predict_survival_function`, for the cumulative hazard."""
        return self._curves(partial(self._model.cumulative, extrapolate=extrapolate), X, return_array)

    def _curves(self, evaluate: Callable[[Floats, Floats], Floats], X: object, return_array: bool) -> Any:
        x, times = self._model.encoding.encode(X), self.unique_times_
        if return_array:
            return evaluate(x, times)
        evaluate(x[:0], times[:0])  # refuses now what every curve would refuse later
        return np.array([Curve(partial(evaluate, row[None, :]), times) for row in x], dtype=object)

    def summary(self) -> str:
        """The fitted model in a few plain sentences."""
        return "\n".join(
            [f"{type(self).__name__}: {self.description}.", *self._describe(), *self._cautions()]
        )

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.estimator_type = "regressor"  # what partial_dependence asks for
        tags.target_tags.required = True
        tags.input_tags.allow_nan = tags.input_tags.categorical = tags.input_tags.string = True
        return tags


def check_intervals(estimator: Estimator[Fit], name: str) -> None:
    """Refuse events that are only known to lie between bounds, for an estimator that needs their times."""
    if not estimator.takes_intervals:
        raise InputError(
            f"{name} needs the time of each event, and these are only known to lie between bounds. "
            "Use Hazard(), or AcceleratedHazard for coefficients."
        )


def check_streams(estimator: Estimator[Fit], partitions: Partitions) -> None:
    """Refuse data larger than memory for an estimator that needs all rows at once."""
    if not (estimator.streams or partitions.in_memory):
        raise InputError(
            f"{type(estimator).__name__} needs all rows in memory, so it cannot stream. Use Hazard, "
            "SplineHazard or ProjectionHazard, or read a part of the data with hz.read."
        )


class Curve:
    """One row's curve: call it with a time or an array of times. `x` and `y` are points for plotting."""

    def __init__(self, evaluate: Callable[[Floats], Floats], x: Floats) -> None:
        self._evaluate, self.x = evaluate, x

    def __call__(self, times: ArrayLike) -> Any:
        values = self._evaluate(as_times(times))[0]
        return values if np.ndim(times) else float(values[0])

    @property
    def y(self) -> Any:
        return self(self.x)
