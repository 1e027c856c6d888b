"""From the records of format version 1, which named each internal class, to those of version 2."""

from typing import Any

import numpy as np

from ..arrays import Floats
from .matrices import Record, stacked

_FITS = {
    **dict.fromkeys(("baseline-fit", "boosted-fit", "regrouped-fit"), "trees"),
    "additive-fit": "additive",
    "aggregate-fit": "mixture",
    "cox-dirichlet-draw": "dirichlet-path",
    "cox-dirichlet-fit": "dirichlet",
    "cox-smooth-fit": "proportional",
    "cox-step-fit": "steps",
    "projection-fit": "tensor",
    "surface-fit": "terms",
}
_STILL_NAMED = ("model", "multi-state-model", "base-distribution")
_FURTHEST = 1e12  # ranges beyond the data at which version 1 held a linear model's covariate


def from_version_1(root: object) -> object:
    done: dict[int, Record] = {}

    def upgrade(value: Any, bounds: Floats | None) -> Any:
        """`bounds` are those within which the mixtures above held their covariates."""
        if isinstance(value, list | tuple):
            return type(value)(upgrade(item, bounds) for item in value)
        if not isinstance(value, Record):
            return (
                {k: upgrade(item, bounds) for k, item in value.items()} if isinstance(value, dict) else value
            )
        if id(value) not in done:
            kind = value.kind or ""
            if kind == "aggregate-fit":
                bounds = value["bounds"] if bounds is None else np.clip(bounds, *value["bounds"])
            fields = {name: upgrade(item, bounds) for name, item in value.items()}
            _change(kind, fields, value, bounds)
            named = kind in _STILL_NAMED or kind[:1].isupper()
            done[id(value)] = Record(kind if named else _FITS.get(kind), fields)
        return done[id(value)]

    return upgrade(root, None)


def _change(kind: str, fields: dict[str, Any], old: Record, bounds: Floats | None) -> None:
    match kind:
        case "model":
            fields.update(
                encoding=_with_wild_values(fields["encoding"], old["fit"]), draws=stacked(fields["draws"])
            )
        case "multi-state-model":
            _pair_draws(fields)
        case "encoding":
            fields["conventions"] = Record(None, {"first_release": True})
        case "facts":
            del fields["weighted"]
        case "aggregate-fit":
            del fields["bounds"], fields["notes"]
        case "surface-fit":
            fields.update(link=fields.pop("family"), present=fields.pop("findings")["present"])
            fields["ceiling"] = np.full(len(fields["link"]["edges"]) - 1, fields["ceiling"])
        case "cell-family":
            fields["additive"] = fields.pop("linear")
        case "term":
            fields["kind"] = fields["kind"].upper().replace(" ", "_")
        case "regrouped-fit":
            fields.update(start=fields.pop("fit"), levels=fields.pop("factors"))
        case "boosted-fit":
            start = fields.pop("start")
            if start.kind == "terms":
                start = {
                    "edges": (edges := start["link"]["edges"]),
                    "levels": np.ones(len(edges) - 1),
                    "start": start,
                }
            fields.update(start)
            del fields["optimism"]
        case "cox-dirichlet-draw":
            fields["inference"] = None
        case "linear-inference":
            del fields["parameters"]
        case "linear-terms":
            usual = np.array([fields.pop("low"), fields.pop("high")])
            width, wild = usual[1] - usual[0], (usual != _ranges(old["encoding"])).any(axis=0)
            ends = usual + np.outer([-1, 1], np.where(wild, 0.0, _FURTHEST * width))
            ends = ends if bounds is None else np.clip(bounds, *ends)
            fields["settings"] = np.c_[ends.T, fields.pop("centre"), width]


def _ranges(encoding: Record) -> Floats:
    return np.reshape([(c["low"], c["high"]) for c in encoding["covariates"]], (-1, 2)).T


def _with_wild_values(encoding: Record, fit: Record) -> Record:
    """Version 1 kept the range without wild values in the fit, and version 2 keeps it in the encoding."""
    if "bounds" not in fit and "terms" not in fit:
        return encoding
    usual = fit["bounds"] if "bounds" in fit else np.array([fit["terms"]["low"], fit["terms"]["high"]])
    covariates = (
        Record(None, c | {"low": low, "high": high, "wild": seen})
        if (low, high) != (seen := (c["low"], c["high"]))
        else c
        for c, (low, high) in zip(encoding["covariates"], usual.T.tolist(), strict=True)
    )
    return Record(None, encoding | {"covariates": tuple(covariates)})


def _pair_draws(chain: dict[str, Any]) -> None:
    """Version 1 seeded every transition's draws alike, and shuffled them with this seed to part them."""
    rng, models = np.random.default_rng(0), [each["model"] for each in chain.pop("estimators")]
    count = sum(len(group["numbers"]) for group in models[0]["draws"])
    for model, transition in zip(models, chain["transitions"], strict=True):
        model["transition"], places = transition, np.argsort(rng.permutation(count))
        for group in model["draws"]:
            group["numbers"] = places[group["numbers"]]
    chain.update(
        models=tuple(models), initial_draws=rng.standard_gamma(np.tile(chain["initial"], (count, 1)))
    )
