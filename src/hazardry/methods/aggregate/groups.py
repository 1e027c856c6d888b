"""The plain groups of a sample: everyone, the levels of a category, a few values, and having no value."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy import sparse

from ...arrays import Floats, Ints
from ...fitting.workspace import Subsample
from .adjusted import EVERYONE, Group

FEW_VALUES = 12  # a number with no more is a code or a count, as a user would tabulate it
_MOST_SPLITS = 32  # covariates: each takes a number for every row


@dataclass(frozen=True)
class Groups:
    groups: list[Group]
    splits: Ints  # for each, the number of the covariate that it comes from; 0 for everyone
    rows: sparse.csc_array  # (groups, rows): 1 where the group holds the row

    @classmethod
    def of(cls, sample: Subsample, columns: Ints) -> "Groups":
        """Those of the first of these covariates that have any."""
        x, covariates = sample.block.x, sample.encoding.covariates
        groups, splits, rows, places = [Group(EVERYONE)], [0], [np.arange(len(x))], [np.zeros(len(x), int)]
        for column in columns.tolist():
            if splits[-1] == _MOST_SPLITS:
                break
            own, place = _split(column, x[:, column], covariates[column].levels is not None)
            if own:
                rows.append(np.flatnonzero(place >= 0))
                places.append(len(groups) + place[rows[-1]])
                groups, splits = groups + own, splits + [splits[-1] + 1] * len(own)
        where = np.concatenate(places), np.concatenate(rows)
        table = sparse.csc_array((np.ones(len(where[0])), where), (len(groups), len(x)))
        return cls(groups, np.array(splits), table)

    @property
    def siblings(self) -> Ints:
        """For each group, how many its covariate has."""
        return np.bincount(self.splits)[self.splits]


def _split(column: int, values: Floats, levels: bool) -> tuple[list[Group], Ints]:
    """One covariate's groups, and each row's number among them, or -1."""
    missing, groups, place = np.isnan(values), [], np.full(len(values), -1)
    seen = np.unique(values[~missing])
    if len(seen) > 1 and (levels or len(seen) <= FEW_VALUES):
        cuts = np.r_[-np.inf, (seen[1:] + seen[:-1]) / 2, np.inf]
        bounds = zip(seen - 0.5, seen + 0.5, strict=True) if levels else pairwise(cuts)
        groups, place = [Group(column, *each) for each in bounds], np.searchsorted(seen, values)
    if missing.any():
        place[missing] = len(groups)
        groups.append(Group(column, np.nan, np.nan))
    return groups, place
