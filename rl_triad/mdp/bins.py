"""A box of observations, cut into equal cells."""

import itertools
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from rl_triad.compiled import Floats, Ints


@dataclass(frozen=True)
class Bins:
    """Cells are numbered with the last dimension varying fastest. The outer ones have no edge."""

    counts: tuple[int, ...]
    low: tuple[float, ...]
    high: tuple[float, ...]
    names: tuple[str, ...] = ()

    def states(self, observations: Floats) -> Ints:
        """The cell of each row."""
        place = (observations - self.low) / np.subtract(self.high, self.low) * self.counts
        cells = np.clip(place, 0, np.subtract(self.counts, 1)).astype(int)
        return np.ravel_multi_index(tuple(cells.T), self.counts)

    def state(self, observation: ArrayLike) -> int:
        values = np.asarray(observation, float).reshape(1, -1)
        if values.size != len(self.counts) or np.isnan(values).any():
            raise ValueError(f"expected {len(self.counts)} numbers, not {observation!r:.80}")
        return int(self.states(values)[0])

    def observation(self, state: int) -> Floats:
        """The middle of a cell."""
        return self.points(state, 0.5)

    def points(self, state: int, within: Floats | float) -> Floats:
        """The points that lie so far, from 0 to 1, along each side of a cell."""
        corner = np.array(np.unravel_index(state, self.counts))
        return self.low + (corner + within) / self.counts * np.subtract(self.high, self.low)

    def name(self, dimension: int) -> str:
        return self.names[dimension] if self.names else f"observation[{dimension}]"

    def cells(self) -> list[tuple[int, ...]]:
        return list(itertools.product(*map(range, self.counts)))
