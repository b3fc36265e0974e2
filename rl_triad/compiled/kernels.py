"""The decorators and field annotations that kernels are written with."""

import copy
import dataclasses
from functools import cache
from typing import Annotated, Any, TypeVar, dataclass_transform, get_type_hints

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

T = TypeVar("T")

LANES = 8
"""How many settings advance together in one SIMD value."""

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Flags = NDArray[np.bool_]

Fixed = Annotated[int, "fixed"]
"""A size that is baked into the compiled code, so that loops over it unroll."""
Flag = Annotated[bool, "fixed"]
"""A switch that is baked into the compiled code, so that the other branch costs nothing."""
Real = Annotated[float, "real"]
"""A float that may differ between settings which run side by side in SIMD lanes."""
Reals = Annotated[Floats, "real"]


@dataclass_transform(eq_default=False)
def kernel(cls: type[T]) -> type[T]:
    """Make a dataclass whose methods run both in Python and compiled.

    A field holds a number, a tuple of numbers, an array, a NumPy `Generator`, another kernel or a
    list of like kernels. Read-only arrays are shared between runs; all else is the state of one.
    """
    cls._role = "kernel"  # type: ignore[attr-defined]
    return dataclasses.dataclass(eq=False, repr=False)(cls)


@dataclass_transform(eq_default=False)
def record(cls: type[T]) -> type[T]:
    """Make an immutable value that kernels create and pass around at no cost."""
    cls._role = "record"  # type: ignore[attr-defined]
    return dataclasses.dataclass(eq=False, repr=False)(cls)


def is_kernel(value: object) -> bool:
    return getattr(type(value), "_role", None) == "kernel"


def is_record_class(value: object) -> bool:
    return isinstance(value, type) and getattr(value, "_role", None) == "record"


def is_ours(definition: Any) -> bool:
    """Whether a class or function ships with this package."""
    return (definition.__module__ or "").partition(".")[0] == "rl_triad"


@cache
def field_kinds(cls: type) -> dict[str, str]:
    """For each field: "fixed", "real", "float", or "" when its value alone decides its type."""
    hints = get_type_hints(cls, include_extras=True)
    kinds = {}
    for field in dataclasses.fields(cls):
        hint = hints[field.name]
        kinds[field.name] = "float" if hint is float else getattr(hint, "__metadata__", [""])[0]
    return kinds


def constant(values: ArrayLike, dtype: DTypeLike = np.float64) -> NDArray[Any]:
    """A flat, read-only view of `values`, which every run shares."""
    array = np.ascontiguousarray(values, dtype).reshape(-1)
    array.flags.writeable = False
    return array


class Blank(np.ndarray[Any, Any]):
    """Zeros that take no memory until a `Block` gives them some, and then are not copied."""


def blank(size: int, dtype: DTypeLike = np.float64) -> NDArray[Any]:
    """A large work array, for compiled code only. It is not cleared between runs."""
    return Blank(int(size), dtype, np.zeros(1, dtype), strides=(0,))


def interpreted(part: T) -> T:
    """A twin of a kernel that runs faster in Python, where memoryviews beat NumPy's scalars."""
    twin = copy.copy(part)
    if is_ours(type(part)):
        for name, value in vars(part).items():
            if isinstance(value, np.ndarray):
                setattr(twin, name, value.data)
            elif is_kernel(value):
                setattr(twin, name, interpreted(value))
    return twin
