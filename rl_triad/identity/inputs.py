"""The user's files that some code reads as it runs, which no look at the code could tell."""

import contextlib
import hashlib
import os
import sys
import traceback
from collections.abc import Iterable, Iterator, Mapping
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import cache, lru_cache
from importlib.util import source_from_cache
from pathlib import Path
from types import CodeType

from rl_triad.identity.digest import source_digest
from rl_triad.identity.origins import is_installed_file

ABSENT = "absent"
_NOT_DATA = ("/proc/", "/sys/", "/dev/", "/etc/", "/usr/share/", "/usr/lib/")
_CACHES = (".nbi", ".nbc", ".partial", ".lock")


@dataclass
class _Watch:
    read: dict[str, str] = field(default_factory=dict)
    written: set[str] = field(default_factory=set)


_watch: ContextVar[_Watch | None] = ContextVar("watch", default=None)
_opened_under: dict[CodeType, set[str]] = {}


@contextlib.contextmanager
def watching(is_on: bool = True) -> Iterator[dict[str, str]]:
    """Gives, by path, a digest of each file that this thread reads and has not itself written."""
    if is_on:
        _install_hook()
    watch = _Watch()
    token = _watch.set(watch if is_on else None)
    try:
        yield watch.read
    finally:
        _watch.reset(token)


@contextlib.contextmanager
def unwatched() -> Iterator[None]:
    token = _watch.set(None)
    try:
        yield
    finally:
        _watch.reset(token)


def note_earlier_reads(codes: Iterable[CodeType]) -> None:
    """Count as read now what these functions have opened before, since they may have cached it."""
    if (watch := _watch.get()) is not None:
        with unwatched():
            for path in {path for code in codes for path in _opened_under.get(code, ())}:
                _note(watch, path, os.O_RDONLY)


def are_unchanged(inputs: Mapping[str, str]) -> bool:
    with unwatched():
        return all(_content(path) == digest for path, digest in inputs.items())


@cache
def _install_hook() -> None:
    sys.addaudithook(_audit)


def _audit(event: str, details: tuple[object, ...]) -> None:
    if event == "open" and (watch := _watch.get()) is not None:
        file, _, flags = details
        if isinstance(file, str | bytes | os.PathLike) and isinstance(flags, int):
            with unwatched():
                if path := _note(watch, os.fsdecode(file), flags):
                    for frame, _ in traceback.walk_stack(sys._getframe()):
                        _opened_under.setdefault(frame.f_code, set()).add(path)


def _note(watch: _Watch, path: str, flags: int) -> str | None:
    """Returns its whole path if it is a new input."""
    if path.endswith(".pyc") and "__pycache__" in path:
        path = source_from_cache(path)
    whole = os.path.abspath(path)
    if path.startswith("<") or whole.startswith(_NOT_DATA) or whole.endswith(_CACHES):
        return None
    if is_installed_file(whole) or os.path.isdir(whole):
        return None
    # A folder of work may be moved, or be mounted elsewhere on another machine.
    name = os.path.relpath(whole) if Path(whole).is_relative_to(Path.cwd()) else whole
    if flags & (os.O_WRONLY | os.O_CREAT):
        watch.written.add(name)
    elif name not in watch.written and name not in watch.read:
        watch.read[name] = _content(name)
        return whole
    return None


def _content(path: str) -> str:
    if not os.path.isfile(path):
        return ABSENT
    status = os.stat(path)
    # Only a large file is trusted to its time stamps, which may be too coarse to show an edit.
    read = _read if status.st_size < 10**6 else _read_once
    return read(os.path.abspath(path), status.st_size, status.st_mtime_ns, status.st_ctime_ns)


def _read(path: str, *_stamps: int) -> str:
    if path.endswith(".py"):
        with contextlib.suppress(OSError, SyntaxError, ValueError):
            return source_digest(Path(path))
    try:
        with open(path, "rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()[:24]
    except OSError:
        return ABSENT


_read_once = lru_cache(maxsize=1000)(_read)
