"""From a raw chunk to a block, once the coding of the whole data is known."""

from dataclasses import dataclass, replace

import numpy as np

from ..arrays import Keys
from .block import Block
from .chunks import Chunk
from .encoding import Encoding
from .facts import Facts
from .instants import with_lengths
from .tidy import tidy


def with_recorded_bounds(facts: Facts, block: Block) -> Block:
    """If times are coarse, the rows with each event known only to lie in its recording step."""
    if not facts.coarse:
        return block
    lower = facts.recording.lower_bounds(block.start, block.stop)
    return replace(block, lower=np.minimum(lower, block.survived_to))


@dataclass(frozen=True)
class BlockReader:
    """Reads training rows, or new rows as the training rows with these facts were read."""

    encoding: Encoding
    facts: Facts
    states: tuple[str, ...] = ()  # of a multi-state model, if the rows should keep theirs
    weight_scale: float | None = None  # set if the weights are sampling weights, not frequencies
    clusters: tuple[Keys, Keys] | None = None  # their labels' keys in order, and the number that each gets

    def __call__(self, chunk: Chunk) -> Block:
        encoding, recording = self.encoding, self.facts.recording
        table = replace(chunk.table, values=encoding.recode(chunk.table), levels={})
        if encoding.missing == "drop":  # ignored columns take part, as they did in the survey
            values = np.c_[table.values, np.where(np.isnan(chunk.table.values).any(axis=1), np.nan, 0)]
            table = replace(table, values=values)
        chunk = Chunk(replace(table, names=(*encoding.names, "")), chunk.outcome)
        block, counts = tidy(chunk, encoding.missing, self.states)
        block = replace(block, x=encoding.held(block.x[:, : len(encoding.names)]))
        if counts["same_day"]:
            block = with_lengths(block, recording.step)
        block = with_recorded_bounds(self.facts, block)
        if self.weight_scale is not None:
            block = replace(block, weight=block.weight * self.weight_scale, copies=np.ones(len(block)))
        if self.clusters is not None and block.cluster is not None:
            block = replace(block, cluster=self.clusters[1][np.searchsorted(self.clusters[0], block.cluster)])
        return block
