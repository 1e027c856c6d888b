"""Accelerated failure times: covariates stretch or shrink the time to the event."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import compress

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri

from ...arrays import Floats
from ...data.audit import figure
from ...errors import InputError, check_choice, check_level, listing
from ...fitting.grid import time_edges
from ...fitting.workspace import Subsample, Workspace
from ...model.fit import Fit
from ...model.records import storable
from .completion import for_likelihood
from .dictionary import Clock
from .estimator import TermEstimator
from .kinds import TermKind
from .law import LawFit, LawInference
from .law_trained import TrainedLaw
from .lifetimes import DISTRIBUTIONS, LifetimeLink
from .search import Search
from .start import open_covariates
from .terms import Term

_FINENESS = 1.5  # its cells cost nothing to fit, so there can be more of them
_LEAST_VARIANCE = 0.01  # of the log times, for data whose events all tie
_FIRST_FIT = 5.0  # the gain in log-likelihood at which the intercepts are near enough to add covariates
_SUMMARISED_EFFECTS = 10


@storable("AcceleratedHazard")
class AcceleratedHazard(TermEstimator):
    """A lifetime law, by maximum likelihood. It holds past the last follow-up too.

    Each covariate has a plain effect on log time. Curves, interactions and effects on the shape are added
    only where they are clear. As a member of `Hazard`, it selects and shrinks all its terms instead.

    Parameters
    ----------
    distribution : "lognormal", "loglogistic" or "weibull".
    missing : "indicator", "drop" or "error": what to do with rows that lack a covariate.
    draws : how many replicates of the fit to keep, for intervals.
    """

    def __init__(self, distribution: str = "lognormal", missing: str = "indicator", draws: int = 0) -> None:
        self.distribution = distribution
        self.missing = missing
        self.draws = draws

    @property
    def description(self) -> str:  # type: ignore[override]
        return f"effects that speed up or slow down a {self.distribution} lifetime"

    def _begin(self, sample: Subsample) -> Search:
        search = accelerated_search(sample, self.distribution)
        open_covariates(search)
        return search

    def _train_alone(self, workspace: Workspace) -> TrainedLaw:
        workspace = for_likelihood(workspace)
        return TrainedLaw.of(workspace, self._finish(self._begin(workspace.sample)))

    def _has_own_trend(self, fit: Fit) -> bool:
        return isinstance(fit, LawFit) and not fit.columns.terms

    @property
    def _law(self) -> tuple[LawFit, LawInference]:
        fit = self._model.fit
        if not isinstance(fit, LawFit) or fit.inference is None:
            raise InputError("This model is from a release that kept no coefficients. Fit it again.")
        return fit, fit.inference

    @property
    def shape_(self) -> float:
        """A typical subject's, as in SciPy: a lognormal's spread of log time, and one over it otherwise."""
        return float(self.coefficient_table()["coef"][0])

    @property
    def scale_(self) -> float:
        """A typical subject's median life, or for a Weibull the time by which 63.2% have had the event."""
        return float(self.coefficient_table()["coef"][1])

    def coefficient_table(self, level: float = 0.95) -> pd.DataFrame:
        """A pandas frame of term, coef, se, lower, upper, z, p, time_ratio, ratio_lower and ratio_upper.

        The first two rows are `shape_` and `scale_`, with intervals made on the log scale. The intercept and
        the coefficients of log time follow; a time ratio is the exponential of one. Standard errors are
        robust exactly with clusters, sampling weights or an id with several events.
        """
        (fit, inference), reach = self._law, ndtri((1 + check_level(level)) / 2)
        offsets, weights = _reported(fit)
        coef = offsets + weights @ fit.coefficients
        se = np.sqrt(np.maximum(((weights @ inference.covariance) * weights).sum(axis=1), 1e-300))
        table = pd.DataFrame({"coef": coef, "se": se, "lower": coef - reach * se, "upper": coef + reach * se})
        names = ["shape", "scale", "intercept", *_plain_names(fit)]
        with np.errstate(over="ignore"):
            ratios = np.exp(table[["coef", "lower", "upper"]].to_numpy())
        table.loc[:1, ["coef", "lower", "upper"]], table.loc[:1, "se"] = ratios[:2], ratios[:2, 0] * se[:2]
        z, ratios[:3] = np.r_[np.nan, np.nan, coef[2:] / se[2:]], np.nan
        table = table.assign(z=z, p=2 * ndtr(-np.abs(z)))
        table[["time_ratio", "ratio_lower", "ratio_upper"]] = ratios
        table.insert(0, "term", names)
        return table

    def _cautions(self) -> list[str]:
        if not isinstance(self._model.fit, LawFit):
            return super()._cautions()
        (fit, inference), design = self._law, self._model.encoding.design
        names = ["the scale", "the shape", *_plain_names(fit)]
        cautions = {
            "The data do not settle these, so a weak prior sets their size": compress(
                names, inference.undetermined
            ),
            "Left out, as the columns are too many and these show no clear effect": compress(
                design.names, ~fit.columns.used
            ),
        }
        named = ((text, listing(which)) for text, which in cautions.items())
        return [*(f"{text}: {which}." for text, which in named if which), *super()._cautions()]

    def _describe(self) -> list[str]:
        if not isinstance(self._model.fit, LawFit):
            return super()._describe()
        (fit, inference), table, names = self._law, self.coefficient_table(), self._model.encoding.names

        def told(value: float, lower: float, upper: float) -> str:
            return f"{figure(value)} (95% interval {figure(lower)} to {figure(upper)})"

        shape, scale = (told(*row) for row in table[["coef", "lower", "upper"]].to_numpy()[:2])
        lines = [
            f"{'For a typical subject, the' if names else 'The'} shape is {shape}, and the scale {scale}."
        ]
        clearest = table.loc[table["z"][3:].abs().nlargest(_SUMMARISED_EFFECTS).index.sort_values()]
        ratios = clearest[["term", "time_ratio", "ratio_lower", "ratio_upper"]].to_numpy()
        lines += [f"{term}: time ratio {told(*values)}." for term, *values in ratios]
        if further := listing(dict.fromkeys(_in_words(term, names) for term in fit.columns.terms), 12):
            lines.append(f"It also found {further}. The time ratios are only the plain part of such effects.")
        if spikes := listing(map(figure, self._model.atoms[:, 1].round(3))):
            lines.append(f"Many events fall at time {spikes}. No lifetime law follows that, and Hazard does.")
        if inference.stepped:
            lines.append("Times are coarse, so each event counts as lying anywhere in its recording step.")
        return lines


def _plain_names(fit: LawFit) -> list[str]:
    return list(compress(fit.columns.encoding.design.names, fit.columns.used))


def _in_words(term: Term, names: Sequence[str]) -> str:
    if term.times[0][1]:
        return f"an effect of '{names[term.columns[0]]}' on the shape"
    return (replace(term, kind=TermKind.CURVE) if term.kind is TermKind.LINEAR else term).describe(names)


def _reported(fit: LawFit) -> tuple[Floats, Floats]:
    """Offsets, and weights on the fit's coefficients: for log shape, log scale, the intercept and effects."""
    link, columns, sign = fit.link, fit.columns, 1 if fit.link.distribution == "lognormal" else -1
    location, log_scale = columns.matrix(columns.encoding.typical[None, :]) * columns.channels.T
    each = np.eye(len(location))
    effects = each[columns.plain] / columns.units[:, None]
    in_spreads = np.vstack([location, each[0] - columns.centre @ effects, effects])
    offsets = np.r_[sign * np.log(link.spread), link.centre, link.centre, np.zeros(len(effects))]
    return offsets, np.vstack([sign * log_scale, link.spread * in_spreads])


def accelerated_search(sample: Subsample, distribution: str) -> Search:
    """A search for location and scale, holding only their fitted intercepts."""
    check_choice("distribution", distribution, DISTRIBUTIONS)
    block, facts = sample.block, sample.facts
    logs, weight = np.log(block.stop[block.event]), block.weight[block.event]
    spread = np.sqrt(
        np.average((logs - np.average(logs, weights=weight)) ** 2, weights=weight) + _LEAST_VARIANCE
    )
    centre = np.log(facts.origin + 1 / facts.crude_rate)
    link = LifetimeLink(time_edges(facts, block, _FINENESS), distribution, centre, float(spread))
    search = Search(sample, link, Clock.for_location_and_scale())
    search.settle(6, tolerance=_FIRST_FIT)
    return search
