"""The sections that let a reader judge the rest: accuracy, the model and the data."""

from collections.abc import Iterator, Sequence

import numpy as np

from .. import plots
from ..answers.accuracy import Accuracy, held_out_accuracy
from ..answers.excerpt import Excerpt
from ..data.audit import counted
from ..errors import InputError
from ..methods.aggregate.fit import AggregateFit, Share
from ..methods.projection.estimator import ProjectionHazard
from ..plots.words import number
from .parts import Bars, Finding, Gallery, Part, Picture, Points, Section, TextTable, picture
from .privacy import discreet, discreet_audit
from .topic import Topic
from .wording import opening, whole, with_interval

_EVENTS_A_GROUP = 20  # by judgement: fewer make a calibration plot mere noise
_LEAST_GAIN = 2.0  # in log-likelihood: two fits that all but coincide can differ steadily by less
# Of the measures of `validate`: each one's name, and what is good.
_MEASURES = {
    "auc": ("AUC", "0.5 is chance, 1 is perfect"),
    "brier": ("Brier score", "lower is better"),
    "observed_over_expected": ("Observed over expected", "1 is best"),
    "calibration_slope": ("Calibration slope", "1 is best"),
}


def accuracy(topic: Topic, after_steps: bool) -> tuple[list[Finding], list[Section]]:
    """`after_steps` says that a pipeline or search came before the model."""
    if not topic.process.encoding.names:
        return [], []
    if not topic.wishes.accuracy:
        return [], [_on_own_data(topic, "Accuracy on held-out data was not checked.")]
    try:
        found = held_out_accuracy(topic.estimator, topic.data, topic.key_time, topic.level)
    except InputError as error:
        reason = " ".join(discreet(topic.data, [str(error)]))
        return [], [_on_own_data(topic, f"Accuracy on held-out data could not be checked. {reason}")]
    text = (
        f"The model was fitted again, with the same settings, to {whole(found.subjects[0])} "
        f"{topic.subjects}, and tested on {whole(found.subjects[1])} others."
    )
    text += f" The {found.rival} model has the same covariates, each as a plain term." * bool(found.rival)
    text += " The steps or search before the model saw them all, which can flatter it." * after_steps
    header = ["", "This model", *[found.rival] * bool(found.rival), ""]
    table = TextTable(
        f"On held-out {topic.subjects}", header, list(_measures(topic, found)), _verdict(found, True)
    )
    caption = (
        f"Held-out {topic.subjects} in groups, from low predictions to high. Points near the line agree."
    )
    parts: list[Part] = [text, table, Gallery([_calibration(topic, found.held, caption)])]
    return _accuracy_findings(topic, found), [Section("Accuracy", parts)]


def _accuracy_findings(topic: Topic, found: Accuracy) -> list[Finding]:
    own, *rival = found.concordances
    if np.isnan(own):
        return []
    beside = "".join(f", against {each:.2f} for {found.rival} regression" for each in rival)
    held = f"{whole(found.subjects[1])} held-out {topic.subjects}"
    headline = f"On {held}, the model's concordance is {own:.2f}{beside}."
    return [Finding(headline, f"A coin would score 0.5, and a perfect ranking 1. {_verdict(found, False)}")]


def _verdict(found: Accuracy, figures: bool) -> str:
    if found.gain is None:
        return ""
    gain, lower, upper = found.gain
    text = "the two predict about equally well"
    if (lower > 0 or upper < 0) and abs(gain) * found.subjects[1] > _LEAST_GAIN:
        text = f"the model predicts {'better' if lower > 0 else 'worse'}, by more than chance"
    limits = f" ({number(lower, 2)} to {number(upper, 2)})" * bool(lower < upper)
    return (
        f"Judged by likelihood, {text}."
        + f" The model's gain in log-likelihood is {number(gain, 2)}{limits} a head." * figures
    )


def _measures(topic: Topic, found: Accuracy) -> Iterator[list[str] | tuple[str, ...]]:
    def show(value: float) -> str:
        return f"{value:.3f}"

    concordances = ("not known" if np.isnan(value) else show(value) for value in found.concordances)
    yield "Concordance, over all of follow-up", *concordances, "0.5 is chance, 1 is perfect"
    if not found.measures:
        return
    tables = [table if "state" in table else table.assign(state="") for table in found.measures]
    given, time = tables[0]["given"].iloc[0], topic.at(topic.key_time)
    for state in tables[0]["state"].unique():
        if not topic.shows(state):
            continue
        span = f"from {topic.at(given)} to {time}" if given > 0 else f"by {time}"
        yield [f"{opening(topic.accrued)}{f' of {state!r}' * bool(state)} {span}"]
        for measure, (name, good) in _MEASURES.items():
            rows = (t[(t["measure"] == measure) & (t["state"] == state)].iloc[0] for t in tables)
            yield (
                name,
                *(with_interval(row, show if measure == "brier" else "{:.2f}".format) for row in rows),
                good,
            )


def _calibration(topic: Topic, data: Excerpt, caption: str) -> Picture:
    block = data.block
    early = block.event & (block.stop <= topic.key_time)
    groups = int(np.clip(block.subject_copies[block.subject] @ early // _EVENTS_A_GROUP, 2, 5))
    # Under late entry the plot counts from a later time, and so chooses its own.
    times = None if topic.process.facts.late_entry else [topic.key_time]
    return picture(
        "Predicted against observed",
        caption,
        lambda ax: plots.calibration(
            topic.estimator, data, times=times, groups=groups, level=topic.level, unit=topic.unit, ax=ax
        ),
    )


def _on_own_data(topic: Topic, text: str) -> Section:
    caption = (
        f"{opening(topic.subjects)} in groups, from low predictions to high. Points near the line agree. "
        "On the data used for the fit, agreement looks better than it would on new data."
    )
    return Section("Accuracy", [text, Gallery([_calibration(topic, topic.data, caption)])])


def model_section(hazards: list[Topic]) -> Section:
    """Each estimator's own summary, with an aggregate's weights as bars."""
    parts: list[Part] = []
    for topic in hazards:
        estimator = topic.estimator
        first, *lines = discreet(topic.data, estimator.summary().splitlines())
        fit = topic.process.intensities[0].model.fit
        shares: Sequence[Share] = fit.shares if isinstance(fit, AggregateFit) else ()
        shares = sorted((share for share in shares if share.weight >= 0.005), key=lambda share: -share.weight)
        weights = {f"{share.description} ({share.name})": share.weight for share in shares}
        parts.append(f"The {topic.rate} comes from {first}")
        parts += [Bars("The weight of each member of the model", weights)] * bool(weights)
        parts.append(
            Points([topic.worded(line) for line in lines if not any(member in line for member in weights)])
        )
        if isinstance(estimator, ProjectionHazard):
            parts.append(Gallery([_selection(estimator)]))
    return Section("The model", parts)


def _selection(estimator: ProjectionHazard) -> Picture:
    caption = "Larger models fit more closely, and pay a larger penalty. The lowest sum is chosen."
    return picture("The choice of dimensions", caption, lambda ax: plots.selection(estimator, ax=ax))


def data_section(topic: Topic, notes: list[str]) -> Section:
    audit, data = discreet_audit(topic.data), topic.data

    notes = [*map(topic.worded, audit.notes), *discreet(data, notes)]
    if not data.complete:
        notes.append(
            f"The plots and observed figures come from a weighted sample of "
            f"{counted(len(data.block), 'row')}, so their counts are estimates, and their intervals wider "
            "than all the data would give."
        )
    rows = [(opening(topic.worded(name)), topic.worded(text)) for name, text in audit.table()]
    return Section("The data", [TextTable("", (), rows), Points(notes)])
