"""One way in for the command line: small files are loaded, and large ones, folders and globs are scanned."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from copy import copy
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from ..data.chunks import Chunk, Partitions
from ..data.columns import restating
from .dataset import Dataset, open_dataset
from .options import Reading
from .paths import Paths, file_format, find_files, is_compressed
from .roles import Roles
from .scan import Scan, partitions_of

_Result = TypeVar("_Result")
_LOADED_CELLS = 20_000_000  # Of Parquet: 160 MB as numbers, and a few times that while fitting.
_LOADED_BYTES = 200_000_000  # Of text, at about ten bytes a cell.
_COMPRESSION = 5  # About how much smaller compressed text is.


@contextmanager
def open_cohort(
    source: Paths, roles: Roles, reading: Reading, scheduler: str | None = None, stream: bool | None = None
) -> Iterator[Partitions]:
    """Data to pass to `fit` or `prepare`. Errors name the file and row, and temporary files end with it.

    `stream=False` loads the data whatever their size, for estimators that cannot stream.
    """
    roles = replace(roles, date_order=roles.date_order or reading.date_order)
    reading = roles.reading(reading)
    paths = find_files(source)
    if stream is None:
        stream = scheduler is not None or len(paths) > 1 or _is_large(paths[0], roles, reading)
    if stream:
        with Scan(paths, roles, reading, scheduler) as scan:
            yield scan
    else:
        yield Loaded(open_dataset(paths, roles.columns, reading), roles)


def _is_large(path: Path, roles: Roles, reading: Reading) -> bool:
    if file_format(path) == "parquet":
        rows = sum(piece.rows for piece in open_dataset([path], roles.columns, reading).pieces)
        return rows * len(roles.columns) > _LOADED_CELLS
    return path.stat().st_size * (_COMPRESSION if is_compressed(path) else 1) > _LOADED_BYTES


class Loaded(Partitions):
    """Files held in memory. `frame` has the columns that play a part."""

    in_memory = True

    def __init__(self, dataset: Dataset, roles: Roles) -> None:
        whole, self._origins = dataset.whole(), dataset.origins
        self.roles = roles.settled(roles.codes(whole.frame), dataset.conventions.date_order)
        self.conventions = replace(dataset.conventions, date_order=self.roles.date_order)
        self._batch = roles.usable(whole)
        self.frame = self._batch.frame
        with self.naming_rows():
            self._inner = partitions_of(self._batch, self.roles)

    @contextmanager
    def naming_rows(self) -> Iterator[None]:
        """Errors about positions in `frame` name the file and row instead."""
        with self._origins.named(), restating(self._batch.places):
            yield

    def map(self, function: Callable[[Chunk], _Result]) -> Iterator[_Result]:
        with self.naming_rows():
            yield from self._inner.map(function)

    def numbered(self, name: str) -> Partitions:
        other = copy(self)
        other._inner = self._inner.numbered(name)
        return other
