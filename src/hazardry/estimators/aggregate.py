"""The default estimator: a dictionary of models, and their aggregate."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd

from ..data.source import Source
from ..errors import InputError, check_choice, warn
from ..storage import storable
from .aggregation import weighting as weights
from .aggregation.fit import AggregateFit, RegroupedFit, Share
from .aggregation.members import Member, first_members, further_members, given_members
from .aggregation.treatment import covariate_bounds, tamed, ungrouped
from .base import Estimator
from .cell_fit import CellFit
from .fit import Fit
from .folds import shared_fit
from .grid import SAMPLE_ROWS, time_edges

_SPLIT_ROWS = 500_000  # that exponential weighting splits
_MOST_REFITTED = 3  # default members that go on to all rows, besides the spline and its boosting


@storable("Hazard")
class Hazard(Estimator[AggregateFit]):
    """A weighted mean of the hazards of many models, with weights from how well they predict new subjects.

    Parameters
    ----------
    members : None for a dictionary that suits the data; or a list or dict of estimators. Any object with
        `fit(X, y)`, `predict_hazard(X, times)` and `predict_cumulative_hazard(X, times)` can be one.
    weighting : "stacking" weighs by the likelihood on five folds, and keeps the fits to all subjects.
        "exponential" is the authors' procedure: one split, exponential weights on the contrast, no refit.
    missing : "indicator", "drop" or "error": what to do with rows that lack a covariate.
    draws : how many replicates of the fit to keep, for intervals.

    Attributes
    ----------
    weights_ : a pandas series of each member's weight, by name.
    failures_ : why each member that failed did, by name.
    """

    description = "a weighted mean of several models of the hazard"

    def __init__(
        self, members: Any = None, weighting: str = "stacking", missing: str = "indicator", draws: int = 0
    ) -> None:
        self.members = members
        self.weighting = weighting
        self.missing = missing
        self.draws = draws

    @property
    def streams(self) -> bool:  # type: ignore[override]
        return self.members is None or all(member.estimator.streams for member in given_members(self.members))

    @property
    def weights_(self) -> Any:
        return pd.Series({share.name: share.weight for share in self._state.shares}, name="weight")

    @property
    def failures_(self) -> dict[str, str]:
        return {share.name: share.failure for share in self._state.shares if share.failure}

    def fit_source(self, source: Source) -> Self:
        super().fit_source(source)
        for name, failure in self.failures_.items():
            warn(f"The member '{name}' failed, and was left out. {failure}")
        return self

    def _describe(self) -> list[str]:
        shares = sorted(self._state.shares, key=lambda share: -share.weight)
        lines = [
            f"{s.weight:.0%} of the weight is on {s.description} ({s.name})."
            for s in shares
            if s.weight >= 0.005
        ]
        if idle := [share.name for share in shares if share.weight < 0.005 and not share.failure]:
            lines.append(f"Tried, but given no weight: {', '.join(idle)}.")
        lines += [f"The member '{name}' failed. {failure}" for name, failure in self.failures_.items()]
        return [*lines, *self._state.notes]

    def _estimate(self, source: Source) -> AggregateFit:
        check_choice("weighting", self.weighting, ("stacking", "exponential"))
        bounds = covariate_bounds(source)
        treated = ungrouped(tamed(source, bounds))
        members, used = (self._stacked if self.weighting == "stacking" else self._split)(treated)
        kept = [member for member in members if member.weight > 1e-6]
        if not kept:
            reasons = " ".join(f"{member.name}: {member.failure}" for member in members)
            raise InputError(f"Every member failed. {reasons}")
        total = sum(member.weight for member in kept)
        shares = tuple(
            Share(m.name, m.estimator.description, m.weight / total * (m.weight > 1e-6), m.failure)
            for m in members
        )
        fit = AggregateFit(
            tuple(_regrouped(member.fit, used) for member in kept if member.fit is not None),
            np.array([member.weight / total for member in kept]),
            bounds,
            shares,
            self._notes(source, treated),
        )
        source.memo["aggregate", id(fit)] = fit, kept, used  # for the draws; holding the fit keeps its id
        return fit

    def _fitted_members(self, sample: Source) -> list[Member]:
        members = first_members(sample) if self.members is None else given_members(self.members)
        weights.fit_members(members, sample)
        if self.members is None:
            further = further_members(sample, members)
            weights.fit_members(further, sample)
            members += further
        return members

    def _stacked(self, source: Source) -> tuple[list[Member], Source]:
        sample = source.sampled(SAMPLE_ROWS)
        members = self._fitted_members(sample)
        if working := [member for member in members if member.failure is None]:
            weights.stack(working, sample, prune=self.members is None)
        if source.sample(SAMPLE_ROWS).complete:
            return members, sample
        contenders = [member for member in members if member.failure is None]
        if self.members is None:  # more rows favour the flexible members, so those always go on
            leading = sorted(contenders, key=lambda member: -member.weight)[:_MOST_REFITTED]
            flexible = ("spline", "boosted spline")
            contenders = [m for m in contenders if m.name in flexible or (m in leading and m.weight > 0.05)]
        for member in members:
            member.weight = 0.0

        def refit(member: Member) -> None:
            member.fit = shared_fit(member.estimator, source)

        if contenders := weights.attempt(contenders, refit, threads=False):
            weights.stack_on_all(contenders, source)
        return members, source

    def _split(self, source: Source) -> tuple[list[Member], Source]:
        sample = source.sample(_SPLIT_ROWS)
        held = sample.fold == sample.fold[np.flatnonzero(sample.block.event)[-1]]
        if not sample.block.event[~held].any():
            raise InputError("Exponential weighting needs events in two subjects or clusters. Use stacking.")
        training = source.holding(sample.standalone.take(~held))
        members = self._fitted_members(training.sampled(SAMPLE_ROWS))

        def refit(member: Member) -> None:
            member.fit = shared_fit(member.estimator, training)

        working = [member for member in members if member.failure is None]
        if training.sample(SAMPLE_ROWS).complete:
            training = training.sampled(SAMPLE_ROWS)
        weights.weigh_exponentially(weights.attempt(working, refit), training, sample.standalone.take(held))
        return members, training

    def _notes(self, source: Source, treated: Source) -> tuple[str, ...]:
        notes, rows = [], source.facts.rows
        pairs = zip(source.encoding.covariates, treated.encoding.covariates, strict=True)
        if wild := [f"'{old.name}'" for old, new in pairs if (old.low, old.high) != (new.low, new.high)]:
            notes.append(
                f"Values of {', '.join(wild[:10])} far from all others were held at the edge of the rest."
            )
        if self.weighting == "exponential" and rows > _SPLIT_ROWS:
            notes.append(
                f"The members were fitted and weighed on a weighted sample of about {_SPLIT_ROWS:,} rows."
            )
        elif rows > SAMPLE_ROWS:
            notes.append(
                f"Members were shortlisted on a weighted sample of about {SAMPLE_ROWS:,} rows, then fitted to all "
                "rows; trees are grown on a larger sample."
            )
        return tuple(notes)

    def _draw(self, source: Source, fit: AggregateFit, count: int) -> Sequence[Fit]:
        """Each draw comes from one member, in proportion to the weights, so their disagreement counts too."""
        _, kept, used = source.memo["aggregate", id(fit)]
        counts = np.diff(np.rint(np.cumsum(fit.weights) * count + 1e-9), prepend=0).astype(int).tolist()
        draws = [
            replace(fit, fits=(_regrouped(draw, used),), weights=np.ones(1))
            for member, share in zip(kept, counts, strict=True)
            for draw in (member.estimator._draw(used, member.fit, share) if share else ())
        ]
        return [draws[k] for k in np.random.default_rng(0).permutation(count)]


def _regrouped(fit: Fit, source: Source) -> Fit:
    facts = source.facts
    if isinstance(fit, CellFit) or not facts.recording.grouped:
        return fit
    return RegroupedFit(fit, time_edges(source, fineness=2))
