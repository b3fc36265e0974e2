"""A digest of some values and of the code that they reach.

Our code and the user's count by their bytecode as it is loaded, so comments and unused functions
do not. An installed distribution is never entered: it is only named, for its version to stand in.
"""

import contextlib
import hashlib
import importlib
import importlib.util
import os
import sys
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Literal

import numpy as np
from gymnasium import Space
from gymnasium.utils import EzPickle

from rl_triad.identity import bytecode
from rl_triad.identity.origins import (
    Definition,
    is_installed,
    is_installed_file,
    is_ours,
    package_of,
)
from rl_triad.identity.randomness import is_generator

Imports = Literal["none", "theirs", "all"]
_OUR_NEEDS = {"numpy", "pydantic", "pydantic_core", "scipy"}
_BACK_END = "rl_triad.compiled.backend"
"""It counts by its files, since numba's registries differ from one process to the next."""
_PLAIN = frozenset({type(None), bool, int, float, complex, str, bytes})


@dataclass
class Reach:
    facts: list[str] = field(default_factory=list)
    definitions: list[Definition] = field(default_factory=list)
    """The functions and classes that were entered."""
    modules: list[ModuleType] = field(default_factory=list)
    """The user's modules that were met as values, or are imported inside functions."""
    packages: set[str] = field(default_factory=set)
    """The installed ones that are used."""
    generators: list[object] = field(default_factory=list)
    """Sources of random numbers. Their state is no fact, as each run seeds them."""

    @property
    def their_packages(self) -> frozenset[str]:
        """Those whose versions count: not the ones that only our own code uses."""
        is_all_ours = self.definitions and all(map(is_ours, self.definitions))
        return frozenset(self.packages - _OUR_NEEDS if is_all_ours else self.packages)

    @property
    def digest(self) -> str:
        return _hash("\n".join(self.facts).encode(errors="backslashreplace"))


def fingerprint(*values: object) -> str:
    return reach(*values).digest


def reach(
    *values: object,
    entering: Collection[str] = (),
    passing: Callable[[Definition], bool] | None = None,
    imports: Imports = "theirs",
) -> Reach:
    """Follow objects to their state, and functions to the constants and definitions they name.

    Installed packages are followed only if named in `entering`, and no definition is that `passing`
    picks. `imports` says in whose functions to follow the imports that are made as they run.
    """
    return _Walk(entering, passing, imports).through(values)


def source_digest(path: Path) -> str:
    """Of a Python file, without its comments and docstrings."""
    return fingerprint(compile(path.read_bytes(), "", "exec", dont_inherit=True, optimize=2))


def _hash(content: bytes | memoryview) -> str:
    return hashlib.sha256(content).hexdigest()[:24]


class _Walk:
    def __init__(
        self,
        entering: Collection[str],
        passing: Callable[[Definition], bool] | None,
        imports: Imports,
    ) -> None:
        self.entering, self.passing, self.imports = entering, passing, imports
        self.found = Reach()
        self.seen: dict[int, tuple[int, object]] = {}

    def through(self, values: Iterable[object]) -> Reach:
        pending = list(values)[::-1]  # A stack of our own, since data may nest without limit.
        while pending:
            pending += list(self.visit(pending.pop()))[::-1]
        return self.found

    def note(self, *facts: object) -> None:
        self.found.facts.append(repr(facts))

    def visit(self, value: object) -> Iterable[object]:
        """Note what `value` is, and return its parts."""
        kind = type(value)
        if kind in _PLAIN or issubclass(kind, np.generic):
            self.note(value)
            return ()
        if not isinstance(value, tuple):
            if id(value) in self.seen:
                self.note("again", self.seen[id(value)][0])
                return ()
            self.seen[id(value)] = len(self.seen), value
        match value:
            case tuple() | list() if kind in (tuple, list) and _PLAIN.issuperset(map(type, value)):
                self.note(*value)
            case tuple() | list() if kind in (tuple, list):
                self.note("sequence", len(value))
                return value
            case set() | frozenset():
                self.note("set", len(value))
                return sorted(value, key=_set_order)
            case dict() if kind is dict:
                self.note("dict", len(value))
                return [part for pair in value.items() for part in pair]
            case np.ndarray() if kind is np.ndarray and not value.dtype.hasobject:
                self.note(value.dtype.str, value.shape, _hash(value.tobytes()))
            case CodeType():
                self.note(value.co_code, value.co_names, value.co_exceptiontable)
                return value.co_varnames[
                    : value.co_argcount + value.co_kwonlyargcount
                ], *value.co_consts
            case MethodType():
                return value.__func__, value.__self__
            case property():
                return value.fget, value.fset
            case ModuleType():
                return self.module(value)
            case FunctionType() | type():
                return self.definition(value)
            case _ if is_generator(value):
                self.found.generators.append(value)
            case Space() if value.np_random:  # Which is made on first use.
                return kind, _state(value)
            case _ if value is not os.environ:  # Each job of an array has its own.
                return kind, _state(value)
        return ()

    def enters(self, item: Definition | ModuleType) -> bool:
        if is_ours(item) or package_of(item) in self.entering or not is_installed(item):
            return True
        self.found.packages.add(package_of(item))
        return False

    def module(self, module: ModuleType) -> Iterable[object]:
        if is_ours(module) or not self.enters(module):
            self.note(module.__name__)
            return ()
        self.found.modules.append(module)
        return [pair for pair in sorted(vars(module).items()) if not pair[0].startswith("__")]

    def definition(self, item: Definition) -> Iterable[object]:
        self.note(item.__qualname__)
        if self.passing and self.passing(item):
            return ()
        if not self.enters(item):
            self.note(package_of(item))
            # A library's closure holds what the user gave it: settings, or a function to wrap.
            is_made = isinstance(item, FunctionType) and "<locals>" in item.__code__.co_qualname
            return _cells(item) if is_made else ()
        self.found.definitions.append(item)
        if is_ours(item) and "<locals>" not in item.__qualname__:
            digest, named = _summary(item)
            self.note(digest)
            return [*named, *self.imported(item)]
        return [*_contents(item), *self.imported(item)]

    def imported(self, item: Definition) -> Iterator[object]:
        wanted = ("all",) if is_ours(item) else ("all", "theirs")
        if isinstance(item, type) or self.imports not in wanted:
            return
        for name, level, members in _imports(item.__code__):
            # An import that fails here fails in the run too, or is never made.
            with contextlib.suppress(Exception):
                name = importlib.util.resolve_name(
                    "." * level + name, item.__globals__.get("__package__")
                )
                if name.startswith(_BACK_END):
                    continue
                package = name.partition(".")[0]
                if package != "rl_triad" and _would_be_installed(package):
                    self.found.packages.add(package)
                    continue
                module = importlib.__import__(name, fromlist=members)
                self.found.modules += [] if is_ours(module) else [sys.modules[name]]
                yield [getattr(module, member) for member in members] if members else module


_imports = cache(bytecode.imports)


def _would_be_installed(package: str) -> bool:
    if package in sys.modules:
        return is_installed(sys.modules[package])
    spec = importlib.util.find_spec(package)
    if spec is None:
        return True
    places = spec.submodule_search_locations or [str(spec.origin)] * spec.has_location
    return all(is_installed_file(str(place)) for place in places)


@cache
def _summary(item: Definition) -> tuple[str, list[Definition]]:
    """Our code does not change within a process, so each piece is read once."""
    named: list[Definition] = []

    def set_aside(definition: Definition) -> bool:
        named.extend([definition] * is_ours(definition))
        return True

    return reach(*_contents(item), passing=set_aside).digest, named


def _contents(item: Definition) -> Iterator[object]:
    if isinstance(item, type):
        yield item.__bases__ if is_ours(item) else (*item.__bases__, type(item))
        yield from sorted(_members(item), key=lambda member: member[0])
        return
    code = item.__code__
    constants = tuple(None if value is item.__doc__ else value for value in code.co_consts)
    yield code.replace(co_consts=constants), item.__defaults__, item.__kwdefaults__
    yield _cells(item), vars(item)
    yield from _our_globals(item) if is_ours(item) else _globals(item)


def _cells(function: Definition) -> list[object]:
    contents = []
    for cell in getattr(function, "__closure__", None) or ():
        with contextlib.suppress(ValueError):  # It is still empty.
            contents.append(cell.cell_contents)
    return contents


def _globals(function: FunctionType) -> Iterator[object]:
    """The globals that it loads. Of a module it uses only by attribute, just those attributes."""
    for name, *attributes in bytecode.global_paths(function.__code__):
        if name in function.__globals__ and not name.startswith("__"):
            value = function.__globals__[name]
            for attribute in attributes:
                if not isinstance(value, ModuleType) or (
                    is_installed(value) and not is_ours(value)
                ):
                    break
                value = getattr(value, attribute, None)
            yield name, value
        elif name in ("globals", "eval", "exec"):  # It may look up any constant or definition.
            for other, value in sorted(function.__globals__.items()):
                is_plain = type(value) in _PLAIN or isinstance(value, Definition)
                yield from [(other, value)] * (is_plain and not other.startswith("_"))


def _our_globals(function: FunctionType) -> Iterator[object]:
    """As `_globals`, by names alone, which is quicker. Our constants are in capitals."""
    names = sorted({name for code in bytecode.nested(function.__code__) for name in code.co_names})
    namespaces = [function.__globals__]
    for namespace in namespaces:
        for name in filter(namespace.__contains__, names):
            value = namespace[name]
            if isinstance(value, ModuleType):
                namespaces += [vars(value)] * (is_ours(value) and namespace is function.__globals__)
            elif callable(value) or name.isupper():
                yield name, value


def _members(cls: type) -> Iterator[tuple[str, object]]:
    fields = getattr(cls, "__dataclass_fields__", {})
    for name, member in vars(cls).items():
        if not name.startswith(("__", "_abc_")):
            yield name, member
        elif isinstance(member, FunctionType | staticmethod):
            is_generated = fields and name in ("__init__", "__eq__", "__hash__")
            is_generated = is_generated and member.__code__.co_filename == "<string>"  # type: ignore[union-attr]
            if not is_generated and name not in ("__repr__", "__annotate_func__"):
                yield name, member
    yield "", [(name, entry.default_factory) for name, entry in fields.items()]


def _state(value: object) -> object:
    """What an object holds, as it would tell `pickle`. A lock or an open file holds nothing."""
    with contextlib.suppress(Exception):
        if isinstance(value, np.ndarray) or hasattr(type(value), "__dlpack__"):
            return value.tolist()  # type: ignore[attr-defined]  # A tensor pickles its address.
        if isinstance(value, EzPickle):  # It pickles only what it was made from.
            return vars(value)
        if callable(value) and is_installed(type(value)) and hasattr(value, "__wrapped__"):
            attributes = getattr(value, "__dict__", {}).values()
            return value.__wrapped__, [part for part in attributes if type(part) is FunctionType]
        if type(value).__name__ == "ScriptFunction":  # PyTorch's.
            return value.code  # type: ignore[attr-defined]
        reduced = value.__reduce_ex__(2)
        if isinstance(reduced, str):
            return reduced
        return [list(part) if isinstance(part, Iterator) else part for part in reduced]
    return None


def _set_order(item: object) -> str:
    if type(item) in _PLAIN or isinstance(item, tuple | frozenset):
        return fingerprint(item)
    return str(getattr(item, "__qualname__", None) or getattr(item, "name", type(item).__name__))
