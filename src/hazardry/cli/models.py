"""From short names and options to estimators."""

from argparse import Namespace
from collections.abc import Callable, Sequence
from importlib import import_module
from typing import cast

from ..errors import InputError
from ..fitting.estimator import Estimator
from ..model.fit import Fit
from .options import MODELS, words


def _mass(text: str) -> float | str:
    try:
        return float(text)
    except ValueError:
        return text  # "empirical", or a word that the estimator refuses


def _base(text: str) -> object:
    from scipy import stats

    name, _, given = text.partition(":")
    family = getattr(stats, name, None)
    if not isinstance(family, stats.rv_continuous):
        raise InputError(f"--base needs a continuous SciPy distribution, as in expon:scale=90, not {name!r}.")
    try:
        return family(**{key.strip(): float(value) for key, value in (p.split("=") for p in words(given))})
    except (TypeError, ValueError):
        needed = ",".join(f"{key}=NUMBER" for key in [*words(family.shapes or ""), "scale"])
        raise InputError(f"Write this distribution as --base {name}:{needed}.") from None


# Each option's parameter, and how to read its value.
_SETTINGS: dict[str, tuple[str, Callable[..., object]]] = {
    **{name: (name, str) for name in ("weighting", "basis", "link", "ties", "baseline", "distribution")},
    "penalty": ("penalty", lambda text: None if text.lower() == "none" else text),
    "strata": ("strata", list),
    "k0": ("k0", float),
    "dimensions": ("dimensions", tuple),
    "boost_from": ("start", str),
    "mass": ("mass", _mass),
    "base": ("base", _base),
}


def _new(name: str) -> Estimator[Fit]:
    return cast(Estimator[Fit], getattr(import_module("hazardry"), MODELS[name])())


def estimators(names: Sequence[str], args: Namespace) -> dict[str, Estimator[Fit]]:
    """An estimator for each name. A setting goes to each of them, and each member, that has it."""
    made = {name: _new(name) for name in names}
    members = {name: _new(name) for name in args.members or ()}
    if members:
        if "hazard" not in made or "hazard" in members:
            raise InputError("--members lists the other models that --model hazard should weigh.")
        made["hazard"].set_params(members=members)
    for option, (parameter, read) in _SETTINGS.items():
        if (value := getattr(args, option)) is None:
            continue
        takers = [each for each in (*made.values(), *members.values()) if parameter in each.get_params()]
        if not takers:
            owners = " or ".join(name for name in MODELS if parameter in _new(name).get_params())
            raise InputError(
                f"--{option.replace('_', '-')} is a setting of the model {owners}, "
                f"not of {' or '.join(names)}."
            )
        for each in takers:
            each.set_params(**{parameter: read(value)})
    return made
