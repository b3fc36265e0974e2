"""What a function's bytecode says: the names that it loads, imports and assigns."""

import dis
from collections.abc import Iterator
from types import CodeType
from typing import NamedTuple


class Import(NamedTuple):
    name: str
    level: int
    members: tuple[str, ...]


def nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from nested(constant)


def _instructions(code: CodeType) -> list[dis.Instruction]:
    steps = (step for part in nested(code) for step in dis.get_instructions(part))
    return [step for step in steps if step.opname != "EXTENDED_ARG"]


def global_paths(code: CodeType) -> list[tuple[str, ...]]:
    """Each global that is loaded, with the attributes taken from it, as ("math", "pi")."""
    paths: list[tuple[str, ...]] = []
    is_open = False
    for step in _instructions(code):
        if is_open and step.opname in ("LOAD_ATTR", "LOAD_METHOD"):
            paths[-1] += (step.argval,)
        elif is_open := step.opname in ("LOAD_GLOBAL", "LOAD_NAME"):
            paths.append((step.argval,))
    return sorted(set(paths))


def imports(code: CodeType) -> list[Import]:
    steps = _instructions(code)
    return [
        Import(step.argval, steps[k - 2].argval, steps[k - 1].argval or ())
        for k, step in enumerate(steps)
        if step.opname == "IMPORT_NAME"
    ]


def assigned_attributes(code: CodeType) -> set[str]:
    return {step.argval for step in _instructions(code) if step.opname == "STORE_ATTR"}
