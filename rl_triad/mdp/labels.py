"""Going between the numbers of states or actions, and what their owner calls them."""

import re
from collections.abc import Hashable, Sequence
from functools import cached_property
from numbers import Integral

import numpy as np

from rl_triad.settings.names import unknown

_DECIMAL = re.compile(r"-?\d+\.\d+(?:e[-+]\d+)?")
_LONG_DECIMAL = re.compile(r"\.\d{12}")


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


def plain(key: Hashable) -> Hashable:
    """An equal key with no NumPy scalars, which inside a tuple would print as np.int64(1)."""
    if type(key) is tuple:
        return tuple(map(plain, key))
    return key.item() if isinstance(key, np.number | np.bool_ | np.str_) else key


def rounding_twins(names: Sequence[str]) -> tuple[str, str] | None:
    """Two names whose numbers differ only by rounding, as 0.3 and 0.1 + 0.2 do."""
    seen: dict[str, str] = {}
    for name in (name for name in names if "." in name):
        rounded = _DECIMAL.sub(lambda found: f"{round(float(found[0]), 14) + 0.0:.13g}", name)
        if seen.setdefault(rounded, name) != name and _LONG_DECIMAL.search(name + seen[rounded]):
            return seen[rounded], name
    return None


def names_of(keys: Sequence[Hashable]) -> tuple[str, ...]:
    """A different name for each key, even for 1 and "1"."""
    for spell in (str, repr):
        names = tuple(map(spell, keys))
        if len(set(names)) == len(names):
            return names
    return tuple(f"{name} #{k}" for k, name in enumerate(names))
