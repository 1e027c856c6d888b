"""The default dictionary. It grows with the data, and gives up early on members that are far behind."""

import numpy as np

from ...data.source import Source
from ...fitting.estimator import FEW_EVENTS
from ..linear.additive import AdditiveHazard
from ..projection.estimator import ProjectionHazard
from ..terms.accelerated import AcceleratedHazard
from ..terms.estimator import SurfaceEstimator
from ..terms.fit import SurfaceFit
from ..terms.likelihoods import DISTRIBUTIONS
from ..terms.single_index import SingleIndexHazard
from ..terms.spline import SplineHazard
from ..terms.start import SHORTLIST
from ..trees.estimator import BoostedHazard
from ..trees.fit import BoostedFit
from .members import Member, attempt, fit_members, fitted, merit

_FAIR_EVENTS = 40  # fewer cannot tell flexible members apart
_PLAIN_TREE_ROWS = 4000  # with more, trees on top of the spline find all that trees alone would
_MANY_COVARIATES = 50
_FLEXIBLE = ("spline", "boosted spline")
_MOST_REFITTED = 2


def fit_defaults(sample: Source) -> list[Member]:
    """Every member that was tried. Those without a fit failed, or were given up."""
    events, covariates = sample.facts.events, len(sample.encoding.covariates)
    spline = Member("spline", SplineHazard())
    if events < FEW_EVENTS:
        fit_members([spline], sample)
        return [spline]
    rivals = [Member("single index", SingleIndexHazard())] * (events >= _FAIR_EVENTS and covariates > 1)
    rivals += [Member("additive spline", SplineHazard(link="identity"))] * (events >= _FAIR_EVENTS)
    lifetimes = [Member(distribution, AcceleratedHazard(distribution)) for distribution in DISTRIBUTIONS]
    members = [spline, *rivals, *lifetimes]
    _sketch(members, sample)
    going_on = [spline, *in_reach(rivals, spline.merit, sample)]
    going_on += in_reach(lifetimes, max(member.merit for member in lifetimes), sample)
    lasso = [Member("lasso", AdditiveHazard())] * (covariates > _MANY_COVARIATES)
    fit_members([*going_on, *lasso], sample)
    further = _further(sample, fitted(going_on)) if events >= _FAIR_EVENTS else []
    fit_members(further, sample)
    return [*members, *lasso, *further]


def in_reach(members: list[Member], best: float, sample: Source) -> list[Member]:
    """The members whose merit is near enough to the best that they might still earn weight."""
    return [member for member in members if member.merit > best - 20 - 0.002 * sample.facts.events]


def worth_refitting(members: list[Member]) -> list[Member]:
    """Of members weighed on a sample, those to fit to all rows. More rows favour the flexible ones."""
    others = sorted((m for m in members if m.name not in _FLEXIBLE), key=lambda member: -member.weight)
    return [m for m in members if m.name in _FLEXIBLE or (m in others[:_MOST_REFITTED] and m.weight > 0.05)]


def credit_idle_trees(members: list[Member]) -> None:
    """A boosted spline without trees is the spline, so its weight is shown as the spline's."""
    by_name = {member.name: member for member in members}
    boosted = by_name.get("boosted spline")
    if boosted and isinstance(boosted.fit, BoostedFit) and not boosted.fit.values.size:
        by_name["spline"].weight, boosted.weight = by_name["spline"].weight + boosted.weight, 0.0


def _sketch(members: list[Member], sample: Source) -> None:
    def work(member: Member) -> None:
        assert isinstance(member.estimator, SurfaceEstimator)
        member.merit = merit(member.estimator._sketch(sample).fit(), sample)

    attempt(members, work)


def _further(sample: Source, first: list[Member]) -> list[Member]:
    """The members that build on what the first ones found."""
    by_name, covariates = {member.name: member for member in first}, sample.encoding.covariates
    spline = by_name["spline"].fit if "spline" in by_name else None
    if not isinstance(spline, SurfaceFit):
        return []
    members = [Member("boosted spline", BoostedHazard())] * bool(covariates)
    if 0 < len(covariates) <= SHORTLIST and sample.facts.rows <= _PLAIN_TREE_ROWS:
        members.append(Member("boosted trees", BoostedHazard(start="baseline")))
    leading = {member.name for member in in_reach(first, max(m.merit for m in first), sample)}
    lifetimes = [by_name[name] for name in DISTRIBUTIONS if name in by_name]
    if len(covariates) > 1 and lifetimes and leading & {"single index", *DISTRIBUTIONS}:
        distribution = max(lifetimes, key=lambda member: member.merit).name
        members.append(Member(f"{distribution} index", SingleIndexHazard(distribution)))
    # A full tensor can compete only where one or two covariates matter.
    relevance = spline.relevance(len(covariates)) + (len(covariates) == 1)
    order = np.argsort(-relevance.round(6), kind="stable")[: np.count_nonzero(relevance > 0.5)].tolist()
    usable = [j for j in order if len(covariates[j].levels or ()) <= 8]
    columns = tuple(sorted(usable[: 2 if len(order) == 2 else 1]))
    return [*members, Member("projection", ProjectionHazard(columns=columns))]
