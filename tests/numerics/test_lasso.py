"""The Lasso's solver against scikit-learn's."""

import numpy as np
from sklearn.linear_model import Lasso as Peer

from hazardry.methods.linear.lasso import Lasso


def test_solution_is_the_weighted_lassos_from_few_lines():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(100, 600)) + 0.5 * rng.normal(size=(100, 1))
    y, spread = X[:, :4] @ [2, -2, 1, 1] + rng.normal(size=100), rng.uniform(7, 14, 600)
    gram, coef = X.T @ X, np.zeros(600)
    lasso = Lasso(
        gram.__getitem__, lambda some: gram[np.ix_(some, some)], gram.diagonal(), spread**2, most=100
    )
    for level in (12, 6, 3):
        lasso.solve(X.T @ y, level, coef)
        peer = Peer(level / 100, fit_intercept=False, tol=1e-12, max_iter=10_000).fit(X / spread, y)
        np.testing.assert_allclose(coef, peer.coef_ / spread, atol=1e-5)
    assert coef[:4].all() and len(lasso.working) < 300
