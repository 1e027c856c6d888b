"""The columns that CoxHazard and AdditiveHazard share, and their fits on folds."""

import numpy as np
import pandas as pd
import pytest
from support import cohort, outcome

import hazardry as hz
from hazardry.data.chunks import as_partitions
from hazardry.data.prepare import prepare
from hazardry.fitting.workspace import Workspace
from hazardry.methods.linear.regressors import Regressors


def source_of(frame, columns):
    return prepare(as_partitions(frame[columns], outcome(frame)), "indicator")


def test_columns_are_the_designs_up_to_centre_and_scale():
    d = cohort()
    d = d.assign(
        x=d.x.mask(d.id % 7 == 0), g=d.g.mask(d.id % 9 == 0), u=d.id % 11, one=d.event.map({True: 1})
    )
    source = source_of(d, ["x", "g", "u", "b", "one"])
    terms, x = Regressors.of(source.encoding), np.vstack([source.rows().x, np.full(5, np.nan)])
    ours = terms.matrix(x).columns(np.arange(len(terms))).T * terms.scale
    np.testing.assert_allclose(np.diff(ours, axis=0), np.diff(terms.design.matrix(x), axis=0), atol=1e-12)


def test_only_values_beyond_a_gap_are_wild():
    rng, d = np.random.default_rng(0), cohort(1000)
    columns = {
        "both_ends": np.r_[-1e9, 1e4, 1e6, d.x[3:]],
        "with_gaps": np.r_[1e6, [np.nan] * 500, d.x[501:]],
        "skewed": rng.lognormal(0, 3, 1000),
        "sparse": np.r_[5.0, 900.0, np.zeros(998)],
    }
    found = source_of(d.join(pd.DataFrame(columns)), list(columns)).encoding.covariates
    assert [covariate.wild for covariate in found] == [(-1e9, 1e6), (d.x[501:].min(), 1e6), None, None]
    assert (found[0].low, found[0].high) == (d.x[3:].min(), d.x[3:].max())


@pytest.mark.parametrize(
    "estimator",
    [
        hz.CoxHazard(draws=3),
        hz.CoxHazard(baseline="step", draws=3),
        hz.AdditiveHazard(draws=3),
        hz.AdditiveHazard(None, draws=3),
    ],
    ids=repr,
)
@pytest.mark.parametrize("events", [1, 2, 6])
def test_folds_and_draws_with_hardly_any_events(estimator, events):
    source = source_of(cohort(20, late=True).assign(event=lambda d: d.id < events), ["x", "g", "b"])
    model = estimator.fit_source(source).model_
    for fit in (*estimator._train(Workspace(source)).fold_fits(), *model.draws):
        for method in (fit.hazard, fit.cumulative):
            values = method(source.rows().x, source.facts.scoring_edges())
            assert np.isfinite(values).all() and (values >= 0).all()
