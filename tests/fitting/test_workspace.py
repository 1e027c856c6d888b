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
