"""A lifetime law by maximum likelihood, with only such further terms as the data clearly ask for."""

from dataclasses import dataclass, replace
from functools import partial, reduce

import numpy as np

from ...arrays import Bools, Floats
from ...data.block import PIECE_ROWS, Block
from ...data.source import Source, add_totals
from ...fitting.draws import Draws
from ...fitting.units import score_variance
from ...fitting.workspace import Subsample, Workspace
from .kinds import TermKind
from .law import LawColumns, LawFit, LawInference
from .lifetimes import LifetimeLink
from .search import Search
from .terms import Term

# Columns get a plain effect each while there are two events for each, and Newton's steps stay quick.
_EVENTS_PER_COLUMN, _PLAIN_COLUMNS = 2, (10, 300)
# Prior variances of a coefficient, in squared spreads of log time over a column's range. The first moves no
# estimate in its sixth digit. One that keeps the second as its variance has no finite maximum, or is not told
# apart from others, and gets the third, which still allows any effect met in practice.
_FLAT, _UNDETERMINED, _WEAK = 1e8, 1e4, 25.0
_CLEAR = np.log(100)  # the log Bayes factor that Jeffreys called decisive
_MOST_STEPS, _LONGEST_STEP, _HALVINGS = 200, 5.0, 30
_CONVERGED = 1e-11  # twice the gain in log-likelihood that a step promises


@dataclass(frozen=True)
class TrainedLaw:
    workspace: Workspace
    fit: LawFit
    variances: Floats  # of the coefficients' prior
    inverse: Floats  # of the information, with the prior's

    @classmethod
    def of(cls, workspace: Workspace, search: Search) -> "TrainedLaw":
        """`search` is a finished one on the workspace's sample. It proposes the further terms."""
        link, facts = search.point.link, workspace.facts
        assert isinstance(link, LifetimeLink)
        link = replace(link, edges=np.array([facts.origin, facts.end]))
        exact = _steps_are_negligible(workspace.sample, facts.events)
        earliest = facts.origin + facts.recording.step / 2 * (workspace.source.audit.same_day_events > 0)
        whole = workspace.changed(partial(_as_lifetimes, earliest, exact))
        sample = whole.sample
        priors = {
            term: search.solver.variances[span]
            for term, span in search.point.structure.parts()
            if search.present[term] > 0.5 and _is_further(term)
        }
        columns = LawColumns(workspace.encoding, _plain_columns(workspace, search), tuple(priors))
        found = cls._first(sample, link, columns, priors)
        if (clear := found._clear_terms()) != columns.terms:
            found = cls._first(sample, link, replace(columns, terms=clear), priors)
        if not workspace.is_small:  # a rare level may have no event in the sample alone
            flat = np.where(found.variances == _WEAK, _FLAT, found.variances)
            found = cls._determined(whole, found.fit, flat)
        stepped = not exact and bool(facts.coarse or facts.visit_period)
        inference = LawInference(found._covariance(), found.variances == _WEAK, stepped)
        return replace(found, fit=replace(found.fit, inference=inference))

    @classmethod
    def _first(
        cls, data: Workspace, link: LifetimeLink, columns: LawColumns, priors: dict[Term, Floats]
    ) -> "TrainedLaw":
        variances = np.concatenate(
            [np.full(columns.plain.stop, _FLAT), *map(priors.__getitem__, columns.terms)]
        )
        return cls._determined(data, LawFit(link, columns, np.zeros(len(variances))), variances)

    @classmethod
    def _determined(cls, data: Workspace, start: LawFit, variances: Floats) -> "TrainedLaw":
        fit, inverse = _maximise(data.source, start, variances)
        for first in (2, 0):  # an intercept is mostly loose only because an effect is
            if (loose := (inverse.diagonal() > _UNDETERMINED) & (np.arange(len(inverse)) >= first)).any():
                variances = np.where(loose, _WEAK, variances)
                fit, inverse = _maximise(data.source, start, variances)
        return cls(data, fit, variances, inverse)

    def _clear_terms(self) -> tuple[Term, ...]:
        """By Savage and Dickey's ratio, beside plain effects that are not shrunk."""
        columns, covariance, clear = self.fit.columns, self._covariance(), []
        for term, span in zip(columns.terms, columns.spans, strict=True):
            values, prior = self.fit.coefficients[span], self.variances[span]
            narrowing = np.linalg.slogdet(self.inverse[span, span] / prior)[1]
            evidence = values @ np.linalg.pinv(covariance[span, span], hermitian=True) @ values + narrowing
            clear += [term] * bool(evidence / 2 - term.cost > _CLEAR)
        return tuple(clear)

    def _covariance(self) -> Floats:
        if not self.workspace.facts.dependent:
            return self.inverse
        spread = score_variance(self.workspace.source, partial(_row_scores, self.fit))[0] + np.diag(
            1 / self.variances
        )
        return np.asarray(self.inverse @ spread @ self.inverse)

    def draws(self, draws: Draws) -> list[LawFit]:
        """From the normal law of the estimate, in the log scale and the locations over the scale.

        Under heavy censoring the data fix the risk at one time, about which the law pivots. Locations drawn
        along a straight line against the log scale would miss that risk by far.
        """
        if self.workspace.facts.dependent:
            noise = draws.robust_noise(self.workspace.source, partial(_row_scores, self.fit), draws.rng(3))
            moves = (noise + draws.prior_noise(np.diag(1 / self.variances))) @ self.inverse
        else:
            moves = draws.normal(self.inverse, draws.rng(3))
        stretch, located = moves[:, 1:2], self.fit.columns.channels[:, 0] > 0
        pivots = self.inverse[1, located] / self.inverse[1, 1]
        moves[:, located] = pivots * np.expm1(stretch) + np.exp(stretch) * (
            moves[:, located] - pivots * stretch
        )
        return [replace(self.fit, coefficients=self.fit.coefficients + m, inference=None) for m in moves]


def _steps_are_negligible(sample: Subsample, events: float) -> bool:
    """Whether taking recorded times as exact, as is customary, moves their mean by under a standard error."""
    block = sample.block.take(sample.block.event)
    if block.lower is None or sample.facts.intervals:
        return False
    shift = np.average(block.stop - block.lower, weights=block.weight) / 2
    return bool(shift**2 * events < np.cov(block.stop, aweights=block.weight, bias=True))


def _as_lifetimes(earliest: float, exact: bool, block: Block) -> Block:
    """An event of zero length gets its half step back: in a spike's narrow cell, it would set the shape."""
    return replace(block, stop=np.maximum(block.stop, earliest), lower=None if exact else block.lower)


def _is_further(term: Term) -> bool:
    """Whether plain effects cannot make it. A skewed covariate has a bent "linear" term too."""
    if term.kind is TermKind.LINEAR:
        knots, values = term.factors[0].knots, term.factors[0].table[:-1, 0]
        return not np.allclose(values, np.interp(knots, knots[[0, -1]], values[[0, -1]]), atol=1e-6)
    return bool(term.factors) and not term.traits.lasting


def _plain_columns(workspace: Workspace, search: Search) -> Bools:
    """All of them, or of too many, those of the covariates that the search found likely."""
    design, covariates = workspace.encoding.design, len(workspace.encoding.covariates)
    if len(design.names) <= np.clip(workspace.facts.events / _EVENTS_PER_COLUMN, *_PLAIN_COLUMNS):
        return np.ones(len(design.names), dtype=bool)
    return search.fit().relevance(covariates)[design.covariate] > 0.5


def _maximise(source: Source, fit: LawFit, variances: Floats) -> tuple[LawFit, Floats]:
    """Newton's method, with steps halved until they gain. Also gives the inverse of the information."""

    def measure(fit: LawFit) -> tuple[float, Floats, Floats]:
        value, gradient, information = source.total(partial(_sums, fit))
        pull = fit.coefficients / variances
        penalty = float(pull @ fit.coefficients) / 2
        return value - penalty, gradient - pull, information + np.diag(1 / variances)

    value, gradient, information = measure(fit)
    for _ in range(_MOST_STEPS):
        step = _inverse(information) @ gradient
        if step @ gradient < _CONVERGED * max(abs(value), 1.0) ** 0.5:
            break
        step *= min(1.0, _LONGEST_STEP / np.abs(step).max())
        for halving in range(_HALVINGS):
            trial = replace(fit, coefficients=fit.coefficients + step / 2**halving)
            if (found := measure(trial))[0] > value:
                fit, (value, gradient, information) = trial, found
                break
        else:
            break
    return fit, _inverse(information)


def _inverse(information: Floats) -> Floats:
    """Far from the maximum the likelihood may curve upward, and the step must still go uphill."""
    values, vectors = np.linalg.eigh(information)
    return np.asarray(vectors / np.maximum(np.abs(values), 1 / _FLAT) @ vectors.T)


def _sums(fit: LawFit, block: Block) -> tuple[float, Floats, Floats]:
    def of_piece(piece: Block) -> tuple[float, Floats, Floats]:
        matrix, channels = fit.columns.matrix(piece.x), fit.columns.channels
        with np.errstate(over="ignore", invalid="ignore"):  # a step too far shows as a bad likelihood
            found = fit.link.derivatives(fit.columns.predictor(matrix, fit.coefficients), piece)
            value, score, weights = found[:3]
            own = (matrix * (weights[:, :2] @ channels.T)).T @ matrix * (channels @ channels.T)
            gradient = (matrix * (score[:, :2] @ channels.T)).sum(axis=0)
            return value, gradient, own + (matrix.T * weights[:, 2]) @ matrix

    return reduce(add_totals, map(of_piece, block.pieces(PIECE_ROWS)))


def _row_scores(fit: LawFit, block: Block) -> Floats:
    matrix = fit.columns.matrix(block.x)
    score = fit.link.derivatives(fit.columns.predictor(matrix, fit.coefficients), block).score
    return np.ascontiguousarray((matrix * (score[:, :2] @ fit.columns.channels.T)).T)
