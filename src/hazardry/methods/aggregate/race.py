"""Quick first looks at members, so that those far behind cost little."""

from collections.abc import Sequence
from functools import partial

from ...fitting.workspace import Subsample
from ..terms.estimator import TermEstimator
from ..terms.search import Search
from .members import Member, attempt, merit

# A member this far behind in log-likelihood, plus so much an event, is past help from a longer search.
_REACH, _REACH_PER_EVENT = 20, 0.002
_REACH_PER_PARAMETER = 0.5  # of the best member, and for flexible ones alone
_HEAT_EVENTS = 3000  # from which one fold has enough to show which kinds of model suit the data
_MANY_ROWS = 8000  # from which members are dear enough to race, however few the events
_HEAT_REACH = 1.5  # since fits to one fold vary more


class Race:
    def __init__(self, sample: Subsample) -> None:
        self._sample, self.searches = sample, dict[Member, Search]()
        self.reach = _REACH + _REACH_PER_EVENT * sample.facts.events
        self.is_large = sample.block.event.sum() >= _HEAT_EVENTS or len(sample.block) >= _MANY_ROWS

    def in_reach(
        self, members: Sequence[Member], best: float | None = None, slack: float = 1.0
    ) -> list[Member]:
        """The members whose merit is near enough to the best that they might still earn weight."""
        best = max((member.merit for member in members), default=0.0) if best is None else best
        return [member for member in members if member.merit > best - slack * self.reach]

    def contenders(self, members: Sequence[Member], slack: float = 1.0) -> list[Member]:
        """As `in_reach`, of fitted members. The more the best must estimate, the more a mixture gains."""
        if not members:
            return []
        best = max(members, key=lambda member: member.merit)
        further = _REACH_PER_PARAMETER * best.result.parameters
        return [m for m in members if m.merit > best.merit - slack * self.reach - further * m.flexible]

    def sketch(self, member: Member, part: Subsample | None = None) -> None:
        """Begin its search, on the sample or on a part of it, and judge that on the whole sample."""
        assert isinstance(member.estimator, TermEstimator)
        self.searches[member] = member.estimator._begin(part or self._sample)
        self._judge(member)

    def _judge(self, member: Member) -> None:
        search = self.searches[member]
        member.merit = merit(search.fit(), search.freedom, self._sample, search.sample.edges)

    def _grow(self, member: Member) -> None:
        self.searches[member].grow()
        self._judge(member)

    def heat(
        self, spline: Member, rivals: list[Member], laws: list[Member]
    ) -> tuple[list[Member], list[Member]]:
        """The rivals, and the best of the laws, that keep up with the spline on one fold."""
        fold = self._sample.folds[0]
        if not self.is_large or fold.event.sum() < _HEAT_EVENTS / 10:  # a cluster can hold most of the rows
            return rivals, laws
        part, pacer = self._sample.holding(fold).sample, Member(spline.name, spline.estimator)
        attempt([pacer, *rivals, *laws], partial(self.sketch, part=part))
        laws = self.in_reach(laws)
        # A law's sketch has plain effects alone, so one that is behind gets a screen to catch up.
        attempt([law for law in laws if law.merit < pacer.merit - self.reach], self._grow)
        return self.in_reach(rivals, pacer.merit, _HEAT_REACH), self.in_reach(laws, pacer.merit, _HEAT_REACH)

    def resume(self, members: Sequence[Member], best: float) -> None:
        """Let these sketches go on, each for as long as it might come within reach of this merit."""
        for member in members:
            if member.failure is None:
                assert isinstance(member.estimator, TermEstimator)
                self.searches[member].lag = best - self.reach - member.merit
                member.start = partial(member.estimator._resume, self.searches[member])
