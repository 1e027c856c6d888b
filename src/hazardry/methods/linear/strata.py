"""Strata of a Cox model: which columns they are, and the fit with a baseline for each."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...arrays import Floats, Ints
from ...data.columns import refuse_rows
from ...data.source import Source
from ...errors import InputError, Option, listing
from ...model.records import expect, storable
from ...model.shared_rows import SharedRows
from .fits import CoxFit


def strata_names(strata: object) -> list[str]:
    names = [] if strata is None else [strata] if isinstance(strata, str) else strata
    if not isinstance(names, list | tuple) or not all(isinstance(name, str) for name in names):
        raise InputError(
            "strata must be the name of a column of X, or a list of names, such as ['centre']. Put the "
            "values themselves in X. The columns of an array are called 'x0', 'x1' and so on."
        )
    return list(dict.fromkeys(names))


def strata_positions(names: Sequence[str], source: Source) -> tuple[int, ...]:
    """Among the covariates in use. A column with one value makes no strata, and is left out."""
    encoding, found = source.encoding, []
    for name in names:
        if name not in encoding.columns:
            raise InputError(
                Option("strata"),
                f" names '{name}', which is not among the columns of X: "
                f"{listing(encoding.columns, 12) or 'none'}. Add it to X, or correct the name.",
            )
        if name not in encoding.names:
            reason = source.audit.ignored[name]
            if reason.startswith("a duplicate") and not any(reason.endswith(f"'{each}'") for each in names):
                raise InputError(f"The strata column '{name}' is {reason}. Leave that one out of X.")
        elif encoding.covariates[j := encoding.names.index(name)].levels is None:
            raise InputError(
                f"The strata column '{name}' holds numbers. Where CoxHazard is fitted by another call, it "
                f"must be a category already: use X.astype({{'{name}': 'category'}})."
            )
        else:
            found.append(j)
    return tuple(sorted(found))


def rows_by_key(keys: Ints) -> Iterator[tuple[int, Ints]]:
    """Each distinct key in order, with its rows in their own order."""
    order = np.argsort(keys, kind="stable")
    distinct, heads = np.unique(keys[order], return_index=True)
    return zip(distinct.tolist(), np.split(order, heads)[1:], strict=True)


@storable("stratified")
@dataclass(frozen=True)
class StratifiedCoxFit(CoxFit):
    keys: Ints  # of the strata, in order
    # One for each, then that of all rows pooled, for the unseen strata that scores and plots come across.
    # Their coefficients are 0, so that all draws share them.
    baselines: tuple[CoxFit, ...]

    def check(self, covariates: int) -> None:
        super().check(covariates)
        expect(self.keys.shape == (len(self.baselines) - 1,), (np.diff(self.keys) > 0).all())

    def jump_times(self) -> Floats:
        return np.unique(np.concatenate([baseline.jump_times() for baseline in self.baselines]))

    def log_ratio(self, first: Floats, second: Floats) -> tuple[float, float] | None:
        one, other = self.terms.stratum(np.array([first, second]))
        return super().log_ratio(first, second) if one == other else None

    def read(self, rows: SharedRows, times: Floats, cumulative: bool) -> Floats:
        result = np.empty((len(rows.x), times.shape[-1]))
        for key, own, first in rows.part((StratifiedCoxFit, self.terms), self._strata):
            baseline = self.baselines[self._positions.get(key, -1)]
            result[own] = baseline.read(first, times[own] if times.ndim > 1 else times, cumulative)
        return result * self.risk_on(rows)

    def _strata(self, x: Floats) -> list[tuple[int, Ints, SharedRows]]:
        """Each one's key and rows, and the first of those, which stands for all in its baseline."""
        return [(key, own, SharedRows(x[own[:1]])) for key, own in rows_by_key(self.terms.stratum(x))]

    @cached_property
    def _positions(self) -> dict[int, int]:
        return {key: k for k, key in enumerate(self.keys.tolist())}

    def refuse_unseen(self, x: Floats) -> None:
        if (unseen := ~np.isin(self.terms.stratum(x), self.keys)).any():
            encoding = self.terms.encoding
            row = encoding.decode(x[unseen][:1]).iloc[0]
            levels = ", ".join(f"{encoding.names[j]}={row[encoding.names[j]]}" for j in self.terms.strata)
            refuse_rows(
                unseen,
                f"There is a stratum that the fit never saw, such as {levels},",
                "It has no baseline. Ask about one that was seen, or use ",
                Option("extrapolate", True),
                " for the baseline of all strata pooled.",
            )
