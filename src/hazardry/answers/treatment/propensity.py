"""Each subject's chance of each arm, and whether the arms overlap enough to be compared."""

from dataclasses import replace

import numpy as np
from sklearn.linear_model import LogisticRegression

from ...arrays import Bools, Floats, sum_by
from ...data.block import Block
from ...errors import InputError, listing, warn
from ...numerics.shapes import standardised
from .arms import Arms
from .crossfit import CrossFit

_SURE = 1e-4  # a chance nearer to 0 or 1 than this tells the second fit no more
_SCORE_SPREAD = 5.0  # the prior's, on the slope of the spline's log odds: next to flat
_PLAIN_VARIANCE = 2.0  # the prior's, on the log odds from all the plain effects together
_MOST_BALANCED = 300  # columns; of more, the splines' choice must do
# A subject has no counterpart in an arm if the chance of it is under this part of its share, or if nobody at
# the subject's level of a category is in it, where so many would be expected.
_THIN, _EXPECTED = 0.02, 5.0
_REFUSED, _WARNED = 0.1, 0.02  # shares of the subjects without a counterpart
_NAMED = 3


def arm_chances(arms: Arms) -> Floats:
    """Shape (subjects, arms), from their first rows. It refuses arms that cannot be compared.

    Splines find each arm's curves and products on other subjects. A logistic regression on their log odds
    and all the plain effects then balances the many weak confounders that splines would shrink away.
    """
    first = arms.block.first
    block, arm, fold = replace(arms.block.take(first), lower=None), arms.arm[first], arms.fold[first]
    count, mass = len(arms.treatment.labels), block.weight / block.weight.sum()
    blind = replace(block, x=arms.treated(block.x, arms.reference))
    design = arms.source.encoding.design
    others = design.covariate != arms.treatment.column
    if not others.any():
        return np.tile(np.bincount(arm, mass, count), (len(block), 1))
    plain, source, scores = (
        standardised(design.matrix(block.x)[:, others], mass),
        arms.evidence.holding(blind),
        [],
    )
    for k in range(count):
        fitted = CrossFit.of_steps(source, fold, np.ones(len(block), np.int64), arm == k)
        odds = np.expm1(
            np.clip(fitted.increments(blind.x, slice(None), np.arange(2.0))[:, 0], _SURE, -np.log(_SURE))
        )
        # A fold's fit knows the arm's share of the other folds, which runs against its share of this one.
        totals = sum_by(fitted.fold, mass * np.log(odds), mass)
        scores.append(
            _SCORE_SPREAD * (np.log(odds) - (totals[0] / np.maximum(totals[1], 1e-300))[fitted.fold])
        )
    spread = np.sqrt(min(_PLAIN_VARIANCE / plain.shape[1], 1.0))
    features = np.column_stack(
        [*scores, spread * plain[:, : plain.shape[1] * (plain.shape[1] <= _MOST_BALANCED)]]
    )
    regression = LogisticRegression(solver="newton-cholesky", tol=1e-8).fit(features, arm, block.weight)
    chances: Floats = regression.predict_proba(features)
    _check_overlap(
        arms, block, chances, plain, np.array(arms.source.encoding.names)[design.covariate[others]].tolist()
    )
    return chances


def _check_overlap(arms: Arms, block: Block, chances: Floats, plain: Floats, names: list[str]) -> None:
    arm, found = arms.arm[arms.block.first], []
    for k, name in enumerate(arms.treatment.labels):
        share = np.average(arm == k, weights=block.weight)
        alone = (chances[:, k] < _THIN * share) | _in_levels_without(arms, block, arm == k, share)
        for g, members in enumerate(arms.groups):
            where = f" where '{arms.by.name}' is {arms.by.labels[g]!r}" if arms.by else ""
            weight = block.weight * members[arms.block.first]
            found.append(
                (weight @ alone / weight.sum(), f"{where} had next to no chance of the arm {name!r}", alone)
            )
    part, text, alone = max(found, key=lambda each: each[0])
    if part <= _WARNED:
        return
    apart = np.abs((alone * block.weight) @ plain)
    telling = dict.fromkeys(names[j] for j in np.argsort(-apart)[:_NAMED] if apart[j] >= apart.max() / 2)
    problem = f"{part:.0%} of the subjects{text}, mostly by their {listing(map(repr, telling))}."
    remedy = (
        "Keep to those who could have been in any arm, and leave out columns that follow from the treatment."
    )
    if part > _REFUSED:
        raise InputError(f"The arms cannot be compared: {problem} {remedy}")
    warn(f"The arms overlap poorly: {problem} For them the effect rests on the model alone. {remedy}")


def _in_levels_without(arms: Arms, block: Block, in_arm: Bools, share: float) -> Bools:
    """A rule that keeps a whole level from an arm is plain to see, though shrinkage would soften it."""
    alone = np.zeros(len(block), bool)
    for j, covariate in enumerate(arms.source.encoding.covariates):
        values, level = np.unique(block.x[:, j], return_inverse=True)
        if j != arms.treatment.column and (covariate.levels is not None or len(values) <= 2):
            sizes, inside = sum_by(level, block.subject_copies, in_arm.astype(np.float64))
            alone |= ((inside == 0) & (sizes * share >= _EXPECTED))[level]
    return alone
