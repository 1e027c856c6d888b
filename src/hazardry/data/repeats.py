"""Subjects too alike to be chance, as after a join that repeated rows, are one piece of evidence.

Identical subjects in a coarse table are separate people. They are told from repeats by how often subjects
would match if covariates and outcomes were paired at random.
"""

import numpy as np
import pandas as pd

from ..arrays import Floats, Keys
from .block import Block
from .facts import Facts
from .keys import column_keys, covariate_keys

# Strong effects make chance matches up to about twice as common as random pairing does.
_BEYOND_CHANCE, _FEWEST = 3, 5
_HARMLESS = 0.98  # repeats that leave this share of the evidence change no fit
_ISOLATED, _FEWEST_ISOLATED = 0.75, 20  # fewer could be inspections, each of which finds several failures


def chance_twins(merged: Block) -> Floats:
    """For each distinct subject, how many others with its covariates would share its outcome by chance."""
    copies, outcome = merged.subject_copies, (merged.start, merged.survived_to, merged.stop, merged.event)

    def sharing(keys: Keys) -> Floats:
        group = pd.factorize(keys)[0]
        return np.asarray(np.bincount(group, copies)[group], dtype=np.float64)

    alike = sharing(covariate_keys(merged.x[merged.first])) - copies
    return np.asarray(alike * sharing(merged.by_subject(column_keys(outcome, len(merged)))) / copies.sum())


def evidence_share(merged: Block) -> float:
    """The share of its nominal information that the data have, which is 1 unless there are repeats."""
    has_event = merged.by_subject(merged.event.astype(np.int64)) > 0
    copies, twins = merged.subject_copies[has_event], chance_twins(merged)[has_event]
    expected = -np.expm1(-twins).sum()
    if np.count_nonzero(copies > 1.5) < _FEWEST + _BEYOND_CHANCE * expected:
        return 1.0
    share = float(copies.sum() / (copies @ np.where(twins < 1, copies, 1.0)))
    return share if share < _HARMLESS else 1.0


def isolated_counts(times: Floats, events: Floats, facts: Facts) -> bool:
    """Whether times whose neighbouring steps have no event have several each, as counts would not."""
    gaps = np.diff(np.r_[-np.inf, times[events > 0], np.inf]) > 1.5 * facts.recording.step
    counts = events[events > 0][gaps[1:] & gaps[:-1]]
    return len(counts) >= _FEWEST_ISOLATED and bool(np.mean(counts > 1) > _ISOLATED)
