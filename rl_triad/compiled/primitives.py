"""Operations that kernels call and `native.py` implements with single instructions."""

import ctypes
from collections.abc import Callable

import numpy as np

from rl_triad.compiled.kernels import Array, Floats, Ints


def primitive[F: Callable[..., object]](function: F) -> F:
    """Mark a function whose body serves Python only."""
    function.is_primitive = True  # type: ignore[attr-defined]
    return function


def tight[F: Callable[..., object]](function: F) -> F:
    """Mark a loop over arrays, where none that it writes overlaps another of its arguments.

    Knowing that, the compiler can use SIMD with no test. It is compiled once, not at each call.
    """
    function.is_tight = True  # type: ignore[attr-defined]
    return function


@primitive
def unchecked[A: Array](array: A) -> A:
    """The same array, for a loop that is known to stay inside it. Checks would prevent SIMD."""
    return array


@primitive
def select[T](condition: bool, if_true: T, if_false: T) -> T:
    """A conditional without a branch, for conditions that the processor cannot predict."""
    return if_true if condition else if_false


@primitive
def vanishes(value: float) -> bool:
    """Whether the compiler can tell that it is 0. No test is left in the code."""
    return False


@primitive
def prefetch(array: Array, index: int) -> None:
    """Start bringing an entry into the cache. It may lie outside the array."""


@primitive
def larger_magnitude(peak: float, value: float) -> float:
    """max(peak, |value|), where a NaN once seen is kept."""
    return float(np.maximum(peak, abs(value)))


@primitive
def sum_of_squares(values: Floats) -> float:
    return float(np.dot(values, values))


@primitive
def dot(first: Floats, second: Floats) -> float:
    """Σ first × second. This and the next two are for single precision."""
    return np.dot(first, second)


@primitive
def total(values: Floats) -> float:
    return float(values.sum())


@primitive
def total_magnitude(values: Floats) -> float:
    return np.abs(values).sum()


@primitive
def copy_words(target: Ints | Floats, source: Ints | Floats) -> None:
    """target[:] = source, for arrays of one type that do not overlap."""
    target[:] = source


@primitive
def restore_fields(root: object, saved: Ints) -> None:
    """Overwrite the fields of a block's root, and all under it, with bytes saved earlier."""
    raise NotImplementedError("only compiled kernels have bytes")


@primitive
def like(array: Floats, value: float) -> float:
    """`value` in the precision of `array`, so that a loop over it stays in that precision."""
    return array.dtype.type(value)  # type: ignore[return-value]


PANEL = 16
"""The widths of matrices are multiples of this."""


@primitive
def multiply(
    out: Floats,
    left: Floats,
    right: Floats,
    rows: int,
    inner: int,
    columns: int,
    row_places: int | Ints,
    inner_places: int | Ints,
    base: bool | Floats,
) -> None:
    """out = left @ right + base, all flat and single precision.

    `base` is one row for all, or True for what `out` holds, or False for nothing.
    Entry (i, k) of `left` is at the sum of their places: each a table, or a step to multiply by.
    Every sum is taken in order, so a row's result does not depend on how many there are.
    """
    down, across = (
        places[:count] if isinstance(places, np.ndarray) else places * np.arange(count)
        for places, count in ((row_places, rows), (inner_places, inner))
    )
    product = left[down[:, None] + across] @ right[: inner * columns].reshape(inner, -1)
    result = out[: rows * columns].reshape(rows, columns)
    result[:] = product + (base if isinstance(base, np.ndarray) else result if base else 0)


SPAN = 64
"""How many numbers a mask can stand for."""


@primitive
def nonzero_mask(values: Floats) -> int:
    """A bit for each that is not 0. There are at most `SPAN`, in whole panels."""
    return sum(1 << k for k in np.flatnonzero(values).tolist())


@primitive
def lowest_bit(mask: int) -> int:
    return (mask & -mask).bit_length() - 1


@primitive
def add_rows(out: Floats, factors: Floats, matrix: Floats) -> None:
    """out += factors @ matrix, to the bit as `multiply` would, but passing over zeros.

    There are as many factors as `nonzero_mask` takes.
    """
    out += factors @ matrix[: len(factors) * len(out)].reshape(len(factors), -1)


@primitive
def transpose(out: Floats, matrix: Floats, rows: int, columns: int) -> None:
    out[: rows * columns] = matrix[: rows * columns].reshape(rows, columns).T.ravel()


@primitive
def anywhere(condition: bool) -> bool:
    """Whether `condition` holds, in at least one lane if it has lanes."""
    return bool(condition)


Callback = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_void_p, ctypes.c_void_p)


@primitive
def call_back(address: int, inputs: Floats, outputs: Floats) -> int:
    """Call the `Callback` at `address` with the addresses of two arrays."""
    return Callback(address)(inputs.ctypes.data, outputs.ctypes.data)


Resumption = ctypes.CFUNCTYPE(None)


@primitive
def resume(address: int) -> None:
    """Call the `Resumption` at `address`."""
    Resumption(address)()
