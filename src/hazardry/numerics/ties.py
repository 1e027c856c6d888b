"""The one rule for when two times are the same time."""

import numpy as np

from ..arrays import Bools, Floats, Ints
from .searching import search_sorted

# Subtracting two dates leaves errors far above float64's own, but no clock resolves a billionth of a study.
_OF_FOLLOW_UP = 1e-9
_OF_CLOCK = 1e-12  # for times counted from long before the origin, such as seconds since 1970


def rounding(times: Floats | float, origin: Floats | float) -> Floats:
    """How far another time may lie from each of these and still be the same time."""
    return np.asarray(_OF_FOLLOW_UP * (times - origin) + _OF_CLOCK * times)


def distinct(times: Floats, origin: float) -> Bools:
    """Whether each of these sorted times differs from the one before by more than rounding."""
    return np.diff(times, prepend=-np.inf) > rounding(times, origin)


def reached(knots: Floats, times: Floats, origin: float) -> Ints:
    """How many of the increasing `knots` come at or before each time, rounding aside."""
    return search_sorted(knots, times + rounding(times, origin), side="right")


def merged(times: Floats, origin: float) -> tuple[Floats, Floats]:
    """The distinct times in order, and all the times with their rounding errors taken out."""
    knots = np.unique(times)
    knots = knots[distinct(knots, origin)]
    return knots, knots[reached(knots, times, origin) - 1]
