"""The files that a path, a folder or a glob stands for, and their formats."""

import glob
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import pyarrow as pa

from ..errors import InputError

Paths = str | os.PathLike[str] | Sequence[str | os.PathLike[str]]

_SIGNATURES = {
    b"PAR1": "parquet",
    b"PK\x03\x04": "workbook",
    b"\xd0\xcf\x11\xe0": "workbook",
    b"<stata_dta>": "stata",
    b"HEADER RECORD*******LIB": "xport",
    bytes(12) + b"\xc2\xea\x81\x60": "sas7bdat",
    b"$FL2": "SPSS",
    b"$FL3": "SPSS",
}
_UNSIGNED = {".dta": "stata", ".por": "SPSS", ".rds": "R", ".rda": "R", ".rdata": "R"}
_COMPRESSIONS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd"}
_DATA_FILE = re.compile(
    r"(?i).*\.((csv|tsv)(\.gz|\.bz2|\.zst)?|parquet|parq|pq|xls[xmb]?|ods|dta|xpt|sas7bdat)"
)
_NOT_DATA = (".", "_", "~$")  # Hidden files, Spark's markers and Excel's locks.


def find_files(source: Paths) -> list[Path]:
    """The data files, in an order in which part-2 comes before part-10."""
    files = list({file.resolve(): file for file in _named(source)}.values())
    seen: dict[Path, Path] = {}
    for file in files:
        stem = file.with_suffix("") if is_compressed(file) else file
        stem = stem.with_suffix("") if _DATA_FILE.fullmatch(stem.name) else stem
        if (other := seen.setdefault(stem, file)) != file:
            raise InputError(
                f"{other} and {file} look like copies of each other, whose rows would count twice. "
                'Choose one kind with a glob, such as "*.csv", or rename one if they differ.'
            )
    return files


def _named(source: Paths) -> list[Path]:
    if not isinstance(source, str | os.PathLike):
        if not isinstance(source, list | tuple) or not source:
            raise InputError(f"Expected a file, folder or glob, or a list of them, not {source!r:.60}.")
        return [file for item in source for file in _named(item)]
    path = Path(source).expanduser()
    if path.is_dir():
        found = [file for file in path.rglob("*") if _is_data(file, path)]
        if not found:
            raise InputError(
                f"The folder {path} has no CSV, TSV, Excel, Parquet, Stata or SAS files. "
                f'For other extensions, give a glob such as "{path / "*.txt"}".'
            )
    elif path.exists():  # Brackets in a real file's name are not a pattern.
        found = [path]
    else:
        found = [file for match in glob.glob(str(path), recursive=True) for file in _matched(Path(match))]
        if not found:
            raise InputError(f"There is no file {'matching ' * glob.has_magic(str(path))}{path}.")
    return sorted(set(found), key=lambda file: (re.sub(r"\d+", lambda n: n[0].zfill(20), str(file)), file))


def _matched(path: Path) -> list[Path]:
    if path.name.startswith(_NOT_DATA):
        return []
    return [file for file in path.rglob("*") if _is_data(file, path)] if path.is_dir() else [path]


def _is_data(file: Path, folder: Path) -> bool:
    if not file.is_file() or any(part.startswith(_NOT_DATA) for part in file.relative_to(folder).parts):
        return False
    return bool(_DATA_FILE.fullmatch(file.name)) or _signature(file) == "parquet"


def file_format(path: Path) -> str:
    """By the first bytes where they tell, since exports often have the wrong extension."""
    if not path.is_file():
        raise InputError(f"{path} is a pipe or a device, which cannot be read twice. Save it as a file.")
    form = _signature(path) or _UNSIGNED.get(path.suffix.lower(), "text")
    if form in ("SPSS", "R"):
        raise InputError(
            f"{path} is an {form} data file, which hazardry cannot read. Save it from {form} as CSV."
        )
    return form


def _signature(path: Path) -> str | None:
    with reading_errors(path), path.open("rb") as stream:
        start = stream.read(32)
    return next((form for signature, form in _SIGNATURES.items() if start.startswith(signature)), None)


def is_compressed(path: Path) -> bool:
    return path.suffix.lower() in _COMPRESSIONS


def open_bytes(path: Path) -> pa.NativeFile:
    return pa.input_stream(path, _COMPRESSIONS.get(path.suffix.lower()))


@contextmanager
def reading_errors(path: Path) -> Iterator[None]:
    """Report an absent, locked or damaged file as bad input."""
    try:
        yield
    except (OSError, pa.ArrowInvalid) as error:
        raise InputError(f"{path} cannot be read: {getattr(error, 'strerror', None) or error}") from None
