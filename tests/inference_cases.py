"""The data sets of data/reference/make_inference.R, and R's values for them."""

import json
from typing import NamedTuple

import numpy as np
import pandas as pd
from support import REFERENCE, reference_data

import hazardry as hz

R = json.loads((REFERENCE / "inference.json").read_text())
NAMES = ["ties", "late", "counts", "sampled", "clusters", "recurrent"]


class Case(NamedTuple):
    data: pd.DataFrame
    y: object
    covariates: list[str]
    by: str
    strata: list[str]


def case(name):
    if name == "late":
        d = reference_data("heart")
        y = hz.events(d.stop, d.event, start=d.start, id=d.id)
        return Case(d, y, ["age", "transplant"], "transplant", ["surgery"])
    if name == "clusters":
        d = reference_data("lung").dropna(subset="inst")
        return Case(d, hz.events(d.time, d.status == 2, cluster=d.inst), ["age"], "sex", ["inst"])
    if name == "recurrent":
        d = reference_data("cgd")
        y = hz.events(d.tstop, d.status, start=d.tstart, id=d.id)
        return Case(d, y, ["treat", "age"], "treat", ["hos.cat"])
    d = reference_data("veteran")
    if name == "ties":
        return Case(
            d, hz.events(d.time, d.status), ["karno", "age", "celltype"], "celltype", ["trt", "prior"]
        )
    weights, kind = ([1, 2, 3], "frequency") if name == "counts" else ([0.5, 1, 1.75], "sampling")
    y = hz.events(d.time, d.status, weight=np.resize(weights, len(d)), weight_kind=kind)
    return Case(d, y, ["karno", "celltype"], "celltype", ["trt"])
