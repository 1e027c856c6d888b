"""The members of an aggregate: the user's, or a dictionary that suits the size of the data."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...data.source import Source
from ...errors import InputError
from ...numerics.likelihoods import DISTRIBUTIONS
from ..accelerated import AcceleratedHazard
from ..base import FEW_EVENTS, Estimator
from ..boosted import BoostedHazard
from ..fit import Fit
from ..projection import ProjectionHazard
from ..single_index import SingleIndexHazard
from ..spline import SplineHazard
from ..surface.fit import SurfaceFit
from ..surface.start import SHORTLIST
from .foreign import ForeignMember

_FAIR_EVENTS = 40  # fewer cannot tell flexible members apart


@dataclass(eq=False)
class Member:
    """One estimator on its way through the aggregate's fit."""

    name: str
    estimator: Estimator[Any]
    fit: Fit | None = None
    failure: str | None = None
    merit: float = -np.inf  # its log-likelihood on the sample, less its effective parameters
    weight: float = 0.0


def given_members(members: Any) -> list[Member]:
    """From a list of estimators or of (name, estimator) pairs, or a dict."""
    if not isinstance(members, Mapping | list | tuple) or not members:
        raise InputError("members must be a list or dict of one or more estimators, or None for the default.")
    entries = members.items() if isinstance(members, Mapping) else members
    result, seen = [], Counter[str]()
    for entry in entries:
        name, estimator = entry if isinstance(entry, tuple) else (type(entry).__name__, entry)
        seen[name] += 1
        own = _is_plain(estimator)
        result.append(
            Member(
                f"{name} {seen[name]}" if seen[name] > 1 else name,
                estimator if own else ForeignMember(estimator),
            )
        )
    return result


def _is_plain(estimator: Any) -> bool:
    """Whether it is one of ours, whose public methods no subclass has replaced."""
    methods = (getattr(estimator, name, None) for name in ForeignMember.METHODS)
    return isinstance(estimator, Estimator) and all(
        getattr(method, "__module__", "").startswith("hazardry.") for method in methods
    )


def first_members(sample: Source) -> list[Member]:
    """The default members that are always tried."""
    facts, covariates = sample.facts, len(sample.encoding.covariates)
    members = [Member("spline", SplineHazard())]
    if facts.events < FEW_EVENTS:
        return members
    if facts.events >= _FAIR_EVENTS and covariates > 1:
        members.append(Member("single index", SingleIndexHazard()))
    if facts.events >= _FAIR_EVENTS:
        members.append(Member("additive spline", SplineHazard(link="identity")))
    members += [Member(distribution, AcceleratedHazard(distribution)) for distribution in DISTRIBUTIONS]
    if covariates > SHORTLIST:
        from ..additive import AdditiveHazard

        members.append(Member("lasso", AdditiveHazard()))
    return members


def further_members(sample: Source, first: list[Member]) -> list[Member]:
    """The default members that build on what the first ones found."""
    fitted = {member.name: member for member in first if member.fit is not None}
    spline = fitted.get("spline")
    if sample.facts.events < _FAIR_EVENTS or spline is None or not isinstance(spline.fit, SurfaceFit):
        return []
    covariates, members = sample.encoding.covariates, []
    if covariates:
        members += [
            Member("boosted spline", BoostedHazard()),
            Member("boosted trees", BoostedHazard(start="baseline")),
        ]
    lifetimes = [fitted[name] for name in DISTRIBUTIONS if name in fitted]
    if len(covariates) > 1 and lifetimes:
        distribution = max(lifetimes, key=lambda member: member.merit).name
        members.append(Member(f"{distribution} index", SingleIndexHazard(distribution)))
    relevance = spline.fit.relevance(len(covariates))
    usable = [
        j
        for j in np.argsort(-relevance.round(6), kind="stable")[:2].tolist()
        if covariates[j].high < 8 or covariates[j].levels is None
    ]
    columns = sorted(j for j in usable if relevance[j] > 0.3 or len(covariates) == 1)
    return [*members, Member("projection", ProjectionHazard(columns=tuple(columns)))]
