"""Small problems made of round numbers, and the ways to change one."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import product
from typing import Self

import numpy as np

from rl_triad.compiled import Floats, Ints, Rng

# The numbers that a problem is made of, the roundest first.
FEATURES = 1.0, 2.0, 0.0, 3.0, -1.0, 5.0, 10.0, -2.0, 0.5, 0.1, 0.2
TARGETS = 1.0, 0.0, 0.5, 0.9, 0.1
BEHAVIORS = 0.5, 0.1, 0.9, 0.01, 0.99
GAMMAS = 0.9, 0.99
END = -1


@dataclass(frozen=True)
class Sketch:
    """A problem with two actions, certain outcomes and no rewards, which starts in state 0."""

    after: Ints
    """(state, action): the next state, or `END`."""
    features: Floats
    target: Floats
    """By state, the chance of the second action."""
    behavior: Floats
    gamma: Floats

    def changed(self, name: str, place: tuple[int, ...], value: float) -> Self:
        values = getattr(self, name).copy()
        values[place] = value
        return replace(self, **{name: values})

    def choices(self) -> dict[str, tuple[float, ...]]:
        after = (*range(len(self.after)), END)
        by_state = {"features": FEATURES, "target": TARGETS, "behavior": BEHAVIORS}
        return {"after": after, "gamma": GAMMAS} | by_state

    def smaller(self) -> Iterator[Self]:
        states, features = self.features.shape
        for gone, heir in product(range(states), range(states - 1)):
            kept = np.arange(states) != gone
            after = np.where(self.after == gone, heir, self.after - (self.after > gone))[kept]
            rows = (getattr(self, name)[kept] for name in ("features", "target", "behavior"))
            yield type(self)(after, *rows, self.gamma)  # type: ignore[call-arg]
        for gone in range(features * (features > 1)):
            yield replace(self, features=np.delete(self.features, gone, 1))

    def rounder(self) -> Iterator[Self]:
        for factor in (10, 5, 2, 0.5, 0.2, 0.1, -1):
            scaled = (factor * self.features).round(9) + 0.0
            if np.isin(scaled, FEATURES).all() and _oddness(scaled) < _oddness(self.features):
                yield replace(self, features=scaled)
        yield from self.neighbours(rounder=True)

    def neighbours(self, rounder: bool = False) -> Iterator[Self]:
        for name, options in self.choices().items():
            for place, now in np.ndenumerate(getattr(self, name)):
                for value in options[: options.index(now)] if rounder else options:
                    if value != now:
                        yield self.changed(name, place, value)


def _oddness(features: Floats) -> int:
    return sum(map(FEATURES.index, features.ravel().tolist()))


def random_sketch(states: int, features: int, rng: Rng) -> Sketch:
    after = rng.integers(states, size=(states, 2))
    after[np.arange(states - 1), 1] = np.arange(1, states)  # So that every state is reached.
    policies = rng.choice(TARGETS[:2], states), rng.choice(BEHAVIORS[:3], states)
    return Sketch(after, rng.choice(FEATURES, (states, features)), *policies, np.array([0.99]))
