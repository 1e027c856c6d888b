"""The limits and tests on each line of `effects`: from the model's own tests, coefficients or draws."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ..arrays import Floats
from ..methods.linear.cox import covariate_tests
from ..methods.linear.fits import CoxFit
from ..model.intervals import replicates_of
from ..model.single import Model
from ..model.unshrunk import ASPECTS
from ..numerics.significance import ratio_limits
from .drawn_tests import drawn_tests
from .effect_limits import limits_and_p
from .probes import Probe, log_ratios

MOST_DRAWN = 30  # covariates that are tested by draws: each needs all its values on every one
Line = dict[str, float | str]


@dataclass(frozen=True)
class Effect:
    probe: Probe
    ratios: Floats  # log hazard ratios on the background rows, moved to their mean over the population
    shown: list[int]  # the positions of the values that get a line

    def of_shown(self) -> "Effect":
        kept = [0, *self.shown]
        return Effect(self.probe.only(kept), self.ratios[:, kept], list(range(1, len(kept))))


def evidence(model: Model, effects: list[Effect], background: Floats, level: float) -> Iterator[Line]:
    """For each line of each effect. They come with the most important first."""
    (tests, partners), limits = _kept_tests(model), {}
    drawn: dict[int, Effect] = {}
    for rank, effect in enumerate(effects):
        column = effect.probe.column
        limits[column], tested = _from_coefficients(model, effect, level), not np.isnan(tests[column, 0])
        if not limits[column] and (tested or rank < MOST_DRAWN):
            drawn[column] = effect.of_shown() if tested else effect
    for (column, effect), ratios in zip(
        drawn.items(), _with_draws(model, [*drawn.values()], background), strict=True
    ):
        means = np.exp(ratios[:, :, effect.shown].mean(axis=(1, 3)))
        limits[column] = limits_and_p(model, means[0], means[1:], (0.0, np.inf), level)
        if np.isnan(tests[column, 0]):
            tests[column] = drawn_tests(ratios, ordered=model.encoding.covariates[column].levels is None)
    for effect in effects:
        column = effect.probe.column
        whole: Line = {f"plain_p_{name}": p for name, p in zip(ASPECTS, tests[column], strict=True)}
        whole |= {"interacts_with": partners[column]} if column in partners else {}
        for k in range(len(effect.shown)):
            yield whole | {name: values[k] for name, values in limits[column].items()}


def _with_draws(model: Model, effects: list[Effect], background: Floats) -> Iterator[Floats]:
    """Each effect's ratios, with a first axis for the fit and then its draws."""
    probes, models = [effect.probe for effect in effects], [model, *replicates_of(model)] if effects else []
    found = [log_ratios(each, probes, background) for each in models]
    for k, effect in enumerate(effects):
        yield np.stack([each[k] for each in found]) + effect.ratios - found[0][k]


def _kept_tests(model: Model) -> tuple[Floats, dict[int, str]]:
    """The model's own plain p-values, by covariate and aspect, and each covariate's likeliest partner."""
    names = model.encoding.names
    if kept := model.unshrunk:
        return kept.p.copy(), {j: names[k] for j, k in enumerate(kept.partners.tolist()) if k >= 0}
    p = np.full((len(names), len(ASPECTS)), np.nan)
    if isinstance(model.fit, CoxFit):
        p[:, 0] = covariate_tests(model.fit).set_index("covariate")["p"].reindex(names)
    return p, {}


def _from_coefficients(model: Model, effect: Effect, level: float) -> dict[str, Floats]:
    """Wald's limits and p for each line, if the ratios have a closed form."""
    rows = np.tile(model.encoding.typical, (len(effect.probe.values), 1))
    rows[:, effect.probe.column] = effect.probe.values
    if None in (found := [model.fit.log_ratio(rows[k], rows[0]) for k in effect.shown]):
        return {}
    estimate, se = np.array(found).T
    return ratio_limits(estimate, se, level)
