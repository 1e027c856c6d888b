"""Subjects too alike to be chance, as after a join that repeated rows, are one piece of evidence.

Identical subjects in a coarse table are separate people. They are told from repeats by how often subjects
would match if covariates and outcomes were paired at random.
"""

import numpy as np
import pandas as pd

from ..arrays import Bools, Floats, Keys
from .block import Block
from .facts import Facts
from .keys import column_keys, covariate_keys

# Strong effects make chance matches up to about twice as common as random pairing does.
_BEYOND_CHANCE, _FEWEST = 3, 5
_MOST = 0.95  # of the distinct subjects: so many have copies when a whole table was repeated
_HARMLESS = 0.98  # repeats that leave this share of the evidence change no fit
_ISOLATED, _FEWEST_ISOLATED = 0.75, 20  # fewer could be inspections, each of which finds several failures


def chance_twins(merged: Block, growth: Floats | float) -> tuple[Floats, Bools]:
    """For each distinct subject, how many others with its covariates would share its outcome by chance.

    `merged` is a sample whose weights were raised by `growth` to stand for all the data. It has all of each
    subject's own copies, since identical subjects are sampled together, but only some of the others.
    Also gives whether the figure rests on just one of those.
    """
    copies, outcome = merged.subject_copies, (merged.start, merged.survived_to, merged.stop, merged.event)

    def others(keys: Keys) -> tuple[Floats, Bools]:
        group = pd.factorize(keys)[0]
        return np.bincount(group, copies)[group] - copies, np.bincount(group)[group] == 2

    alike, one_alike = others(covariate_keys(merged.x[merged.first]))
    tied, one_tied = others(merged.by_subject(column_keys(outcome, len(merged))))
    return alike * (tied + copies / growth) / copies.sum(), one_alike | one_tied


def evidence_share(merged: Block, growth: float) -> float:
    """The share of its nominal information that the data have, which is 1 unless there are repeats.

    The weights of the sample `merged`, times `growth`, stand for all the data.
    """
    has_event = merged.by_subject(merged.event.astype(np.int64)) > 0
    twins, by_one = chance_twins(merged.scaled(growth), growth)
    copies, twins, by_one = merged.subject_copies[has_event], twins[has_event], by_one[has_event]
    # Good and Turing's rule: matches that the sample shows once tell how many it missed altogether.
    expected = -np.expm1(-twins).sum() + (1 - 1 / growth) * twins[by_one].sum()
    repeated = np.count_nonzero(copies > 1.5)
    # Where chance matches are common, repeats still show in that next to nobody is left without a match.
    too_few_alone = _FEWEST * (len(copies) - repeated + _FEWEST) < np.exp(-_BEYOND_CHANCE * twins).sum()
    if repeated < _FEWEST + _BEYOND_CHANCE * expected and not (
        too_few_alone and repeated > _MOST * len(copies)
    ):
        return 1.0
    share = float(copies.sum() / (copies @ np.where(twins < 1, copies, 1.0)))
    return share if share < _HARMLESS else 1.0


def isolated_counts(times: Floats, events: Floats, facts: Facts) -> bool:
    """Whether times whose neighbouring steps have no event have several each, as counts would not."""
    gaps = np.diff(np.r_[-np.inf, times[events > 0], np.inf]) > 1.5 * facts.recording.step
    counts = events[events > 0][gaps[1:] & gaps[:-1]]
    return len(counts) >= _FEWEST_ISOLATED and bool(np.mean(counts > 1) > _ISOLATED)
