"""The default estimator: a dictionary of models, and their aggregate."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ...data.source import SAMPLE_ROWS
from ...errors import InputError, check_choice
from ...fitting.draws import Draws
from ...fitting.estimator import Drawable, Estimator
from ...fitting.trained import Trained
from ...fitting.workspace import Workspace
from ...model.fit import Fit
from ...model.records import storable
from ...model.unshrunk import Unshrunk
from ..terms.completion import for_likelihood
from ..terms.fit import TermsFit
from ..terms.spline import SplineHazard
from ..unshrunk.fitting import unshrink
from .defaults import DefaultMembers
from .fit import AggregateFit, Share
from .members import GivenMembers, MemberData, extend_members, given_members
from .weighting import held_out, stack, stack_on_all, weigh_exponentially

_SPLIT_ROWS = 500_000  # that exponential weighting splits: it holds them in memory
_NO_WEIGHT = 1e-6
_TOLD_WEIGHT = 0.005  # less would be shown as 0%


@dataclass(eq=False)
class TrainedAggregate(Trained[AggregateFit]):
    members: Sequence[Trained[Fit]]  # those with weight
    spline: TermsFit | None  # that of the default dictionary, whatever its weight

    def draws(self, draws: Draws) -> Sequence[Fit]:
        """Each draw comes from one member, in proportion to the weights, so their disagreement counts too."""
        places = np.argsort(draws.rng(0).permutation(len(draws)))
        ends = np.rint(np.cumsum(self.fit.weights[:-1]) * len(draws) + 1e-9).astype(int)
        shares = zip(self.members, np.split(places, ends), strict=True)
        found = [fit for member, own in shares if len(own) for fit in member.draws(draws.take(own))]
        return [AggregateFit((found[k],), np.ones(1)) for k in np.argsort(places)]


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
    takes_intervals = True

    def __init__(
        self, members: object = None, weighting: str = "stacking", missing: str = "indicator", draws: int = 0
    ) -> None:
        self.members = members
        self.weighting = weighting
        self.missing = missing
        self.draws = draws

    @property
    def streams(self) -> bool:  # type: ignore[override]
        return self.members is None or all(member.estimator.streams for member in given_members(self.members))

    @property
    def pools_scarce_labels(self) -> bool:
        return self.members is None  # a given member may need every level, as strata do

    @property
    def weights_(self) -> "pd.Series[float]":
        return pd.Series({share.name: share.weight for share in self._state.shares}, name="weight")

    @property
    def failures_(self) -> dict[str, str]:
        return {share.name: share.failure for share in self._state.shares if share.failure}

    def _cautions(self) -> list[str]:
        failures = (
            f"The member '{name}' failed, and was left out. {why}" for name, why in self.failures_.items()
        )
        return [*failures, *super()._cautions()]

    def _describe(self) -> list[str]:
        shares = sorted(self._state.shares, key=lambda share: -share.weight)
        lines = [
            f"{s.weight:.0%} of the weight is on {s.description} ({s.name})."
            for s in shares
            if s.weight >= _TOLD_WEIGHT
        ]
        if idle := [share.name for share in shares if share.weight < _TOLD_WEIGHT and not share.failure]:
            lines.append(f"Tried, but given no weight: {', '.join(idle)}.")
        return [*lines, *self._on_samples()]

    def _on_samples(self) -> list[str]:
        rows = self._model.facts.rows
        if self.weighting == "exponential" and rows > _SPLIT_ROWS:
            return [
                f"The members were fitted and weighed on a weighted sample of about {_SPLIT_ROWS:,} rows."
            ]
        note = (
            f"Members were shortlisted on a weighted sample of about {SAMPLE_ROWS:,} rows, "
            "then fitted to all rows; trees are grown on a larger sample."
        )
        return [note] * (rows > SAMPLE_ROWS)

    def _train(self, workspace: Workspace) -> TrainedAggregate:
        check_choice("weighting", self.weighting, ("stacking", "exponential"))
        workspace = for_likelihood(workspace)
        dictionary = (self._stacked if self.weighting == "stacking" else self._split)(workspace)
        dictionary.settle_weights()
        members = dictionary.members
        if not (kept := [member for member in members if member.weight > _NO_WEIGHT]):
            reasons = " ".join(f"{member.name}: {member.failure}" for member in members)
            raise InputError(f"Every member failed. {reasons}")
        total, results = sum(member.weight for member in kept), [member.result for member in kept]
        weights = np.array([member.weight / total for member in kept])
        shares = (
            Share(m.name, m.estimator.description, m.weight / total * (m in kept), m.failure) for m in members
        )
        fit = AggregateFit(tuple(result.fit for result in results), weights, tuple(shares))
        spline = members[0].trained.fit if self.members is None and members[0].trained else None
        assert isinstance(spline, TermsFit | None)
        parameters = weights @ [result.parameters for result in results]
        return TrainedAggregate(self._train, workspace, fit, parameters, results, spline)

    def _unshrunk(self, trained: Drawable, draws: Draws, drawn: tuple[Fit, ...]) -> Unshrunk | None:
        assert isinstance(trained, TrainedAggregate)
        spline, names = (
            trained.spline or SplineHazard()._train(trained.workspace).fit,
            trained.workspace.encoding.names,
        )
        return unshrink(
            trained, spline, draws, drawn, tuple(names.index(n) for n in self._focus() if n in names)
        )

    def _focus(self) -> tuple[str, ...]:
        """The names of the covariates that are the `focus` of the unshrunk fit."""
        return ()

    def _dictionary(self, data: MemberData) -> DefaultMembers | GivenMembers:
        return DefaultMembers(data) if self.members is None else GivenMembers(self.members, data)

    def _stacked(self, workspace: Workspace) -> DefaultMembers | GivenMembers:
        dictionary = self._dictionary(data := MemberData(workspace))
        stack(dictionary.contenders(), data.sample)
        if not workspace.is_small:
            going_on = dictionary.worth_extending()
            for member in dictionary.members:
                member.weight = 0.0
            stack_on_all(extend_members(going_on, data), workspace)
        return dictionary

    def _split(self, workspace: Workspace) -> DefaultMembers | GivenMembers:
        if workspace.facts.intervals and not workspace.facts.visit_period:
            raise InputError(
                "Exponential weighting needs the time of each event, not bounds on it. Use stacking."
            )
        sample = workspace.sampled(_SPLIT_ROWS)
        held = held_out(sample)
        if not sample.block.event[~held].any():
            raise InputError("Exponential weighting needs events in two subjects or clusters. Use stacking.")
        dictionary = self._dictionary(data := MemberData(sample.holding(sample.block.take(~held))))
        rows = data.complete(sample.block.take(held))
        weigh_exponentially(extend_members(dictionary.contenders(), data), data.whole, rows)
        return dictionary
