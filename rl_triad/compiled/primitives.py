"""Operations that kernels call and `native.py` implements with single instructions."""

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from rl_triad.compiled.kernels import Floats, Ints

T = TypeVar("T")
F = TypeVar("F", bound=Callable[..., Any])


def primitive(function: F) -> F:
    """Mark a function whose body serves Python only."""
    function.is_primitive = True  # type: ignore[attr-defined]
    return function


@primitive
def select(condition: bool, if_true: T, if_false: T) -> T:
    """A conditional without a branch, for conditions that the processor cannot predict."""
    return if_true if condition else if_false


@primitive
def larger_magnitude(peak: float, value: float) -> float:
    """max(peak, |value|), where a NaN once seen is kept."""
    return float(np.maximum(peak, abs(value)))


@primitive
def any_finite(value: float) -> bool:
    """Whether `value` is finite, in at least one lane if it has lanes."""
    return bool(np.isfinite(value))


@primitive
def sum_of_squares(values: Floats) -> float:
    return float(np.dot(values, values))


@primitive
def copy_words(target: Ints | Floats, source: Ints | Floats) -> None:
    """target[:] = source, for arrays of one type that do not overlap."""
    target[:] = source


@primitive
def restore_fields(root: Any, saved: Ints) -> None:
    """Overwrite the fields of a block's root, and all under it, with bytes saved earlier."""
    raise NotImplementedError("only compiled kernels have bytes")
