"""Which curves, changes and interactions the unshrunk fit takes up."""

import numpy as np

from ..terms.terms import Term
from .candidates import Aspect, Family
from .evidence import Evidence, Given

# The chance that some covariate gets a curve that it does not need; likewise a change, and for each covariate
# an interaction. More would spoil the limits where the plain model is true. An interaction moves an effect
# furthest, so it always needs more evidence.
_REPORTED, _PAIR_BAR = 0.05, 0.02
# A term that predicts another covariate confounds it, even if the outcome cannot show the term. It is taken
# up if it does so beyond chance among all such pairs, and explains this share of that covariate.
_NOTABLE_SHARE = 0.004
_ROOM = 1.5  # for all effects, as a multiple of that for the plain ones


def grown(start: Evidence, focus: tuple[int, ...]) -> Evidence:
    """With the families that the outcome shows, the clearest first; and then the terms that confound."""
    evidence, families = start, start.candidates.families
    covariates = sum(family.aspect is Aspect.LINE for family in families)
    bars = {family: _bar(family, covariates) for family in families if family.aspect is not Aspect.LINE}
    clear = {
        family: np.log(p / bar + 1e-300) for family, bar in bars.items() if (p := start.all_p[family]) < bar
    }
    for family in sorted(clear, key=lambda family: round(clear[family], 6)):
        if evidence is start or evidence.p(family, alone=True) < bars[family]:
            evidence = _taking_up(evidence, family)
    while term := _confounding(evidence, focus):
        evidence = evidence.with_term(term)
    return evidence


def _bar(family: Family, covariates: int) -> float:
    """The p below which it is taken up."""
    if family.aspect is not Aspect.INTERACTION:
        return float(-np.expm1(np.log1p(-_REPORTED) / covariates))
    return min(_PAIR_BAR, _REPORTED / (covariates - 1))


def _has_room(evidence: Evidence, term: Term) -> bool:
    return evidence.effects + len(term.roughness) <= _ROOM * evidence.candidates.room


def _taking_up(evidence: Evidence, family: Family) -> Evidence:
    """With the family's first two forms, and each further one that adds to them."""
    for rank, term in enumerate(family.terms):
        if term in evidence.chosen or not _has_room(evidence, term):
            continue
        places = evidence.candidates.places(term)
        if (
            rank < 2
            or Given(evidence.sums, evidence.held, evidence.inverse, places).p(places, True) < _REPORTED
        ):
            evidence = evidence.with_term(term)
    return evidence


def _confounding(evidence: Evidence, focus: tuple[int, ...]) -> Term | None:
    """The curve or product that best predicts some other covariate, if one clearly does."""
    candidates, given = evidence.candidates, evidence.common
    lines = [f for f in candidates.families if f.aspect is Aspect.LINE and focus[:1] in ((), f.columns)]
    if not lines:
        return None
    owners = np.concatenate([f.columns * len(f.terms[0].roughness) for f in lines])
    rows = np.searchsorted(evidence.held, candidates.places(*(f.terms[0] for f in lines)))
    # Each is a partial correlation, once divided by the term's own spread.
    slopes = given.slopes[rows] / np.sqrt(evidence.inverse.diagonal()[rows])[:, None]
    discrete = np.array([candidates.is_discrete(j) for j in owners.tolist()])
    chance = 2 / max(evidence.sums.crowding.subjects - evidence.effects, 1.0)
    best, found = max(chance * (1 + np.log(len(rows) * len(candidates.families))), _NOTABLE_SHARE), None
    for family in candidates.families:
        term = next((term for term in family.terms[:3] if term not in evidence.chosen), None)
        if family.aspect not in (Aspect.SHAPE, Aspect.INTERACTION) or term is None:
            continue
        others = (owners != family.columns[0]) & (owners != family.columns[-1])
        if any(map(candidates.is_discrete, family.columns)):  # a treatment seldom confounds a measurement
            others &= discrete
        own = given.positions(candidates.places(term))
        correlations = slopes[:, own][others] @ given.whitener(own)
        share = (correlations**2).sum(axis=1).max(initial=0.0) - (correlations.shape[1] - 1) * chance
        if share > best * (1 + 1e-6) and _has_room(evidence, term):
            best, found = share, term
    return found
