"""From partitions to a source: survey them once, then fix the encoding, the facts and the audit."""

import logging
from dataclasses import replace
from functools import partial

import numpy as np

from ..arrays import Floats
from ..errors import InputError, Option, check_choice, listing
from . import levels as checks
from .audit import Audit, counted, figure
from .chunks import Chunk, Partitions
from .columns import in_order, parse_levels
from .encoding import RARE_EVENTS, Covariate, Encoding
from .facts import Facts
from .reader import BlockReader
from .recording import Recording, find_recording
from .repeats import isolated_counts
from .source import Source
from .survey import ColumnSurvey, Survey, survey
from .tidy import MISSING_RULES
from .wild import bulk_widths, without_wild_values

_FAIR_RISK_SET = 10  # the usual advice for where a Kaplan-Meier curve stops being worth reading
_SURVIVORS = 0.1  # of the events: so many rows of zero length are more than a few who left on entering

_log = logging.getLogger(__name__)


def prepare(
    partitions: Partitions, missing: str, within: Source | None = None, states: bool = False
) -> Source:
    """Check and summarise the data.

    `within` is a source of which these data are a part, as one transition is of a multi-state model. The
    part shares its time range, recording and category levels. `states` says that the events are the
    transitions of a multi-state model, so that going on after one is no recurrence.
    """
    check_choice("missing", missing, MISSING_RULES)
    _log.info("Checking the data")
    try:
        found, widths = partitions.reduce(partial(_survey, missing=missing), _joined)
        if "to_state" in found.fields and "competing" not in found.fields and not states:
            raise InputError(
                "This outcome has states, and one hazard would pool their transitions. Fit hz.MultiState, "
                "or build the outcome with hz.events for the time to any of them."
            )
        _check_events(found)
        encoding, ignored = _encoding(found, missing, within.encoding if within else None)
    except checks.MeasurementAsText as error:
        list(partitions.map(partial(_name_stray_cells, name=error.name)))
        raise
    encoding = replace(encoding, conventions=partitions.conventions)
    facts = replace(_facts(found, within.facts if within else None), unit=partitions.unit)
    if states:
        facts = replace(facts, recurrent=False)
    scale = facts.weight_scale if facts.fractional_weights else None
    reader = BlockReader(encoding, facts, weight_scale=scale)
    times = found.stops.values if found.stops.complete else None
    source = Source(
        partitions, reader, facts, _audit(found, facts, encoding, ignored), times, _order(found, encoding)
    )
    source = replace(source, reader=replace(reader, encoding=without_wild_values(source, widths)))
    if facts.clustered:  # a part keeps the whole's numbers, so that their draws move each cluster alike
        clusters = within.reader.clusters if within else source.cluster_numbers()
        source = replace(source, reader=replace(source.reader, clusters=clusters))
    if not (within or "sampling" in found.fields or facts.fractional_weights):
        _check_counts(found, source)
    return source


def _order(found: Survey, encoding: Encoding) -> tuple[int, ...]:
    """The covariates in an order that goes by their content, the most evenly spread first."""
    columns, used = found.columns, [covariate.column for covariate in encoding.covariates]
    low, sums = columns.low[used], columns.sums[:, used]
    width = np.maximum(columns.high[used] - low, 1e-300)
    mean, timed = ((np.divide(sums[k + 1], np.maximum(sums[k], 1e-300)) - low) / width for k in (0, 5))
    keys = np.round([sums[4] / found.totals["subjects"], timed, mean, np.abs(mean - 0.5)], 8)
    return tuple(np.lexsort([np.argsort(np.argsort(encoding.names)), *keys]).tolist())


def _check_counts(found: Survey, source: Source) -> None:
    """Whole weights are taken for counts of subjects only where the rows could be a table of counts."""
    if found.totals["squares"] <= found.totals["subjects"]:
        return
    if isolated_counts(found.stops.values, found.stops.totals[1], source.facts) or source.repeat_share() < 1:
        raise InputError(
            "The weights are whole numbers, but these rows are too detailed to be a table of counts. "
            "Say what they mean: ",
            *(
                Option("weight_kind", "sampling"),
                " if each row is one subject who stands for others, as in a ",
            ),
            *("survey, or ", Option("weight_kind", "frequency"), " if it is that many subjects."),
        )


def _survey(chunk: Chunk, missing: str) -> tuple[Survey, Floats]:
    return survey(chunk, missing), bulk_widths(chunk.table.values)


def _joined(first: tuple[Survey, Floats], second: tuple[Survey, Floats]) -> tuple[Survey, Floats]:
    return first[0] + second[0], np.minimum(first[1], second[1])


def _name_stray_cells(chunk: Chunk, name: str) -> None:
    j = chunk.table.names.index(name)
    if j in chunk.table.levels:
        codes = np.nan_to_num(chunk.table.values[:, j], nan=-1).astype(np.int64)
        parse_levels(name, codes, chunk.table.levels[j])


def _check_events(found: Survey) -> None:
    if not found.counts["kept"]:
        reason = "lacks a covariate, has zero length or has zero weight" if found.counts["rows"] else ""
        raise InputError(
            f"No rows are left to fit: every row {reason}." if reason else "The data have no rows."
        )
    counts, spans = found.counts, "start" in found.fields and "lower" not in found.fields
    many = counts["empty_weight"] > max(_SURVIVORS * found.totals["subjects"], 1)
    if spans and many and counts["events"] == counts["kept"]:
        raise InputError(
            f"Every row that has a length ends in an event, and {counts['empty_weight']:,} subjects without "
            "one stop when they start. If start and stop are bounds on the time of the event, use ",
            Option("lower", python="hz.between"),
            ", with no upper bound for those who had none. Otherwise remove the rows of zero length.",
        )
    if not found.counts["events"]:
        raise InputError(
            f"There are no events in the {counted(found.counts['kept'], 'row')}, so there is no hazard to "
            "estimate. Check the event column, and which of its values marks the event."
        )


def _encoding(found: Survey, missing: str, parent: Encoding | None) -> tuple[Encoding, dict[str, str]]:
    columns, layout = found.columns, found.columns.layout
    inherited = {covariate.name: covariate for covariate in parent.covariates} if parent else {}
    twins = _duplicates(columns)
    covariates, ignored = [], {}
    for j, name in enumerate(layout.names):
        low, high, absent = float(columns.low[j]), float(columns.high[j]), int(columns.sums[2, j])
        if parent and name not in inherited:
            ignored[name] = "unused in the whole data"
        elif np.isnan(low):
            ignored[name] = "always missing"
        elif high - low <= 1e-14 * abs(high) and not absent:
            ignored[name] = "constant"
        elif j in twins:
            ignored[name] = f"a duplicate of '{layout.names[twins[j]]}'"
        elif j in columns.levels:
            covariates.append(_category(found, j, inherited[name].levels if parent else None))
        else:
            if layout.named and columns.all_distinct[j] and not parent:
                checks.check_number_not_identifier(name, low, high, found.counts["subjects"])
            mean = float(np.clip(columns.sums[1, j] / columns.sums[0, j], low, high))
            covariates.append(Covariate(name, j, low, high, mean, absent))
    covariates = [replace(c, changes=True) if columns.changes[c.column] else c for c in covariates]
    return Encoding(tuple(covariates), layout.names, layout.named, missing), ignored


def _category(found: Survey, j: int, levels: tuple[str, ...] | None) -> Covariate:
    columns = found.columns
    name, tally = columns.layout.names[j], columns.levels[j]
    if levels is None:
        declared = j in columns.layout.declared
        levels = (
            in_order(tally) if j in columns.layout.unordered else tuple(tally if declared else sorted(tally))
        )
        if not declared:
            checks.check_not_measurement(name, levels)
        seen = tuple(level for level in levels if tally[level][0] > 0)
        checks.check_text_not_identifier(name, seen, found.counts["subjects"])
    totals = np.array([*(tally.get(level, np.zeros(2)) for level in levels), columns.sums[[4, 3], j]])
    rows, events = (totals * _weight_scale(found)).T
    commonest = float(np.argmax(rows[:-1].round(6)))
    return Covariate(
        name, j, 0.0, len(levels) - 1.0, commonest, int(columns.sums[2, j]), levels, rows, events
    )


def _duplicates(columns: ColumnSurvey) -> dict[int, int]:
    """Map each column to an earlier one that it repeats, perhaps in another unit."""
    middle, half = (columns.high + columns.low) / 2, (columns.high - columns.low) / 2
    varied = np.flatnonzero(half > 1e-14 * np.abs(middle))
    present, values = columns.checks[:2, varied], columns.checks[2:, varied]
    marks: Floats = (values - middle[varied] * present) / half[varied]
    marks = np.vstack([marks * np.sign(marks[0]), present])
    tolerance = 1e-11 * (1 + np.abs(marks).max(initial=0))
    order = np.argsort(marks[0], kind="stable")
    same = (np.abs(np.diff(marks[:, order], axis=1)) <= tolerance).all(axis=0)
    twins: dict[int, int] = {}
    for group in np.split(varied[order], np.flatnonzero(~same) + 1) if same.any() else ():
        twins |= {int(j): int(group.min()) for j in group if j != group.min()}
    return twins


def _weight_scale(found: Survey) -> float:
    return found.totals["subjects"] / found.totals["squares"] if found.counts["sampling"] else 1.0


def _fair_weight(found: Survey) -> float:
    """The weight of a risk set that is no longer thin."""
    return min(_FAIR_RISK_SET / _weight_scale(found), found.totals["subjects"] / 4) * (1 - 1e-9)


def _facts(found: Survey, parent: Facts | None) -> Facts:
    counts, totals, scale = found.counts, found.totals, _weight_scale(found)
    ties, tied_events = found.stops.totals * scale
    recording = find_recording(found.stops.values, ties, tied_events, found.stops.complete)
    recording = (
        parent.recording if parent else Recording(recording.step) if counts["intervals"] else recording
    )
    origin = float(found.entries.values[0])
    end = max(-float(found.exits.values[0]), found.last_instant + recording.step / 2)
    supported_end = -found.exits.reached(_fair_weight(found))
    return Facts(
        rows=counts["kept"],
        subjects=totals["subjects"] * scale,
        events=totals["events"] * scale,
        exposure=(totals["exposure"] + totals["same_day"] * recording.step / 2) * scale,
        origin=parent.origin if parent else origin,
        end=parent.end if parent else end,
        supported_end=supported_end if supported_end > origin else end,
        mean_event_time=totals["event_time"] / totals["events"],
        recording=recording,
        late_entry=len(found.entries.values) > 1 or (parent is not None and origin > parent.origin),
        recurrent=counts["after_event"] > 0,
        several_events=counts["events"] > counts["subjects_with_events"],
        clustered="cluster" in found.fields,
        fractional_weights=counts["sampling"] > 0,
        weight_scale=scale,
        intervals=counts["intervals"] > 0,
    )


def _audit(found: Survey, facts: Facts, encoding: Encoding, ignored: dict[str, str]) -> Audit:
    counts = found.counts
    audit = Audit(
        subjects=counts["subjects"],
        rows=counts["rows"],
        events=counts["events"],
        weighted_subjects=found.totals["subjects"],
        weighted_events=found.totals["events"],
        exposure=facts.exposure / facts.weight_scale,
        origin=facts.origin,
        end=facts.end,
        late_entries=float(found.totals["subjects"] - found.entries.totals[0, 0]) * facts.late_entry,
        thin_before=found.entries.reached(_fair_weight(found)),
        thin_after=facts.supported_end,
        dropped_empty=counts["empty"],
        dropped_weightless=counts["weightless"],
        dropped_incomplete=counts["incomplete"],
        same_day_events=counts["same_day"],
        missing={covariate.name: covariate.missing for covariate in encoding.covariates if covariate.missing},
        ignored=ignored,
        notes=(),
    )
    notes = [] if "id" in found.fields else ["No id was given, so each row counts as one subject."]
    notes += (
        _outcome_notes(audit, facts) + _change_notes(audit, found, facts) + _covariate_notes(audit, encoding)
    )
    return replace(audit, notes=tuple(notes))


def _outcome_notes(audit: Audit, facts: Facts) -> list[str]:
    notes, recording = [], facts.recording
    if facts.recurrent:
        notes.append("Subjects stay at risk after an event, so events are recurrent: results are counts.")
    if facts.fractional_weights:
        notes.append("The weights count as sampling weights, not frequencies.")
    if facts.intervals:
        notes.append("Some events are only known to lie between two bounds.")
    if recording.visits is not None:
        notes.append(f"Times are recorded at only {counted(len(recording.visits), 'distinct value')}.")
    elif recording.grouped and recording.step > (facts.end - facts.origin) / 5000:
        notes.append(f"Times are recorded in steps of {figure(recording.step)}.")
    if audit.origin > 0:
        notes.append(f"Time starts at {figure(audit.origin)}: results are conditional on reaching it.")
    if audit.thin_before > audit.origin:
        notes.append(f"Few subjects are at risk before time {figure(audit.thin_before)}.")
    if audit.thin_after < audit.end:
        notes.append(f"The risk set thins out after time {figure(audit.thin_after)}: few subjects remain.")
    return notes


def _change_notes(audit: Audit, found: Survey, facts: Facts) -> list[str]:
    reasons = {
        "empty": "censored with zero length",
        "weightless": "with zero weight",
        "incomplete": "with a missing covariate",
    }
    notes = []
    for key, reason in reasons.items():
        rows, weight = found.counts[key], found.counts[f"{key}_weight"]
        weighted = f", with a weight of {weight:,} in all" * (weight not in (0, rows))
        notes += [f"Dropped {counted(rows, 'row')} {reason}{weighted}."] * (rows > 0)
    if audit.same_day_events:
        notes.append(
            f"Kept {counted(audit.same_day_events, 'event')} of zero length, with half the recording step "
            f"({figure(facts.recording.step / 2)}) as length, or just after another event at that time."
        )
    return notes


def _covariate_notes(audit: Audit, encoding: Encoding) -> list[str]:
    notes = []
    if audit.missing:
        gaps = listing((f"'{name}' in {counted(rows, 'row')}" for name, rows in audit.missing.items()), 20)
        notes.append(f"Missing, and kept with a missingness indicator: {gaps}.")
    if audit.ignored:
        notes.append(
            f"Ignored: {listing((f'{name!r} is {why}' for name, why in audit.ignored.items()), 20)}."
        )
    for covariate in encoding.covariates:
        if covariate.levels is not None and covariate.level_events is not None:
            rare = [covariate.levels[k] for k in np.flatnonzero(covariate.level_events[:-1] < RARE_EVENTS)]
            if rare:
                notes.append(
                    f"Levels of '{covariate.name}' with few or no events are shrunk: {listing(rare)}. "
                    "CoxHazard does so only if one has none."
                )
    return notes
