"""Minimising the least-squares contrast a'G a - 2 u'a, for one model or for a nested run of them."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import blas, eigh, lapack

from ...arrays import Floats

_NOTHING = 1e-12  # exposure below this share of the largest is rounding error
_CONDITION = 1e8  # past this, rounding error swamps the spread, which holds G^-1 twice


@dataclass(frozen=True)
class Nested:
    """Entry k is for the model of the first k + 1 functions. They stop where G is ill-conditioned."""

    gain: Floats  # u'a, which is minus the contrast
    trace: Floats  # tr(G^-1 V): the estimate's variance, integrated over the exposure
    spread: Floats  # tr(G^-1 V G^-1): its variance integrated over the whole box, visited or not


def nested_models(gram: Floats, events: Floats, variance: Floats) -> Nested:
    """All leading submodels from one Cholesky factor, given G, u and V."""
    exposure = gram.diagonal()
    # A function that nobody visits has no events either, so any positive diagonal leaves it out of the sums.
    diagonal = np.where(exposure > _NOTHING * exposure.max(), exposure, exposure.max())
    gram = gram.copy()
    np.fill_diagonal(gram, diagonal)
    factor, failed = lapack.dpotrf(gram.T, lower=True, overwrite_a=True)
    size = failed - 1 if failed else len(gram)
    inverse = lapack.dtrtri(factor[:size, :size], lower=True)[0]
    condition = np.cumsum(inverse**2 @ diagonal[:size])  # tr(G^-1), with G scaled to a unit diagonal
    size = int(np.count_nonzero(condition < _CONDITION))
    inverse = inverse[:size, :size]
    half = blas.dtrmm(1.0, inverse, variance[:size, :size].T, lower=True)
    whitened = blas.dtrmm(1.0, inverse, half, side=1, lower=True, trans_a=True, overwrite_b=True)
    terms = whitened * blas.dsyrk(1.0, inverse, lower=True)  # zero above the diagonal
    spread = 2 * terms.sum(axis=1) - terms.diagonal()
    return Nested(
        np.cumsum((inverse @ events[:size]) ** 2), np.cumsum(whitened.diagonal()), np.cumsum(spread)
    )


def minimiser(gram: Floats, events: Floats, fallback: Floats) -> Floats:
    """The solution of G a = u that is nearest to `fallback`, which so fills in where nobody was at risk.

    `events` has shape (..., functions), as has the result.
    """
    values, vectors = eigh(gram, driver="evd", check_finite=False)
    visited = values > _NOTHING * values[-1]
    seen, unseen = vectors[:, visited], vectors[:, ~visited]
    return np.asarray((events @ seen / values[visited]) @ seen.T + unseen @ (fallback @ unseen))
