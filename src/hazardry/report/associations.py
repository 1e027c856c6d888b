"""All that is known of each covariate's association with one hazard, for the findings and the tables."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ..answers.effects import effect_table
from ..answers.shapes import effect_shapes, has_ratio_limits
from ..plots.choices import distinct_values
from ..plots.ratios import shape_values
from ..plots.words import rounded, setting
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
        if isinstance(value, str):
            return "a missing value" if value == "missing" else f"'{value}'"
        return (
            rounded(float(str(value)), float(np.ptp(self.lines["code"]))) if self.measured else setting(value)
        )


def associations_of(topic: Topic) -> list[Association]:
    """The most important first. A covariate with nothing to compare but scarce labels has none."""
    data, model = topic.data, topic.process.intensities[0].model
    level = topic.level if has_ratio_limits(model) else None
    table = effect_table(model, data.representative, level)
    if level is not None:
        table["plainly_matters"] = table["plain_p_matters"] < 1 - level
    rows = {model.encoding.names.index(row["covariate"]): row for _, row in table.iterrows()}
    values = {j: shape_values(data, j) for j in list(rows)[:MOST_LISTED]}
    wanted = {
        j: v for j, v in values.items() if len(v) > 2 or model.encoding.covariates[j].levels is not None
    }
    shapes = effect_shapes(model, data.representative, wanted, level)
    found = (_association(topic, j, row, shapes.get(j)) for j, row in rows.items())
    return [each for each in found if each is not None]


def _association(topic: Topic, j: int, main: pd.Series, shape: pd.DataFrame | None) -> Association | None:
    levels, few = topic.process.encoding.covariates[j].levels, distinct_values(topic.data, j)
    pair = [main["reference"], main["value"]]
    codes = [levels.index(v) if levels and v in levels else np.nan if v == "missing" else v for v in pair]
    figures = {"estimate": [1.0, main["hazard_ratio"]]}
    figures |= {name: [np.nan, main[name]] for name in ("lower", "upper", "p") if name in main}
    lines = pd.DataFrame({"code": np.array(codes, dtype=np.float64), **figures})
    if few is None:
        return Association(j, main, lines.assign(value=pair), True, shape)
    if shape is not None:  # the pair's own line stands, so that it is exactly that of `effects`
        lines = pd.concat([lines, shape.rename(columns={"value": "code"})]).drop_duplicates("code")
    order = [
        *few,
        *[np.nan]
        * bool(lines["code"].isna().any() and topic.data.has_enough(np.isnan(topic.data.block.x[:, j]))),
    ]
    lines = lines.set_index("code").reindex(pd.Index(order, name="code")).reset_index()
    lines["value"] = pd.Series(
        ["missing" if np.isnan(code) else levels[int(code)] if levels else code for code in order],
        dtype=object,
    )
    others = lines[lines["value"] != main["reference"]]
    if len(others) in (0, len(lines)):
        return None
    # `effects` looks only at the commonest values, and may pick a scarce one. A change is that pair's.
    if not (main.get("changes", False) and main["value"] in others["value"].tolist()):
        top = others.loc[others["estimate"].fillna(1.0).apply(np.log).abs().idxmax()]
        main = pd.Series({**main, **top.drop(["code", "estimate"]), "hazard_ratio": top["estimate"]})
        main[main.index == "changes"] = False
    return Association(j, main, lines, False, None)
