"""The default estimator: a dictionary of models, and their aggregate."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd

from ...data.source import Source
from ...errors import InputError, check_choice, warn
from ...fitting.estimator import Estimator
from ...fitting.grid import SAMPLE_ROWS
from ...model.fit import Fit
from ...storage import storable
from .defaults import credit_idle_trees, fit_defaults, in_reach, worth_refitting
from .fit import AggregateFit, RegroupedFit, Share
from .members import Member, fit_members, fitted, given_members, refit_members
from .treatment import covariate_bounds, regrouped, tamed, ungrouped
from .weighting import held_out, stack, stack_on_all, weigh_exponentially

_SPLIT_ROWS = 500_000  # that exponential weighting splits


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
        if self.members is None:
            credit_idle_trees(members)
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
            tuple(regrouped(member.fit, used) for member in kept if member.fit is not None),
            np.array([member.weight / total for member in kept]),
            bounds,
            shares,
            self._notes(source, treated),
        )
        source.memo["aggregate", id(fit)] = fit, kept, used  # for the draws; holding the fit keeps its id
        return fit

    def _fit_members(self, sample: Source) -> list[Member]:
        if self.members is None:
            return fit_defaults(sample)
        members = given_members(self.members)
        fit_members(members, sample)
        return members

    def _contenders(self, members: list[Member], sample: Source) -> list[Member]:
        """The members to weigh: all of the user's, but only the defaults that are in reach of the best."""
        working = fitted(members)
        best = max((member.merit for member in working), default=0.0)
        return in_reach(working, best, sample) if self.members is None else working

    def _stacked(self, source: Source) -> tuple[list[Member], Source]:
        """The members with their weights, and the data that their fits come from."""
        sample = source.sampled(SAMPLE_ROWS)
        members = self._fit_members(sample)
        if contenders := self._contenders(members, sample):
            stack(contenders, sample)
        if source.sample(SAMPLE_ROWS).complete:
            return members, sample
        contenders = worth_refitting(fitted(members)) if self.members is None else fitted(members)
        for member in members:
            member.weight = 0.0
        if contenders := refit_members(contenders, source):
            stack_on_all(contenders, source)
        return members, source

    def _split(self, source: Source) -> tuple[list[Member], Source]:
        sample = source.sample(_SPLIT_ROWS)
        held = held_out(sample)
        if not sample.block.event[~held].any():
            raise InputError("Exponential weighting needs events in two subjects or clusters. Use stacking.")
        training = source.holding(sample.standalone.take(~held))
        if training.sample(SAMPLE_ROWS).complete:
            training = training.sampled(SAMPLE_ROWS)
        members = self._fit_members(training.sampled(SAMPLE_ROWS))
        contenders = refit_members(self._contenders(members, training.sampled(SAMPLE_ROWS)), training)
        weigh_exponentially(contenders, training, sample.standalone.take(held))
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
                f"Members were shortlisted on a weighted sample of about {SAMPLE_ROWS:,} rows, "
                "then fitted to all rows; trees are grown on a larger sample."
            )
        return tuple(notes)

    def _draw(self, source: Source, fit: AggregateFit, count: int) -> Sequence[Fit]:
        """Each draw comes from one member, in proportion to the weights, so their disagreement counts too."""
        _, kept, used = source.memo["aggregate", id(fit)]
        counts = np.diff(np.rint(np.cumsum(fit.weights) * count + 1e-9), prepend=0).astype(int).tolist()
        alone = np.ones(1)
        draws = [
            AggregateFit(
                (replace(own, fit=draw) if isinstance(own, RegroupedFit) else draw,), alone, fit.bounds
            )
            for member, own, share in zip(kept, fit.fits, counts, strict=True)
            for draw in (member.estimator._draw(used, member.fit, share) if share else ())
        ]
        return [draws[k] for k in np.random.default_rng(0).permutation(count)]
