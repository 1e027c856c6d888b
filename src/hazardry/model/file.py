"""The model file: a zip of a JSON description and raw arrays. It holds data only, never code."""

import hashlib
import json
import math
import os
import secrets
import shutil
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from .. import limits
from ..errors import InputError
from .matrices import Record
from .records import expect, from_record, to_record
from .upgrade import from_version_1

FORMAT = "hazardry-model"
VERSION = 2
_DESCRIPTION, _ARRAYS, _CHECKSUM = "model.json", "arrays.bin", "sha256"
_ARRAY_KINDS = "biuf"


class Refusal(InputError):
    """Of a file that is not damaged."""


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Give a scratch path that takes the place of `path` only if the block finishes, and keeps its mode."""
    scratch = path.with_name(f".{path.name}.{secrets.token_hex(4)}.part")
    try:
        if replaces := path.exists():
            scratch.touch(0o600)  # private from its first byte
        yield scratch
        with scratch.open("r+b") as written:
            os.fsync(written.fileno())
        if replaces:
            shutil.copymode(path, scratch)
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def write(value: object, path: str | os.PathLike[str]) -> None:
    """Write a storable object atomically."""
    packer = _Packer()
    root = packer.pack(to_record(value))
    description = json.dumps(
        {"format": FORMAT, "version": VERSION, "root": root, "objects": packer.objects}
    ).encode()
    _check_size(path, len(description), len(packer.arrays))
    with (
        replacing(Path(path)) as scratch,
        zipfile.ZipFile(scratch, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
    ):
        checksum = _checksum(description, packer.arrays)
        for name, content in ((_DESCRIPTION, description), (_ARRAYS, packer.arrays), (_CHECKSUM, checksum)):
            with archive.open(name, "w") as entry:  # undated, so that equal models give equal files
                entry.write(content)


def read(
    path: str | os.PathLike[str], class_of: Callable[[str], type], pick: Callable[[Any], object]
) -> object:
    """Read back the part that `pick` takes from the record of what `write` wrote."""
    with open(path, "rb") as file:
        try:
            with zipfile.ZipFile(file) as archive:
                description, arrays = _checked_content(archive, path)
            root = _unpack(description, arrays)
            return from_record(pick(from_version_1(root) if description["version"] == 1 else root), class_of)
        except Refusal:
            raise
        except (
            *(zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError),
            *(LookupError, TypeError, ValueError, AttributeError, OverflowError),
        ) as error:
            raise InputError(
                f"{path} is damaged, or is not a hazardry model. Copy it again, or fit the model again."
            ) from error


def _checked_content(archive: zipfile.ZipFile, path: object) -> tuple[dict[str, Any], bytearray]:
    sizes = {entry.filename: entry.file_size for entry in archive.infolist()}
    _check_size(path, sizes[_DESCRIPTION], sum(sizes.values()) - sizes[_DESCRIPTION])
    text = _entry(archive, _DESCRIPTION)
    description = json.loads(text)
    _check_version(path, description)  # first, since a newer format may check its content otherwise
    arrays = bytearray(_entry(archive, _ARRAYS))
    if _entry(archive, _CHECKSUM) != _checksum(text, arrays):
        raise ValueError("wrong checksum")
    return description, arrays


def _checksum(description: bytes, arrays: bytearray) -> bytes:
    digest = hashlib.sha256(description)
    digest.update(arrays)
    return digest.hexdigest().encode()


def _entry(archive: zipfile.ZipFile, name: str) -> bytes:
    # Reading a stated length bounds the memory used, even if the entry unpacks to more than it declares.
    # zipfile keeps to that bound for these two methods alone.
    info = archive.getinfo(name)
    if info.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise ValueError("foreign compression")
    with archive.open(info) as entry:
        return entry.read(info.file_size + 1)


def _check_size(path: object, description: int, arrays: int) -> None:
    if description > limits.MODEL_DESCRIPTION_BYTES or description + arrays > limits.MODEL_FILE_BYTES:
        raise Refusal(
            f"The model in {path} is past the limit of {limits.MODEL_FILE_BYTES:,} bytes unpacked "
            f"({limits.MODEL_DESCRIPTION_BYTES:,} for its description). Fit it with fewer draws."
        )


def _check_version(path: object, description: dict[str, Any]) -> None:
    if description["format"] != FORMAT:
        raise ValueError("foreign format")
    if description["version"] > VERSION:
        raise Refusal(
            f"{path} has format version {description['version']}, and this hazardry reads up to "
            f"{VERSION}. Upgrade hazardry to open it."
        )


class _Packer:
    """Flattens records. One that several others refer to is stored once."""

    def __init__(self) -> None:
        self.objects: list[dict[str, Any]] = []
        self.arrays = bytearray()
        self._seen: dict[int, tuple[int, object]] = {}  # holds each object, so that its id is not reused

    def pack(self, value: Any) -> Any:
        if value is None or isinstance(value, bool | int | float | str):
            return value
        if isinstance(value, list):
            return [self.pack(item) for item in value]
        if type(value) is dict:
            return {"dict": {key: self.pack(item) for key, item in value.items()}}
        if id(value) not in self._seen:
            self.objects.append(self._describe(value))
            self._seen[id(value)] = len(self.objects) - 1, value
        return {"object": self._seen[id(value)][0]}

    def _describe(self, value: Any) -> dict[str, Any]:
        if isinstance(value, tuple):
            return {"tuple": [self.pack(item) for item in value]}
        if isinstance(value, np.ndarray):
            self.arrays += bytes(-len(self.arrays) % 8)
            offset, dtype = len(self.arrays), value.dtype.newbyteorder("<")
            self.arrays += value.astype(dtype, copy=False).tobytes()
            return {"array": dtype.str, "shape": value.shape, "offset": offset}
        fields = {"fields": {name: self.pack(item) for name, item in value.items()}}
        return {"class": value.kind} | fields if value.kind else fields


def _unpack(description: dict[str, Any], arrays: bytearray) -> object:
    built: list[object] = []
    used = set()

    def resolve(value: Any) -> Any:
        if isinstance(value, list):
            return [resolve(item) for item in value]
        if not isinstance(value, dict):
            return value
        if "dict" in value:
            return {key: resolve(item) for key, item in value["dict"].items()}
        used.add(value["object"])
        return built[value["object"]]

    for entry in description["objects"]:
        if "tuple" in entry:
            built.append(tuple(resolve(entry["tuple"])))
        elif "array" in entry:
            if np.dtype(entry["array"]).kind not in _ARRAY_KINDS:
                raise ValueError("not a numeric array")
            flat = np.frombuffer(arrays, entry["array"], math.prod(entry["shape"]), entry["offset"])
            built.append(flat.reshape(entry["shape"]))
        else:
            built.append(Record(entry.get("class"), resolve({"dict": entry["fields"]})))
    root = resolve(description["root"])
    expect(len(used) == len(built))
    return root
