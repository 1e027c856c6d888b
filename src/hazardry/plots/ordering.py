"""The order in which a reader expects the levels of a category."""

import re

from ..data.scarce import POOL

# Levels that all come from one of these scales, in full or by their first three letters, follow it.
_SCALES = [
    "none|very low|low|medium|mid|middle|intermediate|normal|high|very high",
    "none|mild|moderate|severe|critical",
    "xs|s|small|m|medium|l|large|xl|xxl",
    "very poor|poor|fair|average|good|very good|excellent",
    "never|former|current",
    "daily|weekly|monthly|quarterly|annual|yearly",
    "free|basic|standard|plus|pro|premium|enterprise",
    "bronze|silver|gold|platinum",
    "aaa|aa|a|bbb|bb|b|ccc|cc|c|d",
    "i|ii|iii|iv|v|vi|vii|viii|ix|x",
    "monday|tuesday|wednesday|thursday|friday|saturday|sunday",
    "january|february|march|april|may|june|july|august|september|october|november|december",
]
_LAST = ("other", "others", "unknown", POOL)
_NUMBER = re.compile(r"((?:(?<![\w.])-)?\d+(?:,\d{3})*(?:\.\d+)?)")
_BOUND = re.compile(
    r"(?P<below><=?|≤|under|up to|less than)?(?P<above>>=?|≥|over|more than)?[\s(\[]*(?=[-$€£]?\d)"
)


def natural_order(levels: tuple[str, ...]) -> list[int]:
    """Their positions: as a categorical type declared them, along a known scale, or by any numbers."""
    own = [level for level in levels if level != POOL]
    if own != sorted(own):
        return list(range(len(levels)))
    names = [level.casefold().replace("_", " ") for level in levels]
    ranks = _on_a_scale({name for name in names if name not in _LAST})
    return sorted(
        range(len(names)), key=lambda k: (names[k] in _LAST, ranks.get(names[k], 0), _key(names[k]))
    )


def _on_a_scale(names: set[str]) -> dict[str, int]:
    for words in (scale.split("|") for scale in _SCALES):
        ranks = {word[:3]: k for k, word in enumerate(words)} | {word: k for k, word in enumerate(words)}
        if names <= ranks.keys():
            return ranks
    return {}


def _key(name: str) -> list[tuple[float, str]]:
    """So that "<5" precedes "5-9", which precedes "10-19" and ">19"."""
    bound, side = _BOUND.match(name), 0
    if bound:
        name, side = name[bound.end() :], bool(bound["above"]) - bool(bound["below"])
    parts = _NUMBER.split(name)
    key = [(float(part.replace(",", "")), "") if k % 2 else (0.0, part) for k, part in enumerate(parts)]
    return [*key[:2], (side, ""), *key[2:]]
