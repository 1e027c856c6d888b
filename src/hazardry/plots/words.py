"""Numbers, times and users' labels as they appear in plots and reports."""

import math
import re

# Each curve of outcomes: what it is called, and its model-free estimate.
CURVES = {
    "survival": ("Survival", "Kaplan-Meier"),
    "expected_count": ("Events per subject", "Nelson-Aalen"),
    "state": ("Chance of being in the state", "Aalen-Johansen"),
}
_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")


def number(value: float, digits: int = 3) -> str:
    """A few significant digits, in everyday notation unless the number is tiny or huge."""
    if not math.isfinite(value) or not 1e-5 <= abs(value) < 1e10:
        return f"{value + 0.0:.{digits}g}"
    decimals = max(digits - 1 - math.floor(math.log10(abs(value))), 0)
    text = f"{value:,.{decimals}f}"
    return text.rstrip("0").rstrip(".") if decimals else text


def setting(value: object) -> str:
    """A covariate's value. It may be a year or a code, so thousands are not grouped."""
    return value if isinstance(value, str) else number(float(str(value)), 4).replace(",", "")


def rounded(value: float, spread: float) -> str:
    """A measurement to two digits of how much it varies, or as a whole number if that is finer."""
    if not spread > 0:
        return setting(value)
    return f"{round(value, max(1 - math.floor(math.log10(spread)), 0)) + 0.0:.12g}"


def time_number(time: float) -> str:
    """Four-digit times may be calendar years, so they keep a decimal."""
    return number(time, 5 if 1e3 <= time < 1e4 else 3)


def moment(time: float, unit: str | None) -> str:
    """A point in time: "30 days", or "time 30"."""
    text = time_number(time)
    return f"time {text}" if unit is None else f"{text} {unit.removesuffix('s') if text == '1' else unit}"


def per_unit(unit: str | None) -> str:
    return f"per {unit.removesuffix('s') if unit else 'unit of time'}"


def joined(*names: object) -> str:
    return ", ".join(filter(None, map(str, names)))


def literal(text: object, most: int = 40) -> str:
    """Users' text for Matplotlib, which would otherwise set whatever lies between two $ as mathematics."""
    line = _UNPRINTABLE.sub(" ", str(text))
    if len(line) > most:  # the end is kept, since that is often where long names differ
        line = f"{line[: most - 13]}…{line[-12:]}"
    return line.replace("$", r"\$")
