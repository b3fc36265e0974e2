"""Going between the numbers of states or actions, and what their owner calls them."""

import re
from collections.abc import Hashable, Sequence
from functools import cached_property
from numbers import Integral

import numpy as np

from rl_triad.settings.names import unknown


class Labels:
    def __init__(
        self, what: str, count: int, names: Sequence[str] | None, keys: Sequence[Hashable] | None
    ) -> None:
        self._what, self._count, self._names = what, count, names
        if keys is None and names is not None:
            are_whole = all(re.fullmatch(r"0|-?[1-9][0-9]*", name) for name in names)
            keys = list(map(int, names)) if are_whole else names
        self.keys: Sequence[Hashable] = range(count) if keys is None else keys
        """The owner's objects, or else the names, or else the numbers."""

    def number(self, label: object) -> int:
        """The number of a key or name. A number stands for itself, unless keys are numbers too."""
        if isinstance(label, list | np.ndarray):
            label = tuple(np.asarray(label, object).tolist())
        for spelling in (label, str(label)):
            if isinstance(spelling, Hashable) and spelling in self._numbers:
                return self._numbers[spelling]
        if self._names is None and isinstance(label, str) and label.isdecimal():
            label = int(label)
        if isinstance(label, Integral) and 0 <= int(label) < self._count and self._takes_numbers:
            return int(label)
        raise ValueError(unknown(str(label), map(str, self.keys[:30]), self._what))

    @cached_property
    def _numbers(self) -> dict[Hashable, int]:
        if self._names is None:
            return {}
        return {label: k for labels in (self._names, self.keys) for k, label in enumerate(labels)}

    @cached_property
    def _takes_numbers(self) -> bool:
        return self._names is None or not any(isinstance(key, Integral) for key in self.keys)


def names_of(keys: Sequence[Hashable]) -> tuple[str, ...]:
    """A different name for each key, even for 1 and "1"."""
    for spell in (str, repr):
        names = tuple(map(spell, keys))
        if len(set(names)) == len(names):
            return names
    return tuple(f"{name} #{k}" for k, name in enumerate(names))
