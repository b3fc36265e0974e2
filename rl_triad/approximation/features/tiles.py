"""Tile coding (Sutton & Barto 2018, section 9.5.4)."""

import itertools
import math
from collections.abc import Sequence
from typing import Annotated, ClassVar

import numpy as np

from rl_triad.approximation.features.base import SLOTS, Coder, Coding, weight_shape
from rl_triad.approximation.features.bases import SLACK, OfVectors
from rl_triad.approximation.observations import Vectors
from rl_triad.compiled import Fixed, Floats, Ints, constant, kernel
from rl_triad.settings import checks
from rl_triad.settings.fields import Check, Count, Numbers

Subsets = Sequence[tuple[int, ...]]
MAX_ACTIVE = 100_000


def _check_tiles(value: object) -> int | tuple[int, ...]:
    count = checks.whole(1)
    return tuple(map(count, value)) if isinstance(value, tuple) else count(value)


def _check_subsets(value: object) -> tuple[tuple[int, ...], ...]:
    groups = value if isinstance(value, tuple | list) else ()
    if not groups or not all(isinstance(group, tuple | list) and group for group in groups):
        raise ValueError("must be groups of dimensions, as in ((0, 1), (2,))")
    return tuple(tuple(map(checks.whole(0), group)) for group in groups)


class Tiles(OfVectors):
    """`tilings` shifted grids, whose tiles are 1/`tiles` of each range wide.

    `tiles` is one count, or a tuple with one for each dimension.
    Tiling k is shifted by (k, 3k, 5k, ...)/`tilings` of a tile. A value outside `low` to `high`
    (by default the space's bounds) counts as the nearest bound. Each group of dimensions in
    `subsets` is tiled alone: by default all together, or every pair when there are more than four.
    With `size`, tiles are hashed into that many features.
    """

    positional: ClassVar = ("tilings", "tiles")
    sequences: ClassVar = ("low", "high", "subsets")

    tilings: Count = 8
    tiles: Annotated[int | tuple[int, ...], Check(_check_tiles)] = 8
    low: Numbers = None
    high: Numbers = None
    subsets: Annotated[Subsets | None, Check(checks.optional(_check_subsets))] = None
    size: Annotated[int | None, Check(checks.optional(checks.whole(1)))] = None

    def vector_coding(self, vectors: Vectors, actions: int | None) -> Coding:
        low, high = vectors.bounds(self.low, self.high, "Tiles")
        tiles = (self.tiles,) * len(low) if isinstance(self.tiles, int) else self.tiles
        if len(tiles) != len(low):
            raise ValueError(f"tiles needs one count, or {len(low)}, not {len(tiles)}")
        subsets = self._subsets(len(low))
        active, depth = len(subsets) * self.tilings, max(map(len, subsets))
        cells = [math.prod(tiles[d] + 1 for d in subset) for subset in subsets]
        shape = weight_shape(self.size or self.tilings * sum(cells), actions)

        dimension = np.zeros((len(subsets), depth), np.int64)
        stride = np.zeros((len(subsets), depth), np.int64)
        # Random strides, modulo the size, make a universal hash. The seed is part of the format.
        scatter = np.random.default_rng(0)
        for group, subset in enumerate(subsets):
            dimension[group, : len(subset)] = subset
            stride[group, : len(subset)] = (
                scatter.integers(self.size, size=len(subset))
                if self.size
                else [math.prod(tiles[d] + 1 for d in subset[j + 1 :]) for j in range(len(subset))]
            )
        if self.size:
            first = scatter.integers(self.size, size=active)
        else:
            first = np.cumsum([0, *np.repeat(cells, self.tilings)])[:-1]
        shift = np.outer(2 * np.arange(depth) + 1, np.arange(self.tilings)) % self.tilings
        coder = TileCoder(
            actions or 1,
            len(low),
            len(subsets),
            depth,
            self.tilings,
            self.size or 0,
            constant(np.array(tiles) * (1 - 1e-12)),
            constant(low),
            constant(np.array(tiles) / (high - low)),
            constant(shift / self.tilings),
            constant(dimension, np.int64),
            constant(stride, np.int64),
            constant(first, np.int64),
            position=np.zeros(len(low)),
            active=np.zeros(SLOTS * active, np.int64),
        )
        return Coding(coder, shape, True, float(active))

    def _subsets(self, dimensions: int) -> Subsets:
        groups = len(self.subsets or ()) or (math.comb(dimensions, 2) if dimensions > 4 else 1)
        if groups * self.tilings > MAX_ACTIVE:
            raise ValueError(
                f"{groups:,} groups of dimensions × {self.tilings:,} tilings is more than "
                f"{MAX_ACTIVE:,} active tiles; choose fewer with Tiles(subsets=...)"
            )
        if self.subsets is None:
            return list(itertools.combinations(range(dimensions), dimensions if groups == 1 else 2))
        if max(map(max, self.subsets)) >= dimensions:
            raise ValueError(f"subsets must name dimensions from 0 to {dimensions - 1}")
        return self.subsets


@kernel
class TileCoder(Coder):
    actions: Fixed
    dimensions: Fixed
    groups: Fixed
    depth: Fixed
    """The dimensions in a group. Smaller groups are padded, with stride 0."""
    tilings: Fixed
    hash_size: Fixed
    last: Floats
    """Just short of each count of tiles, so that the upper bound lies in the last."""
    low: Floats
    tiles_per_unit: Floats
    shift: Floats
    dimension: Ints
    stride: Ints
    first: Ints
    position: Floats
    active: Ints

    def encode(self, observation: Floats, slot: int) -> int:
        position = self.position
        for d in range(self.dimensions):
            scaled = (observation[d] - self.low[d]) * self.tiles_per_unit[d]
            position[d] = (
                (scaled if scaled < self.last[d] else self.last[d]) if scaled > 0.0 else 0.0
            )
        code = slot * self.groups * self.tilings
        for group in range(self.groups):
            for tiling in range(self.tilings):
                k = group * self.tilings + tiling
                tile = self.first[k]
                for j in range(self.depth):
                    along = position[self.dimension[group * self.depth + j]]
                    coordinate = int(along + self.shift[j * self.tilings + tiling])
                    tile += coordinate * self.stride[group * self.depth + j]
                if self.hash_size:
                    tile %= self.hash_size
                self.active[code + k] = tile * self.actions
        return code

    def count(self, code: int, action: int) -> int:
        return self.groups * self.tilings

    def entry(self, code: int, action: int, k: int) -> tuple[int, float]:
        return self.active[code + k] + action, 1.0

    def value_at(self, code: int, action: int, index: int) -> float:
        total = 0.0  # Hashed tiles come in no order, and may repeat.
        for k in range(self.groups * self.tilings):
            total += self.active[code + k] + action == index
        return total

    def is_outside(self, observation: Floats) -> bool:
        outside = False
        for d in range(self.dimensions):
            scaled = (observation[d] - self.low[d]) * self.tiles_per_unit[d]
            outside |= abs(scaled - 0.5 * self.last[d]) > (0.5 + SLACK) * self.last[d]
        return outside
