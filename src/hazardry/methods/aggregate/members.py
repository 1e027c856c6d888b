"""Members of an aggregate, and fitting them so that one's failure does not stop the rest."""

import logging
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...arrays import Floats
from ...data.block import Block
from ...errors import InputError
from ...fitting.estimator import Estimator, check_intervals
from ...fitting.scoring import row_hazards
from ...fitting.trained import Trained
from ...fitting.workspace import Subsample, Workspace
from ...model.fit import Fit
from ...parallel import thread_map
from ..terms.completion import completion
from .foreign import ForeignMember

_log = logging.getLogger(__name__)


@dataclass(eq=False)
class Member:
    """One estimator on its way through the aggregate's fit."""

    name: str
    estimator: Estimator[Fit]
    # A quicker way to its fit, from work already done. It gives None if a first look shows no promise.
    start: Callable[[], Trained[Fit] | None] | None = None
    flexible: bool = False  # whether more rows favour it, so that it goes on to them even without weight
    handicap: float = 1.0  # the share of the usual one, for each parameter, that it has in stacking
    trained: Trained[Fit] | None = None  # None if it failed or was given up
    failure: str | None = None
    merit: float = -np.inf  # its log-likelihood on the sample, less its effective parameters
    weight: float = 0.0
    adjusted: Trained[Fit] | None = None  # `trained`, after the mixture that it is part of has given way

    @property
    def result(self) -> Trained[Fit]:
        assert self.trained is not None
        return self.adjusted or self.trained


class MemberData:
    """The data as each member sees them. One that cannot take intervals gets the events' expected times."""

    def __init__(self, workspace: Workspace) -> None:
        self.whole, self.sample = workspace, workspace.sample

    @cached_property
    def complete(self) -> Callable[[Block], Block]:
        return completion(self.sample) if self.sample.block.lower is not None else lambda block: block

    @cached_property
    def exact(self) -> Workspace:
        return self.whole if self.sample.block.lower is None else self.whole.changed(self.complete)

    def of(self, member: Member) -> Workspace:
        return self.exact if member.estimator.needs_exact_times else self.whole


def given_members(members: object) -> list[Member]:
    """From a list of estimators or of (name, estimator) pairs, or a dict."""
    if not isinstance(members, Mapping | list | tuple) or not members:
        raise InputError("members must be a list or dict of one or more estimators, or None for the default.")
    result, seen = [], Counter[str]()
    for entry in members.items() if isinstance(members, Mapping) else members:
        name, estimator = entry if isinstance(entry, tuple) else (type(entry).__name__, entry)
        seen[name] += 1
        name = f"{name} {seen[name]}" if seen[name] > 1 else str(name)
        result.append(Member(name, estimator if _is_plain(estimator) else ForeignMember(estimator)))
    return result


def _is_plain(estimator: object) -> bool:
    """Whether it is one of ours, whose public methods no subclass has replaced."""
    methods = (getattr(estimator, name, None) for name in ForeignMember.METHODS)
    return isinstance(estimator, Estimator) and all(
        getattr(method, "__module__", "").startswith("hazardry.") for method in methods
    )


def attempt(members: Sequence[Member], work: Callable[[Member], None], threads: bool = True) -> list[Member]:
    """Do some work on each member. Returns those that it succeeded on; the others record why not."""

    def guarded(member: Member) -> None:
        try:
            work(member)
        except Exception as error:  # whatever a member raises is reported, and the rest go on
            member.trained, member.weight, member.failure = None, 0.0, f"{type(error).__name__}: {error}"

    list(thread_map(guarded, members, ahead=len(members)) if threads else map(guarded, members))
    return [member for member in members if member.failure is None]


def merit(fit: Fit, parameters: float, sample: Subsample, edges: Floats | None = None) -> float:
    """On the sample's time cells, unless others are given."""
    block, edges = sample.block, sample.edges if edges is None else edges
    likelihood = block.weight @ row_hazards(fit, block, edges, sample.facts).log_likelihood(block)
    if not np.isfinite(likelihood):
        raise FloatingPointError("its hazard is not finite")
    return float(likelihood) - parameters


def fit_member(member: Member, data: MemberData) -> None:
    """Fit it to the sample, and judge its merit."""
    _log.info("Fitting %s", member.name)
    if trained := member.start() if member.start else member.estimator._train(data.of(member).sample):
        member.trained, member.merit = trained, merit(trained.fit, trained.parameters, data.sample)


def fit_members(members: Sequence[Member], data: MemberData, threads: bool = True) -> list[Member]:
    return attempt(members, lambda member: fit_member(member, data), threads)


def extend_members(members: Sequence[Member], data: MemberData) -> list[Member]:
    """Fit members to all rows, one after another, since each uses all the threads."""

    def work(member: Member) -> None:
        member.trained = member.result.extended(data.of(member))

    return list(members) if data.whole.is_small else attempt(members, work, threads=False)


def fitted(members: Sequence[Member]) -> list[Member]:
    return [member for member in members if member.trained is not None]


class GivenMembers:
    """The user's own dictionary, which is fitted and weighed whole."""

    def __init__(self, members: object, data: MemberData) -> None:
        self.members = given_members(members)
        if data.whole.facts.intervals and not data.whole.facts.visit_period:
            for member in self.members:
                check_intervals(member.estimator, f"The member '{member.name}'")
        fit_members(self.members, data)

    def contenders(self) -> list[Member]:
        return fitted(self.members)

    worth_extending = contenders

    def settle_weights(self) -> None:
        pass
