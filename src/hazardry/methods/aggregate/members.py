"""Members of an aggregate, and fitting them so that one's failure does not stop the rest."""

import logging
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...data.source import Source
from ...errors import InputError
from ...fitting.estimator import Estimator
from ...fitting.folds import shared_fit
from ...fitting.grid import time_edges
from ...fitting.scoring import score_rows
from ...model.fit import Fit
from ...parallel import thread_map
from .foreign import ForeignMember

_log = logging.getLogger(__name__)


@dataclass(eq=False)
class Member:
    """One estimator on its way through the aggregate's fit."""

    name: str
    estimator: Estimator[Any]
    fit: Fit | None = None  # None if it failed or was given up
    failure: str | None = None
    merit: float = -np.inf  # its log-likelihood on the sample, less its effective parameters
    weight: float = 0.0


def given_members(members: Any) -> list[Member]:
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


def _is_plain(estimator: Any) -> bool:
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
            member.fit, member.weight, member.failure = None, 0.0, f"{type(error).__name__}: {error}"

    list(thread_map(guarded, members) if threads else map(guarded, members))
    return [member for member in members if member.failure is None]


def merit(fit: Fit, sample: Source) -> float:
    block = sample.sample().block
    likelihood = block.weight @ score_rows(fit, block, time_edges(sample), sample.facts).log_likelihood(block)
    if not np.isfinite(likelihood):
        raise FloatingPointError("its hazard is not finite")
    return float(likelihood) - fit.effective_parameters()


def fit_members(members: Sequence[Member], sample: Source) -> list[Member]:
    """Fit members side by side to a sample, and judge their merit."""

    def work(member: Member) -> None:
        _log.info("Fitting %s", member.name)
        member.fit = shared_fit(member.estimator, sample)
        member.merit = merit(member.fit, sample)

    return attempt(members, work)


def refit_members(members: Sequence[Member], source: Source) -> list[Member]:
    """Fit members to all rows, one after another, since each uses all the threads."""

    def work(member: Member) -> None:
        member.fit = shared_fit(member.estimator, source)

    return attempt(members, work, threads=False)


def fitted(members: Sequence[Member]) -> list[Member]:
    return [member for member in members if member.fit is not None]
