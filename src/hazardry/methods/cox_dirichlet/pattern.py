"""The face that a sample lies on: its ordering, tie blocks and censoring indicators."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from ...arrays import Bools, Floats, Ints
from ...data.columns import Column, refuse_rows
from ...errors import InputError


@dataclass(frozen=True)
class Pattern:
    """A sample cut into blocks, in time order. Equal event times share a block; a censored subject is alone.

    Subjects are positions in the input, from 0. One censored at an event time comes after that event.
    """

    order: Ints  # the subjects, by increasing time; equal ones keep their input order
    sizes: Ints  # the number of subjects in each block
    times: Floats  # each block's time
    censored: Bools  # whether each block is a censored subject

    @property
    def blocks(self) -> list[Ints]:
        """The subjects of each block."""
        return np.split(self.order, np.cumsum(self.sizes))[:-1]

    @property
    def dimension(self) -> int:
        """The number of distinct event times: the face's density has one Lebesgue dimension for each."""
        return int(np.count_nonzero(~self.censored))


def decompose(time: ArrayLike, event: ArrayLike | None = None) -> Pattern:
    """Split a sample into its ordering, tie blocks and censoring indicators.

    `event` is 1 for an event and 0 for a censored time; None means that all are events. Ties are exact.

    >>> pattern = decompose([2.0, 1.0, 2.0, 2.0], [1, 1, 0, 1])
    >>> [block.tolist() for block in pattern.blocks], pattern.censored.tolist()
    ([[1], [0, 3], [2]], [False, False, True])
    """
    time, event = as_sample(time, event)
    order = ordering(time, event, stable=True)
    time, event = time[order], event[order]
    starts = np.flatnonzero((np.diff(time, prepend=-np.inf) > 0) | ~event)
    return Pattern(order, np.diff(starts, append=len(time)), time[starts], ~event[starts])


def ordering(time: Floats, event: Bools, stable: bool = False) -> Ints:
    """The rows by increasing time, with events before the censored of the same time."""
    order = np.argsort(time, stable=stable)
    # This second key is nearly sorted already, which makes two sorts quicker than one lexsort.
    key = 2 * np.cumsum(np.diff(time[order], prepend=-np.inf) > 0) - event[order]
    return order[np.argsort(key, stable=True)]


def as_numbers(values: ArrayLike, name: str, length: int | None = None) -> Floats:
    """One number or several, as an array without gaps. One number stands for all of `length`."""
    numbers = Column.of(values if np.ndim(values) else [values], name).numbers()
    refuse_rows(np.isnan(numbers), f"'{name}' is missing", "Fill those in, or leave the subjects out.")
    if length is not None and np.ndim(values) == 0:
        return np.full(length, numbers[0])
    if length not in (None, len(numbers)):
        raise InputError(f"'{name}' has {len(numbers):,} values, but there are {length:,} times.")
    return numbers


def as_sample(time: ArrayLike, event: ArrayLike | None) -> tuple[Floats, Bools]:
    """Finite times, and their event flags."""
    times = as_numbers(time, "time")
    refuse_rows(np.isinf(times), "'time' is infinite", "Censor those subjects at a finite time.")
    flags = as_numbers(True if event is None else event, "event", len(times))
    refuse_rows((flags != 0) & (flags != 1), "'event' is not 0 or 1", "Use 1 for an event, 0 for censoring.")
    return times, flags == 1
