"""Labels that one or two subjects hold. Whatever is said of such a label is said of a person."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial

import numpy as np

from ..arrays import Bools, Floats, Ints
from ..errors import InputError, listing
from .audit import Audit, counted
from .block import Block
from .encoding import RARE_EVENTS, Covariate, Encoding
from .source import Source
from .table import as_table

FEWEST_NAMED = 3  # subjects, for a group to be named or to have figures of its own
POOL = "(rare labels)"
_FEWEST_POOLED = 10  # subjects: fewer often share one outcome, which a level of their own would then show


def holders(block: Block, codes: Floats | Ints, count: int) -> Floats:
    """How many subjects ever have each of `count` codes. Missing and negative codes are passed over."""
    rows = np.flatnonzero(codes >= 0)
    subject, code = np.divmod(np.unique(block.subject[rows] * count + codes[rows].astype(np.int64)), count)
    return np.asarray(np.bincount(code, block.subject_copies[subject], count), dtype=np.float64)


def scarce_levels(source: Source) -> dict[int, dict[int, float]]:
    """By the position of each category that has any: the codes of its scarce labels, and their holders."""
    encoding, facts = source.encoding, source.facts
    if facts.rows == source.audit.subjects and not facts.fractional_weights:  # the survey counted subjects
        counts = tuple(np.asarray(encoding.covariates[j].level_rows)[:-1] for j in encoding.categories)
    else:
        counts = source.total(partial(_level_holders, encoding)) if encoding.categories else ()
    found = {
        j: {k: held for k, held in enumerate(each.tolist()) if 0 < held < FEWEST_NAMED - 1e-6}
        for j, each in zip(encoding.categories, counts, strict=True)
    }
    return {j: codes for j, codes in found.items() if codes}


def _level_holders(encoding: Encoding, block: Block) -> tuple[Floats, ...]:
    return tuple(
        holders(block, block.x[:, j], len(encoding.covariates[j].levels or ())) for j in encoding.categories
    )


def pooling_scarce(source: Source) -> Source:
    """The same data, in which nothing that is fitted or counted can tell one scarce label from another."""
    covariates = list(source.encoding.covariates)
    for j, held in scarce_levels(source).items():
        covariates[j] = _with_pool(covariates[j], held)
    return pooled_like(source, replace(source.encoding, covariates=tuple(covariates)))


def _with_pool(covariate: Covariate, held: Mapping[int, float]) -> Covariate:
    """Scarce labels make one level if they are many, and otherwise join the commonest."""
    assert covariate.levels is not None and covariate.level_rows is not None
    levels, others = covariate.levels, covariate.level_rows[:-1].round(6)
    others[list(held)] = 0.0
    if sum(held.values()) < _FEWEST_POOLED and others.any():
        return replace(covariate, pooled=tuple(held), pool=int(others.argmax()))
    levels = levels if POOL in levels else (*levels, POOL)
    return replace(covariate, levels=levels, pooled=tuple(held), pool=levels.index(POOL))


def pooled_like(source: Source, whole: Encoding) -> Source:
    """With the pools of `whole`, whose levels these data share, as a transition does those of all."""
    if not (pools := {c.name: c for c in whole.covariates if c.pooled and c.name in source.encoding.names}):
        return source
    covariates = tuple(
        _tallied(c, pools[c.name]) if c.name in pools else c for c in source.encoding.covariates
    )
    encoding, audit = replace(source.encoding, covariates=covariates), source.audit
    for each in (c for c in covariates if c.pooled):
        assert each.levels is not None
        audit = without_labels(audit, each, each.pooled, f"fitted as '{each.levels[each.pool]}'")
    return replace(source, reader=replace(source.reader, encoding=encoding), audit=audit)


def _tallied(own: Covariate, like: Covariate) -> Covariate:
    """With the rows and events of the scarce labels moved to their pool."""
    assert own.level_rows is not None and own.level_events is not None and like.levels is not None
    count = len(like.levels)
    target = np.r_[np.arange(len(own.level_rows) - 1), count]
    target[list(like.pooled)] = like.pool
    rows, events = (
        np.bincount(target, t, count + 1).astype(float) for t in (own.level_rows, own.level_events)
    )
    own = replace(own, levels=like.levels, pooled=like.pooled, pool=like.pool, high=count - 1.0)
    return replace(own, level_rows=rows, level_events=events, typical=float(rows[:-1].round(6).argmax()))


def without_labels(audit: Audit, covariate: Covariate, scarce: tuple[int, ...], fate: str) -> Audit:
    """The audit, whose note on a category's levels with few events counts the scarce ones but names none."""
    assert covariate.levels is not None and covariate.level_events is not None
    opening = f"Levels of '{covariate.name}' with few or no events"
    few = set(np.flatnonzero(covariate.level_events[:-1] < RARE_EVENTS).tolist()) - set(scarce)
    notes = [note for note in audit.notes if not note.startswith(opening)]
    if few:
        notes.append(f"{opening} are shrunk: {listing(covariate.levels[k] for k in sorted(few))}.")
    count = counted(len(scarce), "label")
    notes.append(f"'{covariate.name}' has {count} that only one or two subjects hold, {fate}.")
    return replace(audit, notes=tuple(notes))


def pooled_cells(encoding: Encoding, X: object) -> list[tuple[Covariate, Bools]]:
    """Each category with pooled labels, and which of the user's rows have one."""
    if not any(c.pooled for c in encoding.covariates):
        return []
    apart = replace(encoding, covariates=tuple(replace(c, pooled=()) for c in encoding.covariates))
    x = apart.recode(as_table(X, only=encoding.required))
    return [(c, np.isin(x[:, j], c.pooled)) for j, c in enumerate(encoding.covariates) if c.pooled]


def borrowing_rows(encoding: Encoding, X: object, rows: int) -> Bools:
    """Which rows have a label that was fitted as the commonest, whose limits say nothing about theirs."""
    found = [own for c, own in pooled_cells(encoding, X) if c.levels and c.levels[c.pool] != POOL]
    return np.asarray(np.any([np.zeros(rows, dtype=bool), *found], axis=0))


def refuse_pooled(encoding: Encoding, X: object) -> None:
    """For rows that are set in order to compare their values."""
    for covariate, own in pooled_cells(encoding, X):
        if own.any() and covariate.levels:
            raise InputError(
                f"Only one or two subjects had this label of '{covariate.name}', so it was fitted as "
                f"'{covariate.levels[covariate.pool]}' and has no effect of its own. Set a commoner label, "
                "or fit SplineHazard, which keeps every label apart."
            )
