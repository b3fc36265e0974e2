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
    flushed,
    like,
    multiply,
    transpose,
    copy_words,
    larger_magnitude,
    restore_fields,
    select,
    sum_of_squares,
)
from rl_triad.compiled.streams import AGENT, DRAWS, ENV, Rng, below, normal, reseed, stream

__all__ = [
    "AGENT",
    "DRAWS",
    "ENV",
    "LANES",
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
    "PANEL",
    "flushed",
    "like",
    "multiply",
    "transpose",
    "below",
    "blank",
    "constant",
    "copy_words",
    "fingerprint",
    "interpreted",
    "is_kernel",
    "kernel",
    "larger_magnitude",
    "normal",
    "record",
    "reseed",
    "restore_fields",
    "select",
    "stream",
    "sum_of_squares",
]
