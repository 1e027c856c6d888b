"""All that is known of each covariate's association with one hazard, for the findings and the tables."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ..answers.effects import effect_table
from ..answers.shapes import effect_shapes, has_ratio_limits
from ..plots.choices import distinct_values
from ..plots.ordering import natural_order
from ..plots.ratios import shape_values
from ..plots.words import setting
from .topic import Topic

MOST_LISTED = 30  # covariates: what a page holds legibly
_SIZEABLE = 0.05  # a standard deviation of the log hazard: by judgement, the least that shows in a plot


@dataclass(frozen=True)
class Association:
    column: int
    main: pd.Series  # its line of `effects`; for a category, that of the level that differs most
    # The reference and the values compared with it, in order: value, code, estimate (lower, upper, p).
    lines: pd.DataFrame
    measured: bool  # a number with many values, of which the lines hold two
    shape: pd.DataFrame | None  # from `effect_shapes`

    @property
    def name(self) -> str:
        return str(self.main["covariate"])

    @property
    def verdict(self) -> str:
        row = self.main
        if np.isnan(row.get("lower", np.nan)):
            return "not tested"
        if row["matters"] or row["changes"] or row["interacts"]:
            return "clear"
        # Of several levels, the one that differs most would often leave out 1 by chance.
        alone = self.excludes_one if len(self.lines) <= 2 else row["plainly_matters"]
        return "suggestive" if alone else "unclear"

    @property
    def excludes_one(self) -> bool:
        return bool(self.main.get("lower", 0.0) > 1 or self.main.get("upper", np.inf) < 1)

    @property
    def changes(self) -> bool:
        return bool(self.main.get("changes", False))

    @property
    def worth_a_plot(self) -> bool:
        """Without tests, a sizeable effect stands in."""
        return self.verdict == "clear" or (self.verdict != "unclear" and self.main["importance"] > _SIZEABLE)

    def label(self, value: object) -> str:
        """One of its values, as a sentence has it."""
        return f"'{value}'" if isinstance(value, str) and value != "missing" else setting(value)


def associations_of(topic: Topic) -> list[Association]:
    """The most important first. A covariate with nothing to compare but scarce labels has none."""
    data, model = topic.data, topic.process.intensities[0].model
    level = topic.level if has_ratio_limits(model) else None
    table = effect_table(model, data.representative, level, each_level=True)
    if level is not None:
        table["plainly_matters"] = table["plain_p_matters"] < 1 - level
    parts = {
        model.encoding.names.index(str(name)): part for name, part in table.groupby("covariate", sort=False)
    }
    numbers = [j for j in list(parts)[:MOST_LISTED] if model.encoding.covariates[j].levels is None]
    values = {j: shape_values(data, j) for j in numbers}
    shapes = effect_shapes(model, data.representative, {j: v for j, v in values.items() if len(v) > 2}, level)
    found = (_association(topic, j, part, shapes.get(j)) for j, part in parts.items())
    return [each for each in found if each is not None]


def _association(topic: Topic, j: int, table: pd.DataFrame, shape: pd.DataFrame | None) -> Association | None:
    covariate, reference = topic.process.encoding.covariates[j], table["reference"].iloc[0]
    lines = table.rename(columns={"hazard_ratio": "estimate"}).filter(
        ["value", "estimate", "lower", "upper", "p"]
    )
    lines = pd.concat([pd.DataFrame({"value": [reference], "estimate": [1.0]}), lines], ignore_index=True)
    few = distinct_values(topic.data, j)
    if covariate.levels is not None:
        codes = {level: float(k) for k, level in enumerate(covariate.levels)}
        lines["code"] = [codes.get(value, np.nan) for value in lines["value"]]
        places = {float(code): place for place, code in enumerate(natural_order(covariate.levels))}
        lines = lines[~lines["code"].isin(topic.data.scarce[covariate.name])]
        lines = lines.sort_values("code", key=lambda column: column.map(places))
    else:
        lines = lines if shape is None or few is None else shape
        lines = lines.assign(code=pd.to_numeric(lines["value"], errors="coerce")).sort_values("code")
        lines = lines if few is None else lines[lines["code"].isin(few) | lines["code"].isna()]
    table = table[table["value"].isin(lines["value"])]
    if table.empty or not (lines["value"] == reference).any():
        return None
    main = table.iloc[int(np.abs(np.log(table["hazard_ratio"].fillna(1.0).to_numpy(float))).argmax())]
    return Association(j, main, lines, few is None, shape if few is None else None)
