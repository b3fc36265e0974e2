"""Reading text files, and writing files that are never left half done."""

import contextlib
import json
import os
import uuid
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

PathLike = str | os.PathLike[str]

MAX_UNPACKED = 8 * 10**9


def read_text(path: PathLike, max_bytes: int) -> str:
    if Path(path).stat().st_size > max_bytes:
        raise ValueError(f"{path} is larger than the limit of {max_bytes // 10**6} MB")
    try:
        return Path(path).read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise ValueError(f"{path} is not UTF-8 text; save it as UTF-8") from None


@contextlib.contextmanager
def replacing(path: PathLike) -> Iterator[BinaryIO]:
    """Write to a file that takes the place of `path` only once it is whole."""
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        with partial.open("wb") as file:
            yield file
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def read_arrays(path: PathLike, kind: str, newest: int) -> tuple[Any, dict[str, Any]]:
    """The JSON header, which is stored under the name `kind`, and the arrays of an npz file."""
    damaged = (EOFError, KeyError, NotImplementedError, TypeError, ValueError)
    with open(path, "rb") as file:
        try:
            with np.load(file) as archive:
                if sum(entry.file_size for entry in archive.zip.infolist()) > MAX_UNPACKED:
                    raise ValueError(f"it unpacks to more than {MAX_UNPACKED // 10**9} GB")
                arrays = dict(archive)
            header = json.loads(str(arrays.pop(kind)))
            is_newer = header["format"] > newest
        except (*damaged, MemoryError, RuntimeError, zipfile.BadZipFile, zlib.error) as error:
            raise ValueError(f"{path} is damaged, or is not a saved {kind} ({error})") from None
    if is_newer:
        raise ValueError(f"{path} was saved by a later rl_triad; upgrade to open it")
    return header, arrays
