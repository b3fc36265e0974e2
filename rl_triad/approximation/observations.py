"""Observation spaces, reduced to the two kinds that features take: a state number or a vector."""

import math
import operator
from typing import Any

import numpy as np
from gymnasium import spaces

from rl_triad.compiled import Flags, Floats, record

MAX_REMEMBERED = 100_000
"""Looking a tuple's number up is quicker than working it out."""


@record
class Sight:
    """What an agent has before it at one moment."""

    observation: Any
    """A state number, or a vector."""
    code: int
    """What the features made of the observation."""
    allowed: Flags
    masked: bool
    """False when every action is allowed, and `allowed` means nothing."""

    def allows(self, action: int) -> bool:
        return not self.masked or self.allowed[action]


class States:
    """A discrete space, or a tuple of them, numbered with the last part varying fastest."""

    def __init__(self, space: spaces.Space[Any], starts: list[int], sizes: list[int]) -> None:
        self.space = space
        self.parts = list(zip(starts, sizes, strict=True))
        self.count = math.prod(sizes)
        self.is_single = isinstance(space, spaces.Discrete)
        self.is_flat = isinstance(space, spaces.Tuple) and all(
            isinstance(part, spaces.Discrete) for part in space
        )
        self._tuples: dict[Any, int] = {}

    def number(self, observation: Any) -> int:
        try:
            if self.is_single:
                number = operator.index(observation) - self.parts[0][0]
                if 0 <= number < self.count:
                    return number
            elif self.is_flat and type(observation) is tuple and observation in self._tuples:
                return self._tuples[observation]
            else:
                number = 0
                values = observation if self.is_flat else _leaves(observation)
                for value, (start, size) in zip(values, self.parts, strict=True):
                    if not start <= value < start + size:
                        break
                    number = number * size + operator.index(value) - start
                else:
                    if self.is_flat and len(self._tuples) < MAX_REMEMBERED:
                        self._tuples[tuple(observation)] = number
                    return number
        except (TypeError, ValueError):
            pass
        raise ValueError(f"the observation {observation!r:.80} is not in {self.space}")


class Vectors:
    """A Box, flattened."""

    def __init__(self, space: spaces.Box, usual_range: Any = None) -> None:
        self.space = space
        self.usual_range = usual_range or (space.low, space.high)
        self.dimensions = space.low.size

    def bounds(self, low: Any, high: Any, example: str) -> tuple[Floats, Floats]:
        """The range to cover: the one given, or else the problem's."""
        limits = []
        for name, given, own in zip(("low", "high"), (low, high), self.usual_range, strict=True):
            if np.ndim(given) and np.size(given) != self.dimensions:
                raise ValueError(f"{name} needs {self.dimensions} numbers, not {np.size(given)}")
            limit = np.ravel(own if given is None else given).astype(float)
            limits.append(np.broadcast_to(limit, self.dimensions))
        low, high = limits
        # Some environments write "unbounded" as the largest single-precision number.
        unbounded = np.flatnonzero(np.maximum(np.abs(low), np.abs(high)) > 1e37).tolist()
        if unbounded:
            raise ValueError(
                f"the observation has no bounds in {_dimensions(unbounded)}; give the range to "
                f"cover in all {self.dimensions}, as in features={example}(low=(...), high=(...))"
            )
        if (high < low).any():
            raise ValueError(f"low is above high in dimension {(high < low).argmax()}")
        return low, np.where(high == low, low + 1, high)


Observations = States | Vectors


def observations(space: spaces.Space[Any], usual_range: Any = None) -> Observations:
    if isinstance(space, spaces.Box):
        return Vectors(space, usual_range)
    return States(space, *_discrete_parts(space))


def _discrete_parts(space: spaces.Space[Any]) -> tuple[list[int], list[int]]:
    if isinstance(space, spaces.Discrete):
        return [int(space.start)], [int(space.n)]
    if isinstance(space, spaces.MultiDiscrete):
        return space.start.ravel().tolist(), space.nvec.ravel().tolist()
    if isinstance(space, spaces.MultiBinary):
        return [0] * math.prod(space.shape), [2] * math.prod(space.shape)
    if isinstance(space, spaces.Tuple):
        starts, sizes = zip(*map(_discrete_parts, space), strict=True)
        return [n for part in starts for n in part], [n for part in sizes for n in part]
    raise ValueError(
        f"observations must be a Box, or discrete spaces and tuples of them, not {space}; "
        "gymnasium.wrappers.FlattenObservation makes a Box of it"
    )


def _leaves(observation: Any) -> list[Any]:
    if isinstance(observation, tuple | list):
        return [leaf for part in observation for leaf in _leaves(part)]
    return np.ravel(observation).tolist()


def _dimensions(numbers: list[int]) -> str:
    *others, last = map(str, numbers)
    if len(others) > 8:
        return f"{len(numbers)} dimensions"
    return f"dimensions {', '.join(others)} and {last}" if others else f"dimension {last}"
