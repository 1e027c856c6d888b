"""The default dictionary. It grows with the data, and gives up early on members that are far behind."""

from collections.abc import Callable
from functools import partial

import numpy as np

from ...fitting.estimator import FEW_EVENTS
from ...parallel import meanwhile
from ..linear.additive import AdditiveHazard
from ..network.estimator import NeuralHazard
from ..network.trained import Sampled, TrainedNetwork, train_network
from ..projection.estimator import ProjectionHazard
from ..terms.accelerated import AcceleratedHazard
from ..terms.lifetimes import DISTRIBUTIONS
from ..terms.ridge import RidgeCox
from ..terms.single_index import SingleIndexHazard
from ..terms.spline import SplineHazard
from ..terms.start import SHORTLIST
from ..terms.trained import TrainedTerms
from ..trees.boosting import TREE_ROWS, TrainedTrees, clear_trees
from ..trees.estimator import BoostedHazard
from .adjusted import TrainedAdjusted
from .agreement import adjustments
from .groups import Groups
from .members import Member, MemberData, attempt, fit_member, fit_members, fitted, merit
from .race import Race

_FAIR_EVENTS = 40  # fewer cannot tell flexible members apart
_PLAIN_TREES = 24  # enough to find segments. Slopes, which take many more, are left to the other members.
_RIDGE_COVARIATES = 400  # its Newton steps grow with their square
_MANY_COVARIATES = 50  # past those that the spline screens for curves, the Lasso has a chance
_CLEAR_LEAD = 3.0  # in merit, between the spline and a rival
_TENSOR_COVARIATES = 2  # among more, a projection on those that matter only helps an additive hazard
_TENSOR_LEVELS = 8  # each has a surface of its own there
_MOST_EXTENDED, _WORTH_EXTENDING = 2, 0.05  # besides the flexible members, since each costs passes
_WORTH_REINFORCING = 0.3  # a network's weight, from which its own error shows in the mixture's
_HUGE = 1_000_000  # rows, past which passes are dear, and a simpler rival gains next to nothing on the spline
_CLOSE = 0.4  # the share of the reach within which more rows could well change the order
# Most members choose their terms or priors on all rows, which flatters their folds. These choose less.
_SAMPLED_HANDICAP = 0.6
_RIDGE_HALVED = 6  # the covariates at which the ridge's is halved: the more there are, the more others choose


class DefaultMembers:
    """`members` are all that were tried. Those without a fit failed, or were given up."""

    def __init__(self, data: MemberData) -> None:
        self._whole, self._sample, self._race = data.whole, data.sample, Race(data.sample)
        facts, covariates = data.sample.facts, len(data.sample.encoding.covariates)
        self._spline = spline = Member("spline", SplineHazard(), flexible=True)
        self._boosted = Member("boosted spline", BoostedHazard(), flexible=True)
        handicap = 1 / (1 + (covariates / _RIDGE_HALVED) ** 2)
        ridge = [Member("ridge Cox", RidgeCox(), handicap=handicap)] * (0 < covariates <= _RIDGE_COVARIATES)
        if facts.events < FEW_EVENTS:
            self.members = [spline, *ridge]
            fit_members(self.members, data)
            return
        self._fair = fair = facts.events >= _FAIR_EVENTS
        self._index = Member("single index", SingleIndexHazard())
        rivals = [self._index] * (covariates > 1)
        self._additive = Member("additive spline", SplineHazard("identity"))
        rivals = ridge + [*rivals, self._additive] * fair
        self._laws = laws = [Member(name, AcceleratedHazard(name)) for name in DISTRIBUTIONS]
        self.members = [spline, *rivals, *laws]
        flexible = bool(attempt([spline], self._race.sketch) and fair and covariates)
        network = (
            [Member("network", NeuralHazard(), self._network_start(), flexible=True)] if flexible else []
        )
        trees = [Member("boosted trees", BoostedHazard("baseline"), flexible=True)]
        # The network's compiled steps leave the GIL to the searches, which are mostly small NumPy steps.
        with meanwhile(partial(attempt, network, partial(_fit_network, data=data))):
            self._run_race(data, rivals, laws, trees * (flexible and covariates <= SHORTLIST))
        self.members += network

    def _run_race(
        self, data: MemberData, rivals: list[Member], laws: list[Member], trees: list[Member]
    ) -> None:
        race, spline, sample = self._race, self._spline, self._sample
        rivals, laws = race.heat(spline, rivals, laws)
        best = max(member.merit for member in [spline, *rivals, *laws])  # so far, of fits to one fold
        looks = dict.fromkeys(trees, self._try_trees)
        attempt([*trees, *rivals, *laws], lambda m: looks.get(m, race.sketch)(m), race.is_large)
        searches = [spline, *race.in_reach(rivals, spline.merit), *race.in_reach(laws)]
        best = max(best, *(member.merit for member in [*trees, *searches]))
        race.resume(searches, best)
        wide = len(sample.encoding.covariates) > _MANY_COVARIATES
        lasso = [Member("lasso", AdditiveHazard())] * (wide and not sample.facts.intervals)
        hopeful = race.in_reach(trees, best if race.is_large else -np.inf)
        fit_members([*searches, *hopeful, *lasso], data, race.is_large)
        self.members += trees
        further = self._further(fitted(self.members)) if self._fair else []
        fit_members(further, data, race.is_large)
        self.members += [*lasso, *further]

    def _network_start(self) -> Callable[[], TrainedNetwork]:
        """It starts from the spline's sketch, and stops early if it falls behind that."""
        sample, aim = self._sample, self._spline.merit - self._race.reach
        start = self._race.searches[self._spline].fit()
        return partial(train_network, sample, start, lambda fit: merit(fit, 0.0, sample) > aim)

    def _try_trees(self, member: Member) -> None:
        fit, splits = clear_trees(self._sample, None)
        if splits or not self._race.is_large:
            member.merit = merit(fit, splits, self._sample)
        member.start = partial(TrainedTrees, self._sample, None, _PLAIN_TREES)

    def _further(self, first: list[Member]) -> list[Member]:
        """The members that build on what the first ones found."""
        spline, covariates = self._spline.trained, self._sample.encoding.covariates
        if not isinstance(spline, TrainedTerms):
            return []

        def trees() -> TrainedTrees | None:
            hopeful = not self._race.is_large or clear_trees(self._sample, spline)[1]
            return TrainedTrees(self._sample, spline) if hopeful else None

        self._boosted.start = trees
        members = [self._boosted] * bool(covariates and self._spline in self._race.in_reach(first, slack=2))
        if self._index.merit > self._spline.merit + _CLEAR_LEAD:
            law = max(self._laws, key=lambda law: law.merit).name
            members.append(Member(f"{law} index", SingleIndexHazard(law)))
        return members + self._projection(spline)

    def _projection(self, spline: TrainedTerms) -> list[Member]:
        """A full tensor can compete only where times are plain, and one or two covariates matter."""
        covariates, facts = self._sample.encoding.covariates, self._sample.facts
        relevance = spline.fit.relevance(len(covariates)) + (len(covariates) == 1)
        columns = [j for j in self._sample.order.tolist() if relevance[j] > 0.5]
        adds = self._additive.merit > self._spline.merit - _CLEAR_LEAD
        if facts.intervals or len(facts.atoms) or len(columns if adds else covariates) > _TENSOR_COVARIATES:
            return []
        usable = tuple(j for j in columns if len(covariates[j].levels or ()) <= _TENSOR_LEVELS)
        return [Member("projection", ProjectionHazard(columns=usable))]

    def contenders(self) -> list[Member]:
        return self._race.contenders(fitted(self.members))

    def worth_extending(self) -> list[Member]:
        """Of members weighed on a sample, those to fit to all rows."""
        members = self.contenders()
        others = sorted((m for m in members if not m.flexible), key=lambda m: -m.weight)[:_MOST_EXTENDED]
        close = self._race.contenders(members, _CLOSE)
        if self._whole.facts.rows > _HUGE and self._spline in close:
            return [m for m in members if m is self._spline or (m.flexible and m.weight > 0.5)]
        for member in members:
            if isinstance(member.trained, TrainedTerms):
                member.trained.is_behind = member not in close
        rising = [m for m in close if m is self._spline or (m.flexible and not self._whole.sample_has_most)]
        return [
            m for m in members if m in rising or ((m.flexible or m in others) and m.weight > _WORTH_EXTENDING)
        ]

    def settle_weights(self) -> None:
        """A boosted spline without trees is the spline, so its weight is shown as the spline's."""
        if isinstance(self._boosted.trained, TrainedTrees) and not self._boosted.trained.fit.values.size:
            self._spline.weight, self._boosted.weight = self._spline.weight + self._boosted.weight, 0.0
        kept = [member for member in fitted(self.members) if member.weight > 0]
        for member in kept:
            if isinstance(member.trained, TrainedNetwork) and member.weight > _WORTH_REINFORCING:
                member.trained = member.trained.reinforced()
        self._give_way(kept)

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


def _fit_network(member: Member, data: MemberData) -> None:
    fit_member(member, data)
    member.handicap = _SAMPLED_HANDICAP if isinstance(member.trained, Sampled) else 1.0
