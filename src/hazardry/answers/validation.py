"""Discrimination, accuracy and calibration on held-out rows, with intervals."""

from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import ndtri, stdtrit

from ..arrays import Bools, Floats
from ..data.block import Block
from ..errors import InputError, Option, check_level, listing, warn
from ..fitting.units import Units, squares
from ..model.arguments import as_times, checked_times
from ..model.process import Fitted, Process, ask
from ..model.question import RECURRENT, Question
from ..numerics.ties import rounding
from .censoring import Censoring, spells_of
from .held_out import held_out
from .measures import MEASURES, Outcomes
from .risk_sets import after, as_recorded, recurs, units_of
from .scores import require_times
from .serving import serving

_FEW_SUBJECTS = 10  # with the event or without it: fewer are too few for a normal approximation


@serving
def validate(
    model: Fitted,
    X: object,
    y: object,
    times: ArrayLike,
    level: float | None = 0.95,
    *,
    given: float | None = None,
    initial: object = None,
) -> pd.DataFrame:
    """How well the risks predicted for each time come true, on rows that the model has not seen.

    The measures are auc (cumulative cases, dynamic controls), concordance (Uno's, up to the time), brier,
    scaled_brier, calibration_slope (on the log odds) and observed_over_expected. Subjects are weighted by
    their inverse chance of being followed, so censoring must not depend on the covariates.

    Risks are predicted from the covariates at the start. `given` moves the start to a later time, and takes
    the subjects being followed then. Late entry needs it. A multi-state model is judged on each state's
    cumulative incidence, among those who start in the state `initial`.

    Returns
    -------
    A frame of measure, time, (state,) estimate; with a level, lower and upper. The intervals take the model
    as fixed, and allow for weights, clusters and the estimated censoring. An undefined measure is NaN.
    """
    level = None if level is None else check_level(level)
    process, block = held_out(model, X, y)
    _check_outcome(process, block)
    block = as_recorded(block, process.facts)
    start = _common_entry(block) if given is None else given
    block = after(block, start)
    start = float(as_times(start, "given")[0])
    block, initial = _followed_from(process, block, start, initial)
    question = ask(process, 1, "risk", _checked(times, process, start), given=start, initial=initial)
    opens, spells = spells_of(process, block)
    risks, units = process.answer(question, spells.x), units_of(spells)
    lines = []
    for k, labels in _targets(process, question):
        until_known, wanted = _until_known(process, block, opens, spells, labels.get("state"))
        censoring = Censoring(until_known)
        _check_followed(censoring, question.times)
        for at, time in enumerate(question.times):
            outcomes = Outcomes(censoring, wanted, risks[:, at, k], time)
            _warn_if_few(outcomes, labels.get("state"))
            for place, (name, measure) in enumerate(MEASURES.items()):
                estimate, influence = measure.of(outcomes)
                line = {"measure": name, "time": time, **labels, "estimate": estimate}
                if level is not None:
                    line["lower"], line["upper"] = measure.limits(estimate, _reach(units, influence, level))
                lines.append(((place, at, k), line))
    return pd.DataFrame([line for _, line in sorted(lines, key=lambda each: each[0])])


def _check_outcome(process: Process, block: Block) -> None:
    if process.kind is RECURRENT or (not process.states and recurs(block)):
        raise InputError(
            "These events recur, so there is no risk by a time to validate. Use hz.calibration or "
            "hz.likelihood_score, or fit and validate the time to each subject's first event."
        )
    process.kind.require("risk", "predicted risk to validate")
    require_times(process, block, "validation of risks")


def _common_entry(block: Block) -> float:
    """Risks over periods of different lengths cannot be ranked: the length alone would pass for skill."""
    entries = block.start[block.opens]
    first = float(entries.min())
    if late := np.count_nonzero(entries > first + rounding(first, first)):
        middle = float(np.quantile(entries, 0.5, method="inverted_cdf"))
        raise InputError(
            f"There is late entry: the start of {late:,} of {len(entries):,} subjects is after {first:.10g}, "
            "so their risks cover different periods. Validate on those being followed at one time, such as ",
            Option("given", int(middle) if middle == int(middle) else middle),
            ".",
        )
    return first


def _followed_from(process: Process, block: Block, start: float, initial: object) -> tuple[Block, str | None]:
    """The rows of the spells that are under way at the start, and the state in which they then are."""
    opens, spells = spells_of(process, block)
    kept = spells.start <= start + rounding(start, process.facts.origin)
    state = process.starting_state("risk", initial, later=False)
    if state is None and spells.from_state is not None and kept.any():
        state, *others = np.unique(spells.from_state[kept]).tolist()
        if others:
            names = listing(process.states[k] for k in (state, *others))
            raise InputError(
                f"At {start:.10g}, subjects are in several states: {names}. Choose one with ",
                Option("initial"),
                ".",
            )
    if state is not None:
        kept &= spells.from_state == state
    if not kept.any():
        where = "" if state is None else f" in the state '{process.states[state]}'"
        raise InputError(
            f"Nobody is being followed{where} at {start:.10g}. Choose another time with ",
            Option("given"),
            ".",
        )
    spell = np.cumsum(opens) - 1
    if (kept[spell] & (block.weight != spells.weight[spell])).any():
        raise InputError("The weight changes within a subject. To validate, give each subject one weight.")
    return block.take(kept[spell]), None if state is None else process.states[state]


def _checked(times: ArrayLike, process: Process, start: float) -> Floats:
    at, facts = checked_times(times), process.facts
    outside = (at <= start) | (at > facts.end + rounding(facts.end, facts.origin))
    if outside.any() or not len(at):
        raise InputError(
            "Choose ",
            Option("times"),
            f" after the start at {start:.10g}, and no later than the model's last follow-up at "
            f"{facts.end:.10g}. Found: {listing(f'{time:.10g}' for time in at[outside]) or 'none'}.",
        )
    return at


def _targets(process: Process, question: Question) -> list[tuple[int, dict[str, str]]]:
    """The lines of the answer to judge, with their labels: the one risk, or the reachable states."""
    if question.initial is None:
        return [(0, {})]
    reached, moves = {question.initial}, [each.ends for each in process.intensities if each.ends]
    for _ in process.states:
        reached |= {to for origin, to in moves if origin in reached}
    names = [process.states[k] for k in reached - {question.initial}]
    return [(k, {"state": state}) for k, state in enumerate(question.lines["state"]) if state in names]


def _until_known(
    process: Process, block: Block, opens: Bools, spells: Block, state: str | None
) -> tuple[Block, Bools]:
    """The spells, cut short where they first enter this state, and which of them do."""
    if state is None:
        return spells, spells.event
    enters = block.event & (block.to_state == process.states.index(state))
    when = np.minimum.reduceat(np.where(enters, block.stop, np.inf), np.flatnonzero(opens))
    entered = np.isfinite(when)
    return replace(spells, stop=np.minimum(spells.stop, when), event=spells.event | entered), entered


def _check_followed(censoring: Censoring, times: Floats) -> None:
    if (beyond := ~censoring.informs(times).all(axis=0)).any():
        raise InputError(
            f"Too few of these subjects were followed up to {times[beyond].min():.10g}. Choose earlier ",
            Option("times"),
            f": their follow-up ends at {censoring.spells.stop.max():.10g}.",
        )


def _warn_if_few(outcomes: Outcomes, state: str | None) -> None:
    copies = units_of(replace(outcomes.spells, cluster=None)).copies
    cases, controls = copies @ outcomes.case, copies @ outcomes.control
    if min(cases, controls) < _FEW_SUBJECTS:
        event = "had the event" if state is None else f"had entered '{state}'"
        warn(
            f"By {outcomes.time:.10g}, {cases:,.0f} subjects {event} and {controls:,.0f} are known not to "
            "have. With so few, the intervals may be too narrow. Choose other ",
            Option("times"),
            ", or use more rows.",
        )


def _reach(units: Units, influence: Floats, level: float) -> float:
    """Half the width of an interval. Clusters are often few, so they get Student's t and its correction."""
    se, share = np.sqrt(squares(units.roots(influence[None]))[0][0]), (1 + level) / 2
    if units.clusters is None:
        return float(ndtri(share) * se)
    count = len(units.clusters)
    return float(stdtrit(count - 1, share) * np.sqrt(count / (count - 1)) * se)
