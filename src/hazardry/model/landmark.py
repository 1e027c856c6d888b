"""A process whose clock restarts at `given`, which is one more of its covariates."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NoReturn

import numpy as np

from ..arrays import Floats
from ..data.audit import Audit
from ..data.encoding import Encoding
from ..data.facts import Facts
from ..data.support import Support, plausible_values
from ..errors import InputError, Option
from ..numerics.ties import rounding
from .chain import Chain
from .question import Kind, Lines, Question
from .records import expect, increasing, storable
from .single import Model
from .spliced import spliced


@storable("landmark-model")
@dataclass(frozen=True)
class LandmarkModel:
    inner: object  # a `Model` or `Chain` in the time since the landmark, which is its last column
    landmarks: Floats
    encoding: Encoding  # this and the rest describe the user's rows
    facts: Facts
    audit: Audit
    support: Support | None
    near: object = None  # a second one, fitted to short waits alone, which takes over for those

    def check(self, covariates: int) -> None:
        expect(increasing(self.landmarks, 1), self._columns is not None)
        if self.support:
            expect(*(w.suits(c) for w, c in zip(self.support.windows, self.encoding.covariates, strict=True)))

    @cached_property
    def ahead(self) -> Model | Chain:
        inner, near = self.inner, self.near
        if not (isinstance(inner, Model | Chain) and isinstance(near, Model | Chain | None)):
            raise ValueError("a record does not hold together")
        early = (
            {(e.model.transition, e.model.encoding.names): e.model for e in near.intensities} if near else {}
        )
        models = [each.model for each in inner.intensities]
        pairs = [(early.get((model.transition, model.encoding.names)), model) for model in models]
        return inner.with_models([spliced(first, model) if first else model for first, model in pairs])

    @property
    def kind(self) -> Kind:
        return self.ahead.kind

    @property
    def has_draws(self) -> bool:
        return self.ahead.has_draws

    @property
    def states(self) -> tuple[str, ...]:
        return self.ahead.states

    @cached_property
    def plausible(self) -> Floats:
        return plausible_values(self.support, self.encoding, self.facts)

    @property
    def reader(self) -> NoReturn:
        _refuse()

    @property
    def intensities(self) -> NoReturn:
        _refuse()

    def with_models(self, models: Sequence[Model]) -> NoReturn:
        _refuse()

    def replicates(self) -> list["LandmarkModel"]:
        return [replace(self, inner=each, near=None) for each in self.ahead.replicates()]

    def starting_state(self, what: str, initial: object, later: bool) -> int | None:
        return self.ahead.starting_state(what, initial, later=True)

    def lines(self, what: str) -> Lines:
        return self.ahead.lines(what)

    def reach(self, given: Floats) -> Floats:
        """Nobody was followed past the end of the data, or for longer than the window."""
        return np.minimum(given + self.ahead.facts.end, self.facts.end)

    def refuse_unseen(self, x: Floats) -> None:
        self.ahead.refuse_unseen(self._rows(x, self.landmarks[:1]))

    def answer(self, question: Question, x: Floats) -> Floats:
        return self.ahead.answer(self._from_landmark(question), self._rows(x, question.given))

    def drawn_answers(self, question: Question, x: Floats) -> Floats:
        return self.ahead.drawn_answers(self._from_landmark(question), self._rows(x, question.given))

    def _from_landmark(self, question: Question) -> Question:
        zero = np.array([self.ahead.facts.origin])
        if question.ahead:
            return replace(question, given=zero, ahead=False)
        waits = question.at - question.given[:, None]
        return replace(
            question, given=zero, own_times=np.where(waits > rounding(question.at, 0.0), waits, 0.0)
        )

    def answer_in_turn(self, question: Question, periods: Sequence[Floats]) -> NoReturn:
        raise InputError(
            "A Landmark already allows for how covariates go on to change, so its ",
            Option("scenario"),
            " can only set today's values. For a course over time, fit Hazard to the same rows.",
        )

    def quantile_times(self, question: Question, x: Floats, shares: Floats, until: float) -> Floats:
        inner, rows = self.ahead, self._rows(x, question.given)
        limit = until if until > self.facts.end else inner.facts.end
        waits = inner.quantile_times(replace(question, given=np.zeros(1)), rows, shares, limit)
        return np.asarray(waits + question.given[:, None, None])

    @cached_property
    def _columns(self) -> list[int]:
        names = (*self.encoding.names, self.ahead.encoding.columns[-1])
        return [names.index(name) for name in self.ahead.encoding.names]

    def _rows(self, x: Floats, given: Floats) -> Floats:
        return np.column_stack([x, np.broadcast_to(given, len(x))])[:, self._columns]


def _refuse() -> NoReturn:
    raise InputError(
        "A Landmark looks ahead from the values known at a time, and has no one hazard along a subject's "
        "history. Use predict, quantiles, forecast or explain, check it with backtest, or fit Hazard."
    )
