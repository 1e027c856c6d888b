"""Where the data support a model, in time and in the covariates, and the questions that go beyond that."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np

from ..arrays import Floats
from ..errors import Option, listing
from .audit import Audit
from .block import Block
from .columns import refuse_rows
from .encoding import Encoding
from .facts import Facts
from .giveaways import Exits, find_giveaways
from .source import Source
from .watching import Watch
from .windows import GroupTimes, Window

# A value is plausible up to so many ranges past an end: 3, or on a long tail as many as that tail is longer
# than the other, up to 30. That takes in the new extremes of a log-normal with a spread of 3.
_PLAUSIBLE_RANGES = 3.0, 30.0
_SMALL_SAMPLE = 30  # subjects, at which the range seen is so doubtful that the reach is doubled
_CLEARLY_EARLY = 0.8  # of the supported time: a sizeable group seldom ends before this by chance
_PROBES = 400  # times at which those at risk are counted
# Next to nobody, and a fair number: so many subjects, or in a small study this share of the most at risk.
_NOBODY, _FAIR = (3, 0.03), (10, 0.25)
# Of the supported time. The first entrants of any cohort come one by one for a while: in the Channing data,
# for a twentieth of it.
_SIZEABLE_GAP = 0.15


@dataclass(frozen=True)
class Support:
    windows: tuple[Window, ...]  # one for each covariate
    sound_from: float | None  # set if next to nobody was at risk for long before this time
    giveaways: tuple[tuple[str, ...], ...]  # covariates that give away the follow-up time, alone or together

    def cautions(self) -> list[str]:
        names = listing((" with ".join(f"'{name}'" for name in each) for each in self.giveaways), 10)
        text = (
            f"The follow-up time is given away by {names}. What is only known when follow-up ends cannot "
            "predict it, and distorts every other effect: leave it out, or give its value at entry."
        )
        return [text] * bool(names)

    def observed_together(self, encoding: Encoding, values: Mapping[int, Floats]) -> tuple[float, float]:
        """From and until when all these coded values were observed, by covariate. Infinite if not known."""
        times = [self.windows[j].at(encoding.covariates[j], each) for j, each in values.items()]
        first, last = np.hstack([[[-np.inf], [np.inf]], *times])
        return float(np.nanmax(first)), float(np.nanmin(last))

    def ends_early(self, encoding: Encoding, facts: Facts) -> bool:
        """Whether the follow-up of some category ends clearly before that of the rest."""
        early = facts.origin + _CLEARLY_EARLY * (facts.supported_end - facts.origin)
        pairs = zip(encoding.covariates, self.windows, strict=True)
        return any(window.is_category(c) and (window.times[1] < early).any() for c, window in pairs)


def plausible_values(support: Support | None, encoding: Encoding, facts: Facts) -> Floats:
    """Shape (2, covariates): the least and greatest value that is no likely slip of unit or keyboard."""
    ends = np.tile([[-np.inf], [np.inf]], len(encoding.names))
    for j, c in enumerate(encoding.covariates):
        if support and c.levels is None and c.high > c.low:
            tails = np.maximum([c.typical - c.low, c.high - c.typical], 1e-9 * (c.high - c.low))
            ranges = np.clip(tails / tails[::-1] * (not support.windows[j].is_flag(c)), *_PLAUSIBLE_RANGES)
            below, above = ranges * (c.high - c.low) * (1 + _SMALL_SAMPLE / facts.subjects)
            least, greatest = c.wild or (c.low, c.high)
            ends[:, j] = min(c.low - below, least), max(c.high + above, greatest)
    return ends


def refuse_implausible(encoding: Encoding, plausible: Floats, x: Floats) -> None:
    far = (x < plausible[0]) | (x > plausible[1])
    for j in np.flatnonzero(far.any(axis=0)):
        covariate = encoding.covariates[j]
        values = listing((f"{value:.6g}" for value in np.unique(x[far[:, j], j])), 3)
        refuse_rows(
            far[:, j],
            f"Covariate '{covariate.name}' is {values}, far outside the fitted range of {covariate.low:.6g} "
            f"to {covariate.high:.6g},",
            "Check its unit, or use ",
            Option("extrapolate", True),
            " to predict there all the same.",
        )


@dataclass(frozen=True)
class SupportSums:
    """What a `Support` is made from, as sums over blocks."""

    groups: GroupTimes
    exits: Exits
    at_risk: Floats  # at each of the probes, if some enter late

    @classmethod
    def watch(cls, source: Source) -> "Watch[SupportSums]":
        return Watch(source, partial(cls.of, source.encoding, source.facts, source.audit))

    @classmethod
    def of(cls, encoding: Encoding, facts: Facts, audit: Audit, block: Block) -> "SupportSums":
        at_risk = _count_at_risk(block, facts) if facts.late_entry else np.empty(0)
        return cls(GroupTimes.of(encoding, block), Exits.of(audit, block), at_risk)

    def __add__(self, other: "SupportSums") -> "SupportSums":
        return SupportSums(self.groups + other.groups, self.exits + other.exits, self.at_risk + other.at_risk)

    def support(self, encoding: Encoding, facts: Facts) -> Support:
        sound_from = _sound_from(self.at_risk, facts) if facts.late_entry else None
        return Support(self.groups.windows(encoding), sound_from, find_giveaways(self.exits, encoding))


def _count_at_risk(block: Block, facts: Facts) -> Floats:
    """At the end of each of the even steps from the origin to the supported end."""
    step = (facts.supported_end - facts.origin) / _PROBES
    copies = block.weight if block.copies is None else block.copies
    entries, exits = (
        np.bincount(np.clip((times - facts.origin) / step, 0, _PROBES).astype(np.int64), copies, _PROBES + 1)
        for times in (block.start, block.stop)
    )
    return np.asarray(np.cumsum(entries - exits)[:-1])


def _sound_from(at_risk: Floats, facts: Facts) -> float | None:
    """A round time soon after the risk set fills, if it was all but empty for a sizeable stretch before."""
    nobody, fair = (min(count, share * at_risk.max()) for count, share in (_NOBODY, _FAIR))
    thin = np.flatnonzero(at_risk[: at_risk.argmax()] < nobody - 1e-6)
    if len(thin) < _SIZEABLE_GAP * _PROBES:
        return None
    span, filled = facts.supported_end - facts.origin, thin[-1] + np.argmax(at_risk[thin[-1] :] >= fair)
    digits = 2 - int(np.floor(np.log10(3 * span)))
    return round(float(facts.origin + span * (filled + 1) / _PROBES + 0.5 * 10.0**-digits), digits)
