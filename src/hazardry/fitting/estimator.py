"""What every estimator shares: validation, prediction and scoring."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from numbers import Integral
from typing import Any, ClassVar, Generic, Protocol, Self, TypeVar, cast

import numpy as np
from numpy.typing import ArrayLike

from .. import limits
from ..arrays import Floats
from ..data.audit import counted, figure
from ..data.chunks import Partitions, as_partitions
from ..data.facts import Facts
from ..data.prepare import prepare
from ..data.scarce import pooling_scarce
from ..data.source import Source
from ..data.support import SupportSums
from ..errors import InputError, listing, warn
from ..model.arguments import as_times
from ..model.fit import Fit
from ..model.grounds import check_fixed, check_question, check_start, check_strata, check_values
from ..model.process import ask
from ..model.single import Model
from ..model.unshrunk import Unshrunk
from ..parallel import single_threaded_blas
from .draws import Draws
from .remarks import visit_cautions, with_remarks
from .saveable import Saveable
from .trained import Trained
from .workspace import Workspace

_State = TypeVar("_State", bound=Fit, covariant=True)
FEW_EVENTS = 10  # with fewer, even the crude rate is uncertain by a third


class Drawable(Protocol):
    """What an estimator keeps of a `Trained`."""

    @property
    def fit(self) -> Fit: ...
    @property
    def workspace(self) -> Workspace: ...
    def draws(self, draws: Draws) -> Sequence[Fit]: ...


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

    @property
    def pools_scarce_labels(self) -> bool:
        """Whether labels that one or two subjects hold are fitted as one, to keep nothing of each."""
        return False

    def _train(self, workspace: Workspace) -> Trained[_State]:
        raise NotImplementedError

    def _train_alone(self, workspace: Workspace) -> Drawable:
        """The fit of an estimator that is no member of an aggregate."""
        return self._train(workspace)

    def _unshrunk(self, trained: Drawable, draws: Draws, drawn: tuple[Fit, ...]) -> Unshrunk | None:
        """A second fit for statements about effects, if the first is not to be taken at its word."""
        return None

    def _has_own_trend(self, fit: Fit) -> bool:
        """Whether the fit goes on past the range of a covariate by itself, as one with coefficients does."""
        return hasattr(self, "coefficient_table")

    def _cautions(self) -> list[str]:
        """What deserves a warning about this fit, and a line in its summary."""
        wild = listing(f"'{c.name}'" for c in self._model.encoding.covariates if c.wild)
        held = f"Wild values of {wild} far from all others were held at the edge of the rest."
        support = self._model.support.cautions() if self._model.support else []
        return [held] * bool(wild) + support + visit_cautions(self._model.facts)

    def _describe(self) -> list[str]:
        """Sentences about this fit, for `summary`."""
        return []

    def fit(self, X: object, y: object = None) -> Self:
        """Fit to covariates `X` (a frame, an array or None) and an outcome from `events`, or to a `scan`."""
        partitions = as_partitions(X, y)
        check_streams(self, partitions)
        with single_threaded_blas():
            source = prepare(partitions, self.missing)
            source = pooling_scarce(source) if self.pools_scarce_labels else source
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
        watch = SupportSums.watch(source)
        with single_threaded_blas():
            trained = self._train_alone(Workspace(watch.source))
            wanted = Draws(np.arange(self.draws), stream)
            draws = tuple(trained.draws(wanted)) if self.draws else ()
            unshrunk = self._unshrunk(trained, wanted, draws)
        support = watch.total().support(source.encoding, source.facts)
        found = _found(trained)
        model = Model(
            trained.fit,
            source.encoding,
            *with_remarks(source.facts, source.audit, [found]),
            draws,
            support=support,
            atoms=found.atoms,
            unshrunk=unshrunk,
        )
        self.model_ = model if self._has_own_trend(trained.fit) else model.with_trends()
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

    def _rows(self, X: object, extrapolate: bool) -> Floats:
        x = check_values(self._model, self._model.encoding.encode(X), extrapolate)
        return check_strata(self._model, x, extrapolate)

    def _start(self, given: ArrayLike | None) -> Floats | None:
        self._model.kind.require("survival", "survival curve")
        if given is None:
            check_start(self._model)
        else:
            check_fixed(self._model)
        return None if given is None else as_times(given, "given")

    def predict_hazard(self, X: object, times: ArrayLike, extrapolate: bool = False) -> Floats:
        """Events per unit of time among those at risk, with shape (rows, times).

        Past the last follow-up it is an error, unless `extrapolate` holds the last well-supported hazard.
        So is a covariate's value implausibly far from those that were seen.
        """
        return self._model.hazard(self._rows(X, extrapolate), as_times(times), extrapolate)

    def predict_cumulative_hazard(self, X: object, times: ArrayLike, extrapolate: bool = False) -> Floats:
        """The hazard's integral, with shape (rows, times). For recurrent events, the expected count."""
        return self._model.cumulative(self._rows(X, extrapolate), as_times(times), extrapolate)

    def predict_survival(
        self,
        X: object,
        times: ArrayLike | None = None,
        given: ArrayLike | None = None,
        extrapolate: bool = False,
        *,
        horizon: ArrayLike | None = None,
        held: bool = False,
    ) -> Floats:
        """The chance of no event by each time, with shape (rows, times).

        It is conditional on reaching the earliest entry, or `given`: one time, or one for each row. It is
        missing for a row that is already past the time. `horizon` and `held` are as for `hazardry.predict`.
        """
        model = self._model
        model.kind.require("survival", "survival curve")
        x = model.encoding.encode(X)
        question = ask(
            model, len(x), "survival", times, given=given, extrapolate=extrapolate, horizon=horizon, held=held
        )
        check_question(model, question, x)
        survival = model.accrued(x, question.given, question.at)
        np.exp(np.negative(survival, out=survival), out=survival)
        np.copyto(survival, np.nan, where=question.passed)
        return survival

    def predict(self, X: object) -> Floats:
        """A risk score for each row, higher for an earlier event: the mean cumulative hazard over time."""
        return self._model.risk_score(self._model.encoding.encode(X))

    def predict_survival_function(
        self, X: object, return_array: bool = False, extrapolate: bool = False, given: float | None = None
    ) -> Any:
        """One function of time for each row, or with `return_array` their values at `unique_times_`."""
        survival = partial(self._model.survival, given=self._start(given), extrapolate=extrapolate)
        return self._curves(survival, self._rows(X, extrapolate), return_array)

    def predict_cumulative_hazard_function(
        self, X: object, return_array: bool = False, extrapolate: bool = False
    ) -> Any:
        """As `predict_survival_function`, for the cumulative hazard."""
        cumulative = partial(self._model.cumulative, extrapolate=extrapolate)
        return self._curves(cumulative, self._rows(X, extrapolate), return_array)

    def _curves(self, evaluate: Callable[[Floats, Floats], Floats], x: Floats, return_array: bool) -> Any:
        times = self.unique_times_
        if return_array:
            return evaluate(x, times)
        evaluate(x[:0], times[:0])  # refuses now what every curve would refuse later
        return np.array([Curve(partial(evaluate, row[None, :]), times) for row in x], dtype=object)

    def summary(self) -> str:
        """The fitted model in a few plain sentences."""
        lines = [f"{type(self).__name__}: {self.description}.", *self._describe()]
        if len(spikes := self._model.spike_times):
            lines.append(f"The hazard has a spike at time {listing(map(figure, spikes), 8)}.")
        return "\n".join([*lines, *self._cautions()])

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.estimator_type = "regressor"  # what partial_dependence asks for
        tags.target_tags.required = True
        tags.input_tags.allow_nan = tags.input_tags.categorical = tags.input_tags.string = True
        return tags


def _found(trained: Drawable) -> Facts:
    """With what fitting found. A step fit needs no atoms, but must not hold one past the data."""
    data, fit = trained.workspace, trained.fit
    if not data.source.examined and not fit.open_ended and len(fit.jump_times()):
        return data.facts_with_atoms(replace(data.rows, x=data.rows.x[:, :0]))
    return data.facts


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
