"""A network's fit, folds and draws: sampled where events are few, and about its mode where they are many."""

from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import replace
from functools import partial

import numpy as np

from ...arrays import Floats
from ...data.sample import FOLDS
from ...fitting.draws import Draws
from ...fitting.scoring import row_hazards
from ...fitting.trained import Trained
from ...fitting.workspace import Subsample, Workspace
from ...model.fit import Fit
from ...parallel import thread_map
from ..terms.fit import TermsFit
from ..trees.boosting import TREE_ROWS
from .chain import MarkovChain
from .fit import NetworkFit
from .newton import Mode, covariance
from .problem import Problem

_MANY_EVENTS = 1500  # from which the mode predicts as well as the posterior's mean, at less cost
_VERY_MANY_EVENTS = 20_000
# Units of a layer, and smooth functions of time.
_SAMPLED_SHAPE, _MODE_SHAPE, _FINE_SHAPE = (12, 4), (16, 7), (16, 11)
_SETTLING, _KEPT_ROUNDS, _THINNING = 8, 4, 3  # a chain's rounds: so many pass, and then every third is kept
_REINFORCING = 16  # further rounds, on all rows
_REPLICATE_ROUNDS = 4  # in which a chain settles to new weights
_WARMING = 8  # rounds of a chain without noise, which bring the weights near enough for Newton steps
_ROUNDS, _JUDGED = (80, 80, 80, 80, 80, 160), 1  # Newton steps in each, and the one that may be the last
_WIDE_ROUNDS, _WIDE_PACE = 8, (160, 1536, 0.08, 0.015)  # on a larger sample, as `Mode.improve` takes it
_MODES, _WIDE_MODES, _FURTHER_ROUNDS = 5, 2, 20  # of a network that is reinforced
_REPLICATES = 20  # that the draws are made of: their spread is then known to a sixth
_NUDGE = 1e-4  # the share of a move that is made, so that the rest is followed in a straight line


def train_network(
    workspace: Workspace, spline: TermsFit, keeps_up: Callable[[Fit], bool] | None = None
) -> "TrainedNetwork":
    """On the workspace's sample. It stops early unless its fit `keeps_up`."""
    sample, again = workspace.sample, partial(train_network, spline=spline)
    if np.count_nonzero(sample.block.event) < _MANY_EVENTS:
        return Sampled(again, sample, Problem(sample, spline, *_SAMPLED_SHAPE))
    shape = _MODE_SHAPE if sample.facts.events * sample.drawn.growth < _VERY_MANY_EVENTS else _FINE_SHAPE
    return AtMode(again, sample, _search(Problem(sample, spline, *shape), 0, keeps_up))


def _search(problem: Problem, seed: int, keeps_up: Callable[[Fit], bool] | None = None) -> Mode:
    mode = Mode(problem, MarkovChain(problem, problem.rows, seed).run(_WARMING, heat=0.0)[-1])
    for turn, steps in enumerate(_ROUNDS):
        mode.improve(steps)
        if turn == _JUDGED and keeps_up and not keeps_up(problem.fit(mode.weights[None])):
            break
    return mode


def _widened(mode: Mode, problem: Problem, rounds: int) -> Mode:
    """A copy that has gone on with the rows of a larger sample."""
    mode = copy(mode)
    mode.problem = problem
    for _ in range(rounds):
        mode.improve(*_WIDE_PACE)
    return mode


class TrainedNetwork(Trained[NetworkFit]):
    _problem: Problem

    def _replicates(self, draws: Draws) -> tuple[Floats, float]:
        """Weights that vary as the fit's do, and the factor by which their spread falls short."""
        raise NotImplementedError

    def draws(self, draws: Draws) -> Sequence[Fit]:
        """Normal changes in the log hazard, with the covariance that a few replicates show."""
        weights, factor = self._replicates(Draws(np.arange(_REPLICATES), draws.stream))
        networks = replace(self.fit.networks, weights=np.vstack([self.fit.networks.weights, weights]))
        luck = draws.rng(5).standard_normal((draws.numbers.max() + 1, _REPLICATES))[draws.numbers]
        changes = (luck - luck.mean(axis=1, keepdims=True)) * factor / np.sqrt(_REPLICATES - 1)
        return [replace(self.fit, networks=networks, mix=np.r_[self.fit.mix, c]) for c in changes]

    def extended(self, whole: Workspace) -> "TrainedNetwork":
        """It goes on to the larger sample that trees are grown on."""
        if np.count_nonzero(whole.sampled(TREE_ROWS).block.event) < _MANY_EVENTS or whole.is_small:
            same = copy(self)  # the first sample held all the events
            same.workspace = whole
            return same
        problem = copy(self._problem)
        problem.take(whole.sampled(TREE_ROWS))
        return AtMode(self.train, whole, _widened(self._mode(), problem, _WIDE_ROUNDS), self._problem)

    def reinforced(self) -> "TrainedNetwork":
        """With the further work that is only worth doing if the network is to be used."""
        raise NotImplementedError

    def _mode(self) -> Mode:
        raise NotImplementedError


class Sampled(TrainedNetwork):
    """The mean of networks from five chains, each of which leaves out a fold."""

    def __init__(
        self, train: Callable[[Workspace], Trained[Fit]], sample: Subsample, problem: Problem
    ) -> None:
        self._problem = problem
        alone = np.ptp(sample.fold) == 0
        self._chains = [
            MarkovChain(problem, problem.part((sample.fold != k) | alone), k) for k in range(FOLDS)
        ]
        rounds = _SETTLING + _KEPT_ROUNDS * _THINNING
        self._kept = [
            np.array(chain.run(rounds)[_SETTLING + _THINNING - 1 :: _THINNING]) for chain in self._chains
        ]
        fit = problem.fit(np.vstack(self._kept))
        parts = [(fit, sample.block), *zip(self._fold_fits(), sample.folds, strict=True)]
        whole, *held_out = (
            rows.weight @ row_hazards(each, rows, sample.edges, sample.facts).log_likelihood(rows)
            for each, rows in parts
            if len(rows)
        )
        super().__init__(train, sample, fit, max(float(whole - sum(held_out)), 0.0))

    def reinforced(self) -> "Sampled":
        """The chains go on with all the rows, and the networks of those rounds are kept instead."""
        result, problem = copy(self), self._problem
        chains = [chain.on(problem.rows) for chain in self._chains]
        kept = thread_map(lambda chain: chain.run(_REINFORCING)[_THINNING::_THINNING], chains)
        result.fit = problem.fit(np.vstack(list(kept)))
        return result

    def _fold_fits(self) -> Sequence[Fit]:
        return [self._problem.fit(weights) for weights in self._kept]

    def _replicates(self, draws: Draws) -> tuple[Floats, float]:
        """The chains go on with bootstrap weights, which add the doubt that a round's mean averages away."""
        problem = self._problem
        resampled = map(problem.reweighted, draws.multipliers(problem.sample.block))
        chains = (self._chains[k % FOLDS].replicate(rows, k) for k, rows in enumerate(resampled))
        return np.array([chain.run(_REPLICATE_ROUNDS)[-1] for chain in chains], dtype=np.float64), 1.0

    def _mode(self) -> Mode:
        return Mode(self._problem, self._kept[0][-1])


class AtMode(TrainedNetwork):
    """Its folds and draws are each one Newton step from a mode, as a fit of terms' are.

    `first` is the problem on which the search began, if it has gone on to more rows.
    """

    def __init__(
        self,
        train: Callable[[Workspace], Trained[Fit]],
        workspace: Workspace,
        mode: Mode,
        first: Problem | None = None,
    ) -> None:
        self._first = first
        self._found, self._problem, self._information = mode, mode.problem, mode.information()
        self._covariance = covariance(self._information, mode.precision)
        freedom = (
            float((self._covariance * self._information).sum()) * mode.problem.sample.drawn.design_effect
        )
        super().__init__(train, workspace, mode.problem.fit(mode.weights[None]), freedom)

    def reinforced(self) -> "AtMode":
        """The mean of several modes, which err in different places."""
        problem, first = self._problem, self._first

        def mode(seed: int) -> Mode:
            found = _search(first or problem, seed) if seed else self._found
            return _widened(found, problem, _FURTHER_ROUNDS + _WIDE_ROUNDS * bool(seed)) if first else found

        modes = list(thread_map(mode, range(_WIDE_MODES if first else _MODES)))
        result = AtMode(self.train, self.workspace, modes[0], first) if first else copy(self)
        result.fit = problem.fit(np.array([each.weights for each in modes]))
        return result

    def _fold_fits(self) -> Sequence[Fit]:
        problem, weights = self._problem, self._found.weights
        scores = np.array(
            [problem.score(weights, problem.part(problem.sample.fold == k)) for k in range(FOLDS)]
        )
        moves = (scores.mean(axis=0) - scores) @ self._covariance * FOLDS / (FOLDS - 1)
        mix = np.array([1 - 1 / _NUDGE, 1 / _NUDGE])
        return [problem.fit(np.array([weights, weights + _NUDGE * move]), mix) for move in moves]

    def _replicates(self, draws: Draws) -> tuple[Floats, float]:
        problem, weights, precision = self._problem, self._found.weights, self._found.open_precision
        resampled = map(problem.reweighted, draws.multipliers(problem.sample.block))
        scores = np.array([problem.score(weights, rows) for rows in resampled])
        scores += draws.rng(2).standard_normal(scores.shape) * np.sqrt(precision)
        moves = (scores - scores.mean(axis=0)) @ covariance(self._information, precision)
        return weights + _NUDGE * moves, 1 / _NUDGE

    def _mode(self) -> Mode:
        return self._found
