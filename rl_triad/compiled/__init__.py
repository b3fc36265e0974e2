"""Kernels: ordinary Python classes whose methods also compile.

Importing this package does not load numba. The first `Block.bind` does.
"""

from rl_triad.compiled.block import Block
from rl_triad.compiled.fingerprint import fingerprint
from rl_triad.compiled.kernels import (
    LANES,
    Fixed,
    Flag,
    Flags,
    Floats,
    Ints,
    Real,
    Reals,
    blank,
    constant,
    interpreted,
    is_kernel,
    kernel,
    record,
)
from rl_triad.compiled.primitives import (
    PANEL,
    any_finite,
    copy_words,
    flushed,
    larger_magnitude,
    like,
    multiply,
    restore_fields,
    select,
    sum_of_squares,
    transpose,
)
from rl_triad.compiled.streams import AGENT, DRAWS, ENV, Rng, below, normal, reseed, stream

__all__ = [
    "AGENT",
    "DRAWS",
    "ENV",
    "LANES",
    "PANEL",
    "Block",
    "Fixed",
    "Flag",
    "Flags",
    "Floats",
    "Ints",
    "Real",
    "Reals",
    "Rng",
    "any_finite",
    "below",
    "blank",
    "constant",
    "copy_words",
    "fingerprint",
    "flushed",
    "interpreted",
    "is_kernel",
    "kernel",
    "larger_magnitude",
    "like",
    "multiply",
    "normal",
    "record",
    "reseed",
    "restore_fields",
    "select",
    "stream",
    "sum_of_squares",
    "transpose",
]
