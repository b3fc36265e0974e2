"""Copying a learner's weights, and whatever else its rule keeps, out of compiled memory."""

from collections.abc import Callable

import numpy as np

from rl_triad.approximation import Vector
from rl_triad.approximation.features.base import Coding
from rl_triad.approximation.linear import Stored
from rl_triad.compiled import Array, Block, Floats, is_kernel
from rl_triad.compiled.kernels import Blank
from rl_triad.learning.bridge import write_entries, write_weights
from rl_triad.rules.actor import Actor


class Variables:
    def __init__(self, block: Block, actor: Actor, coding: Coding) -> None:
        self._block, self._actor, self._coding = block, actor, coding
        self._writers: dict[object, Callable[[Floats], None]] = {}

    def weights(self) -> Floats:
        weights = self._written(write_weights, self._actor.values, self._coding.size)
        return self._without_padding(weights).reshape(self._coding.shape)

    def of_rule(self) -> dict[str, Array | float]:
        found: dict[str, Array | float] = {}
        fields = self._block.fields(self._actor.rule)
        for name, value in vars(self._actor.rule).items():
            if name.startswith("_") or value is self._actor.values or isinstance(value, Blank):
                continue
            if isinstance(value, Stored):
                entries = self._written(write_weights, value, value.copies.size)
                found[name] = self._without_padding(entries)
            elif isinstance(value, Vector) and is_kernel(value):
                entries = self._written(write_entries, value, value.length())
                found[name] = self._without_padding(entries)
            elif name in fields:
                found[name] = fields[name].copy() if fields[name].ndim else fields[name].item()
        return found

    def _without_padding(self, entries: Floats) -> Floats:
        """A network's layers are padded for SIMD."""
        shown = self._coding.shown
        return entries[shown] if shown is not None and len(shown) == len(entries) else entries

    def _written(self, write: Callable[..., None], part: object, size: int) -> Floats:
        out = np.zeros(size)
        if (write, id(part)) not in self._writers:
            self._writers[write, id(part)] = self._block.bind(write, out, part=part)
        self._writers[write, id(part)](out)
        return out
