"""How a report words numbers."""

from collections.abc import Callable, Iterable

import numpy as np
import pandas as pd

from ..plots.words import number


def percent(share: float) -> str:
    """To a tenth of a percent, or finer where it would round to none or all."""
    for digits in range(3 if share >= 0.1 else 2, 8):
        if (text := number(100 * share, digits)) != "100" or share >= 1:
            break
    return f"{text}.0%" if 0 < share < 1 and "." not in text else f"{text}%"


def shown(what: str) -> Callable[[float], str]:
    return number if what == "expected_count" else percent


def whole(count: float) -> str:
    return f"{count + 0.0:,.0f}"


def ratio(value: float) -> str:
    if 0.095 <= value < 10:
        return f"{value:.2f}"
    return "under 0.001" if value < 1e-3 else "over 1,000" if value > 1e3 else number(value, 2 + (value > 1))


def relative(value: float) -> tuple[str, str]:
    """A ratio as the two halves of a comparison: ("40% lower", "than"), or ("2.5 times as high", "as")."""
    if value >= 1.995:
        return f"{number(value, 2) if value <= 1e3 else ratio(value)} times as high", "as"
    change = (
        "over 99%" if value < 0.005 else f"{number(100 * abs(value - 1), 1 if abs(value - 1) < 0.1 else 2)}%"
    )
    return f"{change} {'higher' if value > 1 else 'lower'}", "than"


def p_value(p: float, prefix: bool = False) -> str:
    if np.isnan(p):
        return ""
    text = "< 0.001" if p < 0.001 else f"{p:.3f}" if p < 0.1 else f"{p:.2f}"
    return f"p {'' if p < 0.001 else '= '}{text}" if prefix else text


def with_interval(found: pd.Series, show: Callable[[float], str], column: str = "estimate") -> str:
    """An estimate, then its interval if it has one."""
    return "not known" if np.isnan(found[column]) else show(found[column]) + interval(found, show)


def interval(found: pd.Series, show: Callable[[float], str]) -> str:
    if not found.get("lower", 0.0) < found.get("upper", 0.0):  # absent, unknown or of no width
        return ""
    return f" ({show(found['lower'])} to {show(found['upper'])})"


def series(items: Iterable[str], last: str = "and", most: int = 8) -> str:
    """As in a sentence: "a, b and c"."""
    words = list(items)
    if len(words) > most:
        words = [*words[: most - 1], f"{len(words) - most + 1:,} more"]
    return f" {last} ".join(filter(None, (", ".join(words[:-1]), *words[-1:])))


def opening(text: str) -> str:
    """With a capital first letter, and the rest as the user wrote it."""
    return text[:1].upper() + text[1:]
