import numpy as np

import hazardry as hz
from hazardry.data.chunks import as_partitions
from hazardry.data.prepare import prepare
from hazardry.fitting.workspace import Workspace
from hazardry.methods.multistate.transition_data import of_transition


def test_exits_by_another_cause_make_no_spikes_in_a_thinned_sample():
    rng, count = np.random.default_rng(0), 30_000
    month, cause = rng.geometric(0.03, count), rng.choice(["rare", "common"], count, p=[0.02, 0.98])
    y = hz.transitions(np.minimum(month, 48), np.where(month > 48, "none", cause), "none")
    parts = as_partitions(rng.random((count, 1)), y)
    whole = prepare(parts, "indicator", states=True)
    source = prepare(of_transition(parts, ("event-free", "rare")), "indicator", within=whole)
    exits = Workspace(source).sampled(1000).of_exits()
    rows = exits.sample.block
    assert rows.weight.max() < 1 + 1e-9 and rows.event.mean() > 0.7
    assert not len(exits.with_atoms(rows).facts.atoms)


def panel(subjects, **more):
    """Monthly rows with a covariate that changes, and the chance 0.004 exp(x / 2) of the event."""
    rng, months = np.random.default_rng(1), np.arange(30)
    x = rng.normal(size=(subjects, len(months)))
    event = rng.random(x.shape) < 0.004 * np.exp(x / 2)
    subject, month = np.nonzero(np.cumsum(event, axis=1) == event)
    more = {name: values[subject] for name, values in more.items()}
    return x[subject, month, None], hz.events(month + 1, event[subject, month], month, subject, **more)


def test_a_large_panel_is_sampled_by_rows_unless_they_are_dependent():
    data = Workspace(prepare(as_partitions(*panel(3000)), "indicator")).by_rows()
    assert data.sample.block.opens.all() and data.sample.block.event.sum() == data.facts.events
    assert data.sample_has_most and data.by_rows() is data
    clustered = Workspace(prepare(as_partitions(*panel(3000, cluster=np.arange(3000) // 5)), "indicator"))
    assert clustered.by_rows() is clustered


def test_a_panel_sampled_by_rows_gives_the_true_chances():
    X, y = panel(3000)
    x = np.array([[-1.0], [0.0], [1.0]])
    monthly = hz.SplineHazard().fit(X, y).predict_cumulative_hazard(x, [30])[:, 0] / 30
    np.testing.assert_allclose(monthly, 0.004 * np.exp(x[:, 0] / 2), rtol=0.2)


def test_the_design_effect_of_thinning_is_that_seen_over_many_samples():
    """Of a score that is 0 on average: the observed less the expected events, signed by a noise covariate."""
    scores, claimed = [], []
    for seed in range(150):
        rng = np.random.default_rng(seed)
        life, x = rng.exponential(10, 4000), rng.normal(size=(4000, 1))
        sample = prepare(as_partitions(x, hz.events(np.minimum(life, 1), life < 1)), "indicator").sample(600)
        rows = sample.block
        score = rows.weight @ (np.sign(rows.x[:, 0]) * (rows.event - rows.stop / 10))
        scores.append(score / np.sqrt(rows.weight @ rows.event))
        claimed.append(sample.design_effect)
    assert np.mean(claimed) > 1.7
    np.testing.assert_allclose(np.var(scores), np.mean(claimed), rtol=0.25)
