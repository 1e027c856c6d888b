"""Whether the default agrees with the truth in every main group of awkward cohorts."""

import pandas as pd

import hazardry as hz

from .awkward_cohorts import awkward_cohort, worst_miss
from .common import heading, show

UNSEEN = range(8300, 8600)  # development used the seeds below 8,300
SIZES = 0, 100, 300, 1000, 10_000, 100_000


def main(seeds=UNSEEN):
    heading("Awkward cohorts: mean survival in each main group, within 0.02 or four standard errors")
    lines = []
    for seed in seeds:
        cohort = awkward_cohort(seed)
        if cohort.y["event"].any():  # any other is refused
            miss, where = worst_miss(cohort, hz.Hazard().fit(cohort.X, cohort.y))
            lines.append((len(cohort.subjects), miss <= 1))
            if miss > 1:
                print(f"seed {seed}, {len(cohort.subjects):,} subjects, {miss:.1f} times too far: {where}")
    table = pd.DataFrame(lines, columns=["subjects", "right"])
    for size, right in table.groupby(pd.cut(table.subjects, SIZES), observed=True).right:
        show(f"Right, with up to {size.right:,} subjects", f"{right.sum()} of {len(right)}")
    show("Share of all that are right", table.right.mean(), "at least 0.99", table.right.mean() >= 0.99)
