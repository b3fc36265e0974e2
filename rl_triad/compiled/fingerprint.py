"""A digest of everything that a piece of code can reach, for naming compiled code and results."""

import hashlib
import os
import sys
from collections.abc import Iterator
from functools import cache
from types import CodeType, FunctionType, ModuleType
from typing import Any, NamedTuple

import numpy as np

from rl_triad.compiled.kernels import is_ours

# Code in these is known by its name; their versions are recorded beside the digest.
LIBRARIES = sys.stdlib_module_names | {
    "gymnasium",
    "llvmlite",
    "numba",
    "numpy",
    "pydantic",
    "pydantic_core",
    "scipy",
}


class Reach(NamedTuple):
    digest: str
    definitions: frozenset[Any]
    """The functions and classes that were reached."""

    @property
    def has_sources(self) -> bool:
        return all(
            os.path.isfile(item.__code__.co_filename)
            for item in self.definitions
            if isinstance(item, FunctionType) and not is_ours(item)
        )


def fingerprint(*values: Any) -> str:
    return reach(*values).digest


def reach(*values: Any) -> Reach:
    """Follow functions to the constants, functions and classes they name, and objects to theirs.

    Bytecode is hashed rather than files, so the digest is of the code that is loaded and runs.
    """
    walker = _Walker(remember_ours=True)
    walker.visit(values)
    return walker.result()


@cache
def _reach_of_ours(definition: Any) -> Reach:
    walker = _Walker(remember_ours=False)
    walker.visit(definition)
    return walker.result()


class _Walker:
    def __init__(self, remember_ours: bool) -> None:
        self.remember_ours = remember_ours
        self.hash = hashlib.sha256()
        self.definitions: set[Any] = set()
        self.seen: dict[int, tuple[int, Any]] = {}

    def result(self) -> Reach:
        return Reach(self.hash.hexdigest()[:24], frozenset(self.definitions))

    def note(self, *facts: Any) -> None:
        self.hash.update(repr(facts).encode())

    def visit(self, value: Any) -> None:
        if value is None or isinstance(value, str | bytes | int | float | complex | np.generic):
            self.note(value)
        elif isinstance(value, tuple | list):
            self.note("sequence", len(value))
            for item in value:
                self.visit(item)
        elif isinstance(value, set | frozenset):
            self.note(sorted(fingerprint(item) for item in value))
        elif isinstance(value, np.ndarray):
            self.note(value.dtype.str, value.shape)
            if value.dtype.hasobject:
                self.visit(value.tolist())
            else:
                self.hash.update(np.ascontiguousarray(value).data)
        elif isinstance(value, CodeType):
            self.note(value.co_code, value.co_names, value.co_varnames, value.co_exceptiontable)
            self.visit(value.co_consts)
        elif isinstance(value, ModuleType):
            self.note(value.__name__)
        elif id(value) in self.seen:
            self.note("again", self.seen[id(value)][0])
        else:
            self.seen[id(value)] = len(self.seen), value
            if isinstance(value, FunctionType | type):
                self.visit_definition(value)
            else:
                self.visit_object(value)

    def visit_definition(self, definition: Any) -> None:
        if _is_library(definition.__module__):
            self.note(definition.__module__, definition.__qualname__)
        elif self.remember_ours and is_ours(definition):
            known = _reach_of_ours(definition)
            self.note(known.digest)
            self.definitions |= known.definitions
        else:
            self.definitions.add(definition)
            self.note(definition.__qualname__)
            if isinstance(definition, type):
                self.visit(definition.__bases__)
                self.visit(sorted(_members(definition), key=lambda member: member[0]))
            else:
                self.visit_function(definition)

    def visit_function(self, function: FunctionType) -> None:
        self.visit((function.__code__, function.__defaults__, function.__kwdefaults__))
        self.visit([cell.cell_contents for cell in function.__closure__ or ()])
        names = sorted(set(_names(function.__code__)))
        namespaces = [function.__globals__]
        for namespace in namespaces:
            for name in filter(namespace.__contains__, names):
                value = namespace[name]
                self.visit((name, value))
                is_new = isinstance(value, ModuleType) and not any(
                    vars(value) is known for known in namespaces
                )
                if is_new and not _is_library(value.__name__):
                    namespaces.append(vars(value))

    def visit_object(self, value: Any) -> None:
        self.visit(type(value))
        if isinstance(value, dict):
            self.visit(list(value.items()))
        elif isinstance(value, property):
            self.visit(value.fget)
        elif hasattr(type(value), "py_func") or hasattr(value, "__wrapped__"):
            self.visit(getattr(value, "__wrapped__", None))
        elif not isinstance(value, np.random.Generator):
            self.visit(_pickled_state(value))


def _pickled_state(value: Any) -> Any:
    try:
        reduced = value.__reduce_ex__(2)
    except TypeError:  # A lock or an open file, say: it has no content that decides results.
        return None
    if isinstance(reduced, str):
        return reduced
    return [list(part) if isinstance(part, Iterator) else part for part in reduced[1:]]


def _members(cls: type) -> Iterator[tuple[str, Any]]:
    is_dataclass = hasattr(cls, "__dataclass_fields__")
    for name, member in vars(cls).items():
        if not name.startswith(("__", "_abc_")):
            yield name, member
        elif isinstance(member, FunctionType):
            generated = is_dataclass and member.__code__.co_filename == "<string>"
            if not generated and name not in ("__repr__", "__annotate_func__"):
                yield name, member
    if is_dataclass:
        yield "", list(cls.__dataclass_fields__)  # type: ignore[attr-defined]


def _names(code: CodeType) -> Iterator[str]:
    yield from (name for name in code.co_names if not name.startswith("__"))
    for value in code.co_consts:
        if isinstance(value, CodeType):
            yield from _names(value)


def _is_library(module: str | None) -> bool:
    return (module or "").partition(".")[0] in LIBRARIES
