"""Random streams. Python and compiled code draw the same numbers from the same seed."""

from collections.abc import Mapping
from functools import lru_cache

import numpy as np

from rl_triad.compiled.primitives import primitive

Rng = np.random.Generator

# The children of a run's seed. ENV is the seed itself, as in Gymnasium's `reset(seed=...)`.
ENV, AGENT, DRAWS, OTHERS = -1, 0, 1, 2
EVALUATION = 3
"""The first of many: each evaluation of a run has its own."""
COPIES = EVALUATION + 2**31
"""The first of many: each copy of a problem that an agent steps side by side has its own."""


def stream(seed: int, child: int) -> Rng:
    key = () if child == ENV else (child,)
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=key))


@primitive
def reseed(rng: Rng, seed: int, child: int) -> None:
    """Turn `rng` into `stream(seed, child)`."""
    rng.bit_generator.state = _first_state(seed, child)


@lru_cache(8)  # Every setting of a sweep is built with the same one.
def _first_state(seed: int, child: int) -> Mapping[str, object]:
    return stream(seed, child).bit_generator.state


def below(rng: Rng, count: int) -> int:
    """A uniform draw from 0 to count − 1."""
    return int(rng.random() * count)


@primitive
def normal(rng: Rng) -> float:
    return rng.standard_normal()
