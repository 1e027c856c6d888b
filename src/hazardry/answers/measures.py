"""How well risks predicted for one time come true: each measure, with every subject's influence on it."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, logit

from ..arrays import Bools, Floats, Ints
from ..numerics.searching import search_sorted
from ..numerics.ties import merged
from .censoring import Censoring, ended_by
from .empirical import FLOAT_ERROR
from .pairs import pair_totals, ranks

_LEAST_RISK = 1e-6  # a prediction of 0 or 1 has no log odds, and is held this far inside
_SLOPE_TOLERANCE = 1e-10  # on the gradient of the mean log-likelihood, in standardised log odds


class Measured(NamedTuple):
    estimate: float
    influence: Floats  # the estimate's derivative in the log of each subject's weight


class Outcomes:
    """What became of subjects who entered together, beside their predicted risks by one time.

    `wanted` marks the spells that end in the event predicted. Any other event competes with it.
    """

    def __init__(self, censoring: Censoring, wanted: Bools, risk: Floats, time: float) -> None:
        self.censoring, self.spells, self.risk, self.time = censoring, censoring.spells, risk, time
        ended = ended_by(self.spells, np.array([time]))[:, 0]
        self.inverse_chance = censoring.inverse_chances(np.array([time]))[:, 0]
        self.weight = self.spells.weight * self.inverse_chance
        self.case, self.competing = ended & wanted, ended & ~wanted
        self.control = ~self.case & (self.weight > 0)
        self.rank = ranks(risk)

    def auc(self) -> Measured:
        """The chance that a case has a higher risk than one who is event-free or had a competing event."""
        key = self.control.astype(np.int64)
        totals = np.add(*pair_totals(self.rank, key, self.weight * self.case, self.weight * self.control))
        return self._share_agreeing(totals, totals)

    def concordance(self) -> Measured:
        """Uno's, over the cases. One who had a competing event first counts as outlasting the case."""
        spells, cases = self.spells, self.weight * self.case
        moment = search_sorted(*merged(spells.stop, spells.start.min()))
        # Both of a pair had to be followed up to the case's event, so its inverse chance counts twice.
        case, outlasting = pair_totals(
            self.rank, 2 * moment + ~spells.event, cases * self.inverse_chance, spells.weight
        )
        rivals = np.add(*pair_totals(self.rank, -2 * moment - self.case, cases, self.weight * self.competing))
        return self._share_agreeing(case + outlasting + rivals, 2 * case + rivals)

    def brier(self) -> Measured:
        return self._mean((self.case - self.risk) ** 2)

    def scaled_brier(self) -> Measured:
        """The share that is saved of the Brier score of giving everyone the observed risk."""
        if not (self.case.any() and self.control.any()):
            return self._undefined()
        brier, (observed, moves) = self.brier(), self._mean(self.case.astype(float))
        null = observed * (1 - observed)
        ratio = brier.estimate / null
        return Measured(1 - ratio, (ratio * (1 - 2 * observed) * moves - brier.influence) / null)

    def calibration_slope(self) -> Measured:
        """That of a weighted logistic regression of the outcome on the predicted log odds."""
        odds = logit(np.clip(self.risk, _LEAST_RISK, 1 - _LEAST_RISK))
        if not (_overlap(odds, self.case, self.control) and _overlap(self.rank, self.case, self.control)):
            return self._undefined()  # the slope is infinite, or the predictions are all alike
        share = self.weight / self.weight.sum()
        centred = odds - share @ odds
        spread = np.sqrt(share @ centred**2)
        design = np.array([np.ones(len(odds)), centred / spread])

        def loss(b: Floats) -> float:
            return float(share @ (np.logaddexp(0, b @ design) - self.case * (b @ design)))

        def scores(b: Floats) -> Floats:
            return np.asarray(design * share * (self.case - expit(b @ design)))

        def information(b: Floats) -> Floats:
            return np.asarray(design * share * expit(b @ design) * expit(-b @ design) @ design.T)

        best = minimize(
            loss,
            np.zeros(2),
            method="trust-exact",
            jac=lambda b: -scores(b).sum(axis=1),
            hess=information,
            tol=_SLOPE_TOLERANCE,
        ).x
        slopes = np.linalg.solve(information(best), scores(best))[1] / spread
        return Measured(best[1] / spread, slopes + self.censoring.influence(slopes, self.time))

    def observed_over_expected(self) -> Measured:
        """Kaplan-Meier's risk, or Aalen-Johansen's, over the mean predicted risk."""
        share = self.spells.weight / self.spells.weight.sum()
        expected, (observed, moves) = float(share @ self.risk), self._mean(self.case.astype(float))
        if expected <= 0:
            return self._undefined()
        ratio = observed / expected
        return Measured(ratio, (moves - ratio * share * (self.risk - expected)) / expected)

    def _mean(self, values: Floats) -> Measured:
        share = self.weight / self.weight.sum()
        mean = float(share @ values)
        slopes = share * (values - mean)
        return Measured(mean, slopes + self.censoring.influence(slopes, self.time))

    def _share_agreeing(self, by_weight: Floats, by_chance: Floats) -> Measured:
        """From `pair_totals`, counted once for each power of a subject's weight, or inverse chance."""
        agreeing, pairs = by_weight.sum(axis=1) / 2
        if pairs <= 0:
            return self._undefined()
        share = float(np.clip(agreeing / pairs, 0, 1))
        own, slopes = ((totals[0] - share * totals[1]) / pairs for totals in (by_weight, by_chance))
        return Measured(share, own + self.censoring.influence(slopes, self.time))

    def _undefined(self) -> Measured:
        return Measured(np.nan, np.zeros(len(self.risk)))


def _overlap(values: Floats | Ints, first: Bools, second: Bools) -> bool:
    """Whether each group has a value above the least of the other."""
    a, b = values[first], values[second]
    return bool(len(a) and len(b) and a.max() > b.min() and b.max() > a.min())


class Measure(NamedTuple):
    of: Callable[[Outcomes], Measured]
    least: float
    greatest: float

    def limits(self, estimate: float, reach: float) -> tuple[float, float]:
        """Estimate -+ reach, taken on a scale that has no bounds. On a bound there is no such interval."""
        below, above = estimate - self.least, self.greatest - estimate
        if not min(below, above) > FLOAT_ERROR:
            return np.nan, np.nan
        steps = np.array([-reach, reach])
        with np.errstate(over="ignore"):
            if np.isfinite(below + above):
                lower, upper = expit(logit(estimate) + steps / (below * above))
            elif np.isfinite(below):
                lower, upper = self.least + below * np.exp(steps / below)
            elif np.isfinite(above):
                lower, upper = self.greatest - above * np.exp(-steps / above)
            else:
                lower, upper = estimate + steps
        return lower, upper


MEASURES = {
    "auc": Measure(Outcomes.auc, 0, 1),
    "concordance": Measure(Outcomes.concordance, 0, 1),
    "brier": Measure(Outcomes.brier, 0, 1),
    "scaled_brier": Measure(Outcomes.scaled_brier, -np.inf, 1),
    "calibration_slope": Measure(Outcomes.calibration_slope, -np.inf, np.inf),
    "observed_over_expected": Measure(Outcomes.observed_over_expected, 0, np.inf),
}
