"""New rows, read as a fitted model's own were, and only if their outcome is of its kind."""

from dataclasses import dataclass

import numpy as np

from ..data.block import Block
from ..data.chunks import Chunk
from ..data.reader import BlockReader
from ..errors import InputError, Option
from .question import Transition


@dataclass(frozen=True)
class OutcomeReader(BlockReader):
    transition: Transition | None = None  # of a model of one alone, which takes either kind of outcome

    def __call__(self, chunk: Chunk) -> Block:
        if self.transition and has_states(chunk):
            chunk = one_transition(chunk, self.transition)
        if has_states(chunk) != bool(self.states):
            builder, option = ("transitions", "to_state") if self.states else ("events", "event")
            raise InputError(
                f"This {'is' if self.states else 'is not'} a multi-state model, so name the outcome as it "
                f"was named for the fit: that of hz.{builder}, with ",
                Option(option),
                ".",
            )
        return super().__call__(chunk)


def has_states(chunk: Chunk) -> bool:
    """Whether its events are moves of several kinds, as opposed to `one_transition`."""
    return "to_state" in chunk.outcome and "competing" not in chunk.outcome


def one_transition(chunk: Chunk, transition: Transition) -> Chunk:
    """The stays in the transition's first state, with that transition as the event."""
    rows = np.flatnonzero(chunk.outcome["from_state"] == transition[0])
    outcome = {name: values[rows] for name, values in chunk.outcome.items()}
    event = outcome["event"] & (outcome["to_state"] == transition[1])
    return Chunk(chunk.table.take(rows), outcome | {"event": event, "competing": outcome["event"] & ~event})
