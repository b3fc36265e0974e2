"""Approximators: what update rules and policies see of weights."""

import math
from typing import Any

from rl_triad.approximation.maxima import any_largest, largest
from rl_triad.approximation.observations import Sight
from rl_triad.approximation.vectors import FeatureVector, Vector
from rl_triad.compiled import Fixed, Floats, Ints, Reals, Rng, kernel, select

FEW_ACTIONS = 4
"""Up to here, ranking all actions after each step is faster than asking if it is needed."""


@kernel
class Approximator:
    coder: Any
    actions: Fixed
    """1 for state values."""
    scratch: Reals

    def prepare(self, rng: Rng) -> None:
        """Called at the start of a run, to draw any random weights."""

    def forget(self) -> None:
        """Called when the weights have changed by some other way than `step`."""

    def value(self, sight: Sight, action: int = 0) -> float:
        raise NotImplementedError

    def values(self, sight: Sight) -> Floats:
        """The value of every action. The next call overwrites them."""
        for action in range(self.actions):
            self.scratch[action] = self.value(sight, action)
        return self.scratch

    def best(self, sight: Sight) -> float:
        """max q(s, ·), over the allowed actions."""
        return largest(self.values(sight), self.actions, sight)

    def greedy_action(self, sight: Sight, rng: Rng) -> int:
        return any_largest(self.values(sight), self.actions, sight, rng)


@kernel
class Stored(Approximator):
    """An approximator whose weights are in one store."""

    store: Any

    def step(self, alpha: float, direction: Vector) -> None:
        self.store.step(alpha, direction)

    def snapshot(self) -> Floats:
        return self.store.snapshot()

    def peak(self) -> float:
        return self.store.peak()


@kernel
class Linear(Stored):
    """v(s) = w·x(s), or q(s, a) = w·x(s, a)."""

    def value(self, sight: Sight, action: int = 0) -> float:
        return self.gradient(sight, action).dot(self.store)

    def gradient(self, sight: Sight, action: int = 0) -> Vector:
        _ = self.scratch[action]  # Refuses a wrong action where indices are checked.
        return FeatureVector(self.coder, sight.code, action)

    def dot(self, vector: Vector) -> float:
        return vector.dot(self.store)


@kernel
class GreedyTable(Linear):
    """A table of action values that notes each state's best as it is written.

    Acting then waits for one load rather than a search, and the search overlaps with later steps.
    """

    best_values: Floats
    best_actions: Ints
    """−1 where the best is tied."""
    rivals: Floats
    """No other action's value is above this, so a best action that stays above it is still best."""

    def best(self, sight: Sight) -> float:
        if sight.masked:
            return largest(self.values(sight), self.actions, sight)
        return self.best_values[sight.code]

    def greedy_action(self, sight: Sight, rng: Rng) -> int:
        action = self.best_actions[sight.code]
        if sight.masked or action < 0:
            return any_largest(self.values(sight), self.actions, sight, rng)
        return action

    def step(self, alpha: float, direction: Vector) -> None:
        direction.add_to(self, alpha)

    def add(self, index: int, amount: float) -> None:
        self.store.add(index, amount)
        state, action = index // self.actions, index % self.actions
        value, is_wide = self.store.at(index), self.actions > FEW_ACTIONS
        if is_wide and action == self.best_actions[state] and value > self.rivals[state]:
            self.best_values[state] = value
        else:
            self.rank(state)

    def rank(self, state: int) -> None:
        best, rival, chosen = self.store.at(state * self.actions), -math.inf, 0
        for action in range(1, self.actions):
            value = self.store.at(state * self.actions + action)
            lesser = select(value < best, value, best)
            rival = select(rival > lesser, rival, lesser)
            chosen, best = select(value > best, action, chosen), select(value > best, value, best)
        self.best_values[state], self.best_actions[state] = best, select(rival < best, chosen, -1)
        if self.actions > FEW_ACTIONS:
            self.rivals[state] = rival
