"""Files of text cells as pieces: parsed once, kept as text, and typed when every cell has been seen."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import pyarrow as pa

from ..data.conventions import Conventions
from ..errors import InputError
from ..parallel import thread_map
from . import kinds
from .delimited import open_delimited
from .kinds import Tally
from .names import find_columns
from .options import Reading
from .paths import file_format, reading_errors
from .pieces import PLACE, Piece, Spilled, places
from .statistical import open_statistical
from .workbook import open_workbook

_NUMBERS = ("integer", "number", "spoiled number")
_OPENERS = {"text": open_delimited, "workbook": open_workbook}


def text_pieces(
    paths: Sequence[Path], columns: Sequence[str] | None, reading: Reading, keep: Callable[[pa.Table], Piece]
) -> tuple[list[Piece], list[str], Conventions]:
    """Typed pieces, which `keep` holds in memory or spills, the columns found, and how they were read.

    A column has one type in all the files, but each file has its own decimal mark and date order.
    """
    names = list(columns or ())
    readings: list[Reading] = []

    def parse() -> Iterator[tuple[int, pa.Table]]:
        for source, path in enumerate(paths):
            with reading_errors(path):
                wanted = None if columns is None and not source else reading.needed(names)
                text = _OPENERS.get(file_format(path), open_statistical)(path, reading, wanted)
                readings.append(text.reading)
                if wanted is None:
                    names.extend(find_columns(None, text.names, str(path)))
                found = reading.find(names, text.names, str(path))
                for cells in text.batches:
                    table = {name: cells.columns[place] for name, place in found.items()}
                    yield source, pa.table(table | {PLACE: places(source, cells.rows)})

    def survey(parsed: tuple[int, pa.Table]) -> tuple[int, Piece, dict[str, Tally]]:
        table = reading.selected(parsed[1], names)
        as_written = names if reading.as_written else {*reading.labels, *reading.categorical}
        count = {name: kinds.tally_labels if name in as_written else kinds.tally for name in names}
        return parsed[0], keep(table), {name: count[name](_cells(table[name])) for name in names}

    def typed(placed: tuple[int, Piece]) -> Piece:
        source, piece = placed
        (table,) = piece.tables(names)
        if isinstance(piece, Spilled):
            piece.path.unlink()
        values = {
            name: kinds.convert(_cells(table[name]), name, kind[name], totals[name], own)
            for name, own in settled[source].items()
        }
        return keep(pa.table(values | {PLACE: table[PLACE]}))

    pieces, files = [], dict[int, dict[str, Tally]]()
    for source, piece, found in thread_map(survey, parse()):
        if piece.rows:
            pieces.append((source, piece))
            files[source] = {name: files.get(source, {}).get(name, Tally()) + found[name] for name in names}
    totals = {name: sum((file[name] for file in files.values()), Tally()) for name in names}
    kind = {name: kinds.decide(name, [file[name] for file in files.values()], reading) for name in names}
    settled = {source: _settle(file, kind, readings[source], paths[source]) for source, file in files.items()}
    units = _units(
        {name: totals[name].unit for name in names if kind[name] in _NUMBERS and totals[name].shapes},
        readings,
    )
    every = [own for file in settled.values() for own in file.values()]
    marks = {own.decimal for own in every if own.separator} - {None}  # Other formats store their numbers.
    orders = {own.date_order for own in every} - {None}
    decimal, order = (found.pop() if len(found) == 1 else None for found in (marks, orders))
    return list(thread_map(typed, pieces)), names, Conventions(decimal or reading.decimal, order, units)


def _cells(column: pa.ChunkedArray) -> pa.Array:
    return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()  # The latter copies.


def _settle(
    file: Mapping[str, Tally], kind: Mapping[str, str], own: Reading, path: Path
) -> dict[str, Reading]:
    """How to read each column of one file."""
    numbers = [column for name, column in file.items() if kind[name] == "number"]
    proven = sum((file[name] for name in file if kind[name].endswith("date")), Tally()).shapes & {
        "dmy",
        "mdy",
    }
    usual = proven.pop() if len(proven) == 1 else None if proven else own.fitted.date_order
    settled = dict.fromkeys(file, own)
    try:
        for name, column in file.items():
            if kind[name] in _NUMBERS:
                settled[name] = replace(own, decimal=kinds.decimal_mark(name, column, numbers, own))
            elif kind[name] == "date":
                settled[name] = replace(own, date_order=kinds.date_order(name, column, own.date_order, usual))
    except InputError as error:
        raise InputError(f"{path}: ", *error.parts) from None
    return settled


def _units(found: dict[str, str], readings: Sequence[Reading]) -> dict[str, str]:
    """The units to record, once they are known to be those of the fit. Bare numbers suit most."""
    shown = all(own.separator for own in readings)  # A workbook keeps its units in formats, unseen.
    for name, unit in found.items():
        fitted = readings[0].fitted.units.get(name, unit)
        if unit != fitted and (unit or (shown and fitted == "%")):  # A bare 45 may mean 45%, or 4,500%.
            raise InputError(
                f"Column {name!r} is in {unit or 'bare numbers'}, but the model was fitted to it in "
                f"{fitted or 'bare numbers'}. Write it as it was for the fit."
            )
    return {name: unit for name, unit in found.items() if unit or shown}
