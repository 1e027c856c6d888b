"""Terms that are forced into a fit, or left unshrunk."""

from dataclasses import replace

import numpy as np
import pytest
from sklearn.linear_model import PoissonRegressor

import hazardry as hz
from hazardry.data.chunks import as_partitions
from hazardry.data.prepare import prepare
from hazardry.fitting.workspace import Workspace
from hazardry.methods.terms.kinds import Status, TermKind
from hazardry.methods.terms.start import cell_search


def weak_effect(subjects):
    """A search that holds only the baseline, on a constant hazard with a weak linear effect."""
    rng = np.random.default_rng(0)
    x = rng.uniform(-1, 1, (subjects, 1))
    life = rng.exponential(np.exp(-0.2 * x[:, 0]))
    source = prepare(as_partitions(x, hz.events(np.minimum(life, 2), life < 2)), "indicator")
    return cell_search(Workspace(source).sample, additive=False)


@pytest.mark.parametrize("status", Status)
def test_only_a_selected_term_is_set_aside_when_the_data_lack_it(status):
    search = weak_effect(3000)
    axis, dictionary = search.shared.axis(0), search.dictionary
    pattern = next(each for each in dictionary.clock.singles if each.kind is TermKind.FINE_SURFACE)
    term = replace(dictionary.term(pattern, axis), status=status)
    search.change([*dictionary.plain(axis), term])
    search.settle(8, tolerance=0.0)
    search.expand()
    assert search.present.get(term, 0.0) == pytest.approx(0.0 if status is Status.SELECTED else 1.0)


@pytest.mark.parametrize("status", Status)
def test_only_unshrunk_terms_match_an_unpenalised_fit(status):
    search = weak_effect(200)
    intercept, *in_time = search.dictionary.clock.baseline
    line = search.dictionary.plain(search.shared.axis(0))[0]
    terms = replace(intercept, status=Status.UNSHRUNK), replace(line, status=status)
    search.change(terms, removed=[intercept, *in_time])
    search.settle(8, tolerance=0.0)
    block = search.sample.block
    poisson = PoissonRegressor(alpha=0, solver="newton-cholesky", tol=1e-10)
    poisson.fit(block.x, block.event / block.stop, sample_weight=block.stop)
    x = np.array([[-0.5], [0.5]])
    error = np.abs(search.fit().rates(x) / poisson.predict(x)[:, None] - 1).max()
    assert error < 1e-4 if status is Status.UNSHRUNK else error > 1e-3
