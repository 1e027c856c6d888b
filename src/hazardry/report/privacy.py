"""Keeping off the page the labels and states that only one or two subjects hold."""

import re
from collections.abc import Iterable, Iterator
from copy import copy
from dataclasses import replace
from typing import Any

import numpy as np

from ..answers.excerpt import Excerpt
from ..data.audit import Audit
from ..data.scarce import without_labels
from ..model.process import Fitted

_HIDDEN = "(a rare label)"


def with_scarce_states_unnamed(estimator: Fitted, data: Excerpt) -> tuple[Fitted, Excerpt, list[str]]:
    """Copies in which such states are numbered, and the names that they had."""
    chain: Any = data.process
    block, names = data.block, dict[str, str]()
    for k, state in enumerate(chain.states):
        if not data.has_enough(np.asarray((block.from_state == k) | (block.event & (block.to_state == k)))):
            names[state] = f"rare state {len(names) + 1}"
    if not names:
        return estimator, data, []

    def renamed(states: Iterable[str]) -> tuple[str, ...]:
        return tuple(names.get(state, state) for state in states)

    chain = replace(chain, states=renamed(chain.states), transitions=tuple(map(renamed, chain.transitions)))
    unnamed: Any = copy(estimator)
    vars(unnamed).pop("estimators_", None)
    unnamed.model_ = chain
    return unnamed, replace(data, process=chain), list(names)


def not_naming(states: list[str], sentences: Iterable[str]) -> list[str]:
    return [
        text
        for text in sentences
        if not any(re.search(rf"(?<!\w){re.escape(s)}(?!\w)", text) for s in states)
    ]


def discreet(data: Excerpt, sentences: Iterable[str]) -> Iterator[str]:
    """Sentences that name levels as `covariate=label`. One that begins with a scarce label is dropped."""
    terms = {
        f"{c.name}={level}": f"{c.name}={_HIDDEN if k in data.scarce[c.name] else level}"
        for c in data.process.encoding.covariates
        if data.scarce[c.name]
        for k, level in enumerate(c.levels or ())
    }
    if not terms:
        yield from sentences
        return
    pattern = re.compile("|".join(map(re.escape, sorted(terms, key=len, reverse=True))))
    for text in sentences:
        if not ((first := pattern.match(text)) and terms[first[0]] != first[0]):
            yield pattern.sub(lambda found: terms[found[0]], text)


def discreet_audit(data: Excerpt) -> Audit:
    audit = data.process.audit
    for covariate in data.process.encoding.covariates:
        if (scarce := data.scarce[covariate.name]) and not covariate.pooled:
            audit = without_labels(audit, covariate, scarce, "not shown here")
    return audit
