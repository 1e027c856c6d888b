"""CSV files and workbooks as pieces: parsed once, kept as text, and typed when every cell has been seen."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache
from pathlib import Path

import pyarrow as pa

from ..parallel import thread_map
from .delimited import open_delimited
from .kinds import Labels, Tally, convert, decide, tally, tally_labels
from .layout import RawTable
from .names import find_columns
from .options import Reading
from .paths import file_format, reading_errors
from .pieces import PLACE, Piece, Spilled, places
from .workbook import open_workbook

_NEIGHBOUR_ROWS = 2000  # Of unwanted columns. One telling cell is enough, so a sample does.


def text_pieces(
    paths: Sequence[Path],
    columns: Sequence[str] | None,
    reading: Reading,
    labels: Labels,
    keep: Callable[[pa.Table], Piece],
) -> tuple[list[Piece], list[str]]:
    """Typed pieces, which `keep` holds in memory or spills, and the names of the columns found."""
    first = _open_table(paths[0], reading, columns)
    names = list(find_columns(columns, first.names, str(paths[0])))
    head: list[pa.Array] = []  # Of every column: an unwanted one may settle what the wanted leave open.

    def parse() -> Iterator[pa.Table]:
        for source, path in enumerate(paths):
            text = _open_table(path, reading, names) if source else first
            found = find_columns(names, text.names, str(path))
            with reading_errors(path):
                for cells in text.batches:
                    head[:] = head or [column[:_NEIGHBOUR_ROWS] for column in cells.columns]
                    wanted = {name: cells.columns[place] for name, place in found.items()}
                    yield pa.table(wanted | {PLACE: places(source, cells.rows)})

    def survey(table: pa.Table) -> tuple[Piece, list[Tally]]:
        return keep(table), [
            (tally_labels if name in labels else tally)(table[name].chunk(0)) for name in names
        ]

    def typed(piece: Piece) -> Piece:
        (table,) = piece.tables(names)
        if isinstance(piece, Spilled):
            piece.path.unlink()
        values = {name: convert(table[name].chunk(0), kinds[name]) for name in names}
        return keep(pa.table(values | {PLACE: table[PLACE]}))

    pieces, tallies = [], {name: Tally() for name in names}
    for piece, found in thread_map(survey, parse()):
        pieces.append(piece)
        tallies = {name: tallies[name] + more for name, more in zip(names, found, strict=True)}
    kinds = decide(tallies, first.reading, labels, cache(lambda: list(map(tally, head))))
    return list(thread_map(typed, pieces)), names


def _open_table(path: Path, reading: Reading, columns: Sequence[str] | None) -> RawTable:
    with reading_errors(path):
        if file_format(path) == "workbook":
            return open_workbook(path, reading, columns)
        return open_delimited(path, reading, columns)
