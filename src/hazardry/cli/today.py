"""The rows that are at risk today, and the time that each has reached."""

from argparse import Namespace
from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

import numpy as np
import pandas as pd

from ..answers.serving import unwrapped
from ..arrays import Bools, Floats
from ..data.columns import Column, RowsError, label, refuse_rows
from ..errors import InputError
from ..files.ages import ages_on
from ..files.names import folded
from ..model.process import Fitted, Process
from .inputs import AskedRows, saved_model, setting_of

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
        self._args, self._unit = args, args.unit or process.facts.unit or ""
        try:
            self._given, self._column = None if args.given is None else float(args.given), None
        except ValueError:
            self._given, self._column = None, args.given
        if bool(args.start_date) != bool(args.as_of) or (args.end_date and not args.start_date):
            raise InputError("Dates need both --start-date and --as-of.")
        if args.start_date and args.given is not None:
            raise InputError("--start-date and --as-of take the place of --given.")
        if args.start_date and not self._unit:
            raise InputError("The model does not record its unit of time. Give it, as in --unit days.")
        if (
            args.unit
            and process.facts.unit
            and len({folded(u).removesuffix("s") for u in (args.unit, process.facts.unit)}) > 1
        ):
            raise InputError(f"The model's times are in {process.facts.unit}. Leave out --unit.")
        self._status, equals, self._value = str(args.active or "").partition("=")
        if args.active and not equals:
            raise InputError("--active needs a column and its value for active rows, as in churned=no.")
        texts = [name for name in (*kept, self._status, args.start_date, args.end_date) if name]
        numbers = [name for name in (*numbers, self._column) if name]
        self._rows = AskedRows(args, process.encoding, setting_of(args.set, process.encoding), numbers, texts)

    def map(
        self, function: Callable[[pd.DataFrame, Ages], _Result], size: int = 100_000
    ) -> Iterator[_Result]:
        """`function` of each batch's active rows and their times."""

        def of_batch(frame: pd.DataFrame) -> list[_Result]:
            active, ages = self._active(frame)
            if not active.any():
                return []
            try:
                own = self._rows.checked(frame if active.all() else frame[active].copy())
                given = own[self._column].to_numpy() if self._column else self._given
                return [function(own, given if ages is None else ages[active])]
            except RowsError as error:
                raise RowsError(error.problem, np.flatnonzero(active)[error.rows], *error.remedy) from None

        found = False
        for results in self._rows.map(of_batch, size):
            found |= bool(results)
            yield from results
        if not found:
            raise InputError("No row is active. Check --active, or --end-date and --as-of.")

    def whole(self) -> tuple[pd.DataFrame, Ages]:
        frames, ages = zip(*self.map(lambda frame, given: (frame, given)), strict=True)
        return pd.concat(frames), np.concatenate(ages) if np.ndim(ages[0]) else ages[0]

    def _active(self, frame: pd.DataFrame) -> tuple[Bools, Floats | None]:
        args, active = self._args, np.ones(len(frame), dtype=bool)
        if self._status:
            codes, labels = Column.of(frame[self._status], self._status).coded()
            wanted = [folded(label(each)) == folded(self._value) for each in labels]
            active = np.array([*wanted, not self._value])[codes]
        if not args.start_date:
            return active, None
        start = Column.of(frame[args.start_date], "start")
        begun = ages_on(start, args.as_of, self._unit, args.date_order)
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
        ended = ages_on(Column.of(frame[args.end_date], "end"), args.as_of, self._unit, args.date_order) >= 0
        return active & (begun >= 0) & ~ended, begun
