"""The rows that are at risk today, and the time that each has reached."""

from argparse import Namespace
from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

import numpy as np
import pandas as pd

from ..answers.serving import unwrapped
from ..arrays import Bools, Floats
from ..data.columns import Column, label, refuse_rows, restating
from ..errors import InputError
from ..files.dates import Calendar
from ..files.names import folded
from ..model.grounds import check_values
from ..model.process import Fitted, Process
from .inputs import AskedRows, saved_model, setting_of, time_unit

_Result = TypeVar("_Result")
Ages = float | Floats | None


def served_model(args: Namespace) -> Fitted:
    model: Fitted = unwrapped(saved_model(args), args.unseen)[0]
    return model


class ActiveRows:
    """The rows asked about, less those that --active or --end-date show to have ended."""

    def __init__(
        self, args: Namespace, process: Process, numbers: Sequence[str] = (), kept: Sequence[str] = ()
    ) -> None:
        self._args, self._process, self._unit = args, process, time_unit(args, process) or ""
        try:
            self._given, self.column = None if args.given is None else float(args.given), None
        except ValueError:
            self._given, self.column = None, args.given
        if bool(args.start_date) != bool(args.as_of) or (args.end_date and not args.start_date):
            raise InputError("Dates need both --start-date and --as-of.")
        if args.start_date and args.given is not None:
            raise InputError("--start-date and --as-of take the place of --given.")
        if args.start_date and not self._unit:
            raise InputError("The model does not record its unit of time. Give it, as in --unit days.")
        self._status, equals, self._value = str(args.active or "").partition("=")
        if args.active and not equals:
            raise InputError("--active needs a column and its value for active rows, as in churned=no.")
        self._dates = {role: name for role in ("start", "end") if (name := getattr(args, f"{role}_date"))}
        texts, setting = (
            [name for name in (*kept, self._status) if name],
            setting_of(args.set, process.encoding),
        )
        numbers = [name for name in (*numbers, self.column) if name]
        self._rows = AskedRows(args, process.encoding, setting, numbers, texts, [*self._dates.values()])

    def map(
        self, function: Callable[[pd.DataFrame, Ages], _Result], size: int = 100_000
    ) -> Iterator[_Result]:
        """`function` of each batch's active rows and their times."""

        def of_batch(frame: pd.DataFrame) -> list[_Result]:
            active, ages = self._active(frame)
            if not active.any():
                return []
            with restating(np.flatnonzero(active)):
                own = self._rows.checked(frame if active.all() else frame[active].copy())
                given = own[self.column].to_numpy() if self.column else self._given
                return [function(own, given if ages is None else ages[active])]

        found = False
        for results in self._rows.map(of_batch, size):
            found |= bool(results)
            yield from results
        if not found:
            raise InputError("No row is active. Check --active, or --end-date and --as-of.")

    def whole(self, filled: Sequence[str | None] = ()) -> tuple[pd.DataFrame, Ages]:
        """What can be wrong with one row is found here, while its place in the file is known."""

        def checked(frame: pd.DataFrame, given: Ages) -> tuple[pd.DataFrame, Ages]:
            check_values(self._process, self._process.encoding.encode(frame), self._args.extrapolate)
            for name in filter(None, filled):
                refuse_rows(
                    frame[name].isna().to_numpy(), f"Column '{name}' is missing", "Fill in those rows."
                )
            return frame, given

        frames, ages = zip(*self.map(checked), strict=True)
        return pd.concat(frames), np.concatenate(ages) if np.ndim(ages[0]) else ages[0]

    def _active(self, frame: pd.DataFrame) -> tuple[Bools, Floats | None]:
        args, active = self._args, np.ones(len(frame), dtype=bool)
        if self._status:
            codes, labels = Column.of(frame[self._status], self._status).coded()
            wanted = [folded(label(each)) == folded(self._value) for each in labels]
            active = np.array([*wanted, not self._value])[codes]
        if not args.start_date:
            return active, None
        columns = {role: Column.of(frame[name], role) for role, name in self._dates.items()}
        usual = self._process.encoding.conventions.date_order
        ages = Calendar(args.as_of, self._unit, args.date_order, usual).ages(columns)
        start, begun = columns["start"], ages["start"]
        refuse_rows(
            active & np.isnan(begun), f"Column '{start.name}' has no date", "Fill in or remove those rows."
        )
        if not args.end_date:
            refuse_rows(
                active & (begun < 0),
                f"Column '{start.name}' is later than --as-of",
                "Remove those rows, or add --end-date to score only the rows active on that day.",
            )
            return active, begun
        return active & (begun >= 0) & ~(ages["end"] >= 0), begun
