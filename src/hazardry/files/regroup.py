"""Bringing each subject's rows together, wherever they lay, through temporary files."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ..arrays import Keys
from ..data.chunks import chunk_rows
from ..parallel import thread_map
from .dataset import Dataset
from .pieces import Scratch, Spilled

_MOST_FILES = 128  # Open at once. Some systems allow a process only 256.
_MOST_CHUNKS = 4  # In a piece. Hashing deals unevenly, so a little excess is not worth another round.
_MOST_ROUNDS = 4  # Each takes 16 of the hash's 64 bits. A piece that is still large is one subject.


def regroup(dataset: Dataset, id: str, stop: str, scratch: Scratch) -> list[Spilled]:
    """Pieces of bounded size, each with all the rows of its subjects, adjacent and in order of `stop`."""
    size = chunk_rows(len(dataset.columns))

    def split(tables: Iterable[pa.Table], rows: int, depth: int) -> Iterator[Spilled]:
        for piece in _deal(tables, id, min(-(-rows // size), _MOST_FILES), depth, scratch):
            if piece.rows > _MOST_CHUNKS * size and depth + 1 < _MOST_ROUNDS:
                yield from split(_stream(piece, size), piece.rows, depth + 1)
                piece.path.unlink()
            else:
                yield piece

    def ordered(piece: Spilled) -> Spilled:  # Once here, to spare every pass its own sort.
        (table,) = piece.tables(dataset.columns)
        piece.path.unlink()
        table = table.unify_dictionaries().combine_chunks()
        keys = pa.table({"subject": _hashes(table[id]), "stop": table[stop].to_numpy()})
        order = pc.sort_indices(keys, [("subject", "ascending"), ("stop", "ascending")])
        return scratch.spill(table.take(order))

    dealt = list(split(dataset.tables(), sum(piece.rows for piece in dataset.pieces), 0))
    return list(thread_map(ordered, dealt))


def _deal(tables: Iterable[pa.Table], id: str, count: int, depth: int, scratch: Scratch) -> list[Spilled]:
    """Deal rows into `count` files by a hash of their id. Each depth uses other bits of the hash."""

    def sort(table: pa.Table) -> tuple[pa.Table, list[int]]:
        file = ((_hashes(table[id]) >> np.uint64(16 * depth)).astype(np.uint16) % count).astype(np.uint8)
        return table.take(np.argsort(file, kind="stable")), np.bincount(file, minlength=count).tolist()

    paths, writers, totals = [scratch.new_path() for _ in range(count)], {}, [0] * count
    with ExitStack() as stack:
        for table, sizes in thread_map(sort, tables):
            first = 0
            for file in np.flatnonzero(sizes):
                if file not in writers:
                    sink = stack.enter_context(pa.OSFile(str(paths[file]), "wb"))
                    writers[file] = stack.enter_context(pa.ipc.new_stream(sink, table.schema))
                writers[file].write_table(table.slice(first, sizes[file]))
                first += sizes[file]
                totals[file] += sizes[file]
    return [Spilled(path, rows) for path, rows in zip(paths, totals, strict=True) if rows]


def _hashes(ids: pa.ChunkedArray) -> Keys:
    """Equal for equal ids in every batch, whether or not the batch has missing ones."""
    if pa.types.is_integer(ids.type) or pa.types.is_floating(ids.type):
        return np.asarray(pd.util.hash_array(ids.fill_null(0).to_numpy()))
    # The data layer ignores spaces around a label.
    coded = pc.utf8_trim_whitespace(ids.cast(pa.string()).fill_null("")).combine_chunks()
    coded = coded.dictionary_encode()
    distinct = pd.util.hash_array(coded.dictionary.to_numpy(zero_copy_only=False), categorize=False)
    return np.asarray(distinct[coded.indices.to_numpy()])


def _stream(piece: Spilled, size: int) -> Iterator[pa.Table]:
    """A large piece's many small batches, joined into tables of about `size` rows."""
    with pa.OSFile(str(piece.path)) as file:
        batches, rows = [], 0
        for batch in pa.ipc.open_stream(file):
            batches.append(batch)
            rows += len(batch)
            if rows >= size:
                yield pa.Table.from_batches(batches)
                batches, rows = [], 0
        if batches:
            yield pa.Table.from_batches(batches)
