"""The default dictionary. It grows with the data, and gives up early on members that are far behind."""

from functools import partial

import numpy as np

from ...fitting.estimator import FEW_EVENTS
from ..linear.additive import AdditiveHazard
from ..network.estimator import NeuralHazard
from ..network.trained import train_network
from ..projection.estimator import ProjectionHazard
from ..terms.accelerated import AcceleratedHazard
from ..terms.estimator import TermEstimator
from ..terms.lifetimes import DISTRIBUTIONS
from ..terms.ridge import RidgeCox
from ..terms.single_index import SingleIndexHazard
from ..terms.spline import SplineHazard
from ..terms.start import SHORTLIST
from ..terms.trained import TrainedTerms
from ..trees.boosting import TREE_ROWS, TrainedTrees
from ..trees.estimator import BoostedHazard
from .adjusted import TrainedAdjusted
from .agreement import adjustments
from .groups import Groups
from .members import Member, MemberData, attempt, fit_members, fitted, merit

_FAIR_EVENTS = 40  # fewer cannot tell flexible members apart
_PLAIN_TREES = 24  # enough to find segments. Slopes, which take many more, are left to the other members.
_MANY_COVARIATES = 50  # past those that the spline screens for curves, the Lasso has a chance
_TENSOR_LEVELS = 8  # each has a surface of its own in a projection
# A member this far behind in log-likelihood, plus so much an event, is past help from a longer search.
_REACH, _REACH_PER_EVENT = 20, 0.002
_MOST_EXTENDED, _WORTH_EXTENDING = 2, 0.05  # besides the flexible members, since each costs passes


class DefaultMembers:
    """`members` are all that were tried. Those without a fit failed, or were given up."""

    def __init__(self, data: MemberData) -> None:
        self._whole = data.whole
        self._sample = sample = data.sample
        events, covariates = sample.facts.events, len(sample.encoding.covariates)
        self._spline = spline = Member("spline", SplineHazard(), flexible=True)
        self._boosted = Member("boosted spline", BoostedHazard(), flexible=True)
        ridge = [Member("ridge Cox", RidgeCox())] * (0 < covariates <= SHORTLIST)
        if events < FEW_EVENTS:
            self.members = [spline, *ridge]
            fit_members(self.members, data)
            return
        self._index = Member("single index", SingleIndexHazard())
        self._laws = {name: Member(name, AcceleratedHazard(name)) for name in DISTRIBUTIONS}
        rivals = [self._index] * (covariates > 1) + [Member("additive spline", SplineHazard("identity"))]
        rivals, laws = ridge + rivals * (events >= _FAIR_EVENTS), list(self._laws.values())
        attempt([spline, *rivals, *laws], self._sketch)
        going_on = [spline, *self.in_reach(rivals, spline.merit), *self.in_reach(laws)]
        lasso = [Member("lasso", AdditiveHazard())] * (
            covariates > _MANY_COVARIATES and not sample.facts.intervals
        )
        fit_members([*going_on, *lasso], data)
        further = self._further(fitted(going_on)) if events >= _FAIR_EVENTS else []
        fit_members(further, data)
        self.members = [spline, *rivals, *laws, *lasso, *further]

    def _sketch(self, member: Member) -> None:
        assert isinstance(member.estimator, TermEstimator)
        search = member.estimator._begin(self._sample)
        member.merit = merit(search.fit(), search.freedom, self._sample)
        member.start = partial(member.estimator._resume, search)

    def _further(self, first: list[Member]) -> list[Member]:
        """The members that build on what the first ones found."""
        spline, covariates = self._spline.trained, self._sample.encoding.covariates
        if not isinstance(spline, TrainedTerms):
            return []
        self._boosted.start = partial(TrainedTrees, self._sample, spline)
        members = [self._boosted] * bool(covariates)
        if 0 < len(covariates) <= SHORTLIST:
            plain = partial(TrainedTrees, self._sample, None, _PLAIN_TREES)
            members.append(Member("boosted trees", BoostedHazard(start="baseline"), plain))
        if covariates:
            members.insert(0, Member("network", NeuralHazard(), partial(train_network, self._sample, spline.fit)))
        laws = {name: member.merit for name, member in self._laws.items() if member.trained}
        if len(covariates) > 1 and laws and {self._index, *self._laws.values()} & set(self.in_reach(first)):
            best = max(laws, key=laws.__getitem__)
            members.append(Member(f"{best} index", SingleIndexHazard(best)))
        # A full tensor can compete only where times are plain, and one or two covariates matter.
        if self._sample.facts.intervals or len(self._sample.facts.atoms):
            return members
        relevance = spline.fit.relevance(len(covariates)) + (len(covariates) == 1)
        order = sorted(
            (j for j in self._sample.order.tolist() if relevance[j] > 0.5),
            key=lambda j: -relevance[j].round(6),
        )
        usable = [j for j in order if len(covariates[j].levels or ()) <= _TENSOR_LEVELS]
        columns = tuple(usable[: 2 if len(order) == 2 else 1])
        return [*members, Member("projection", ProjectionHazard(columns=columns))]

    def in_reach(self, members: list[Member], best: float | None = None) -> list[Member]:
        """The members whose merit is near enough to the best that they might still earn weight."""
        best = max((member.merit for member in members), default=0.0) if best is None else best
        return [m for m in members if m.merit > best - _REACH - _REACH_PER_EVENT * self._sample.facts.events]

    def contenders(self) -> list[Member]:
        return self.in_reach(fitted(self.members))

    def worth_extending(self) -> list[Member]:
        """Of members weighed on a sample, those to fit to all rows."""
        members = fitted(self.members)
        others = sorted((m for m in members if not m.flexible), key=lambda m: -m.weight)[:_MOST_EXTENDED]
        return [m for m in members if m.flexible or (m in others and m.weight > _WORTH_EXTENDING)]

    def settle_weights(self) -> None:
        """A boosted spline without trees is the spline, so its weight is shown as the spline's."""
        if isinstance(self._boosted.trained, TrainedTrees) and not self._boosted.trained.fit.values.size:
            self._spline.weight, self._boosted.weight = self._spline.weight + self._boosted.weight, 0.0
        self._give_way([member for member in fitted(self.members) if member.weight > 0])

    def _give_way(self, members: list[Member]) -> None:
        """Adjust the mixture where the data contradict it, by adjusting each of its members alike."""
        if not members:
            return
        spline, sample = self._spline.trained, self._whole.sampled(TREE_ROWS)
        edges, order = self._sample.edges, sample.order
        if isinstance(spline, TrainedTerms):  # its cells may be finer, and it knows which covariates matter
            edges, relevance = spline.fit.edges, spline.fit.relevance(len(order))
            order = order[np.argsort(-relevance[order].round(6), kind="stable")]
        fits, weights = [m.result.fit for m in members], np.array([m.weight for m in members])
        if needed := adjustments(fits, weights, sample, edges, Groups.of(sample, order)):
            for member in members:
                member.adjusted = TrainedAdjusted(member.result, edges, needed)
