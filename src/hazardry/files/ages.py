"""How long each row has lasted on a given day."""

import numpy as np
import pandas as pd

from ..arrays import Floats
from ..data.columns import Column
from .dates import Calendar, durations

_DAY, _SECOND = 86_400.0, np.timedelta64(1, "s")
_EPOCH, _FAR = np.datetime64("1000-01-01", "us"), "9000-01-01"  # before and after any real date


def ages_on(dates: Column, as_of: object, unit: str, date_order: str | None) -> Floats:
    """From each date to `as_of`, as `durations` counts: negative for later dates, and NaN for blanks."""
    calendar, column = Calendar(as_of, unit, date_order), pd.Series(dates.values, name=dates.name)
    read = durations(np.full(len(dates), _EPOCH), column, _FAR, "seconds", date_order=date_order)
    seconds, last = np.where(read["event"], read["time"], np.nan), (calendar.as_of - _EPOCH) / _SECOND
    if last % _DAY == 0:  # a day with no time takes in that whole day, for dates that have a time
        last = last + _DAY * ((seconds % _DAY > 0) & (seconds < last + _DAY))
    return np.asarray((last - seconds) / (calendar.unit / _SECOND))
