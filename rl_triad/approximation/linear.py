"""Approximators: what update rules and policies see of weights."""

import math
from typing import ClassVar

from rl_triad.approximation.copies import Copies
from rl_triad.approximation.maxima import any_largest, largest
from rl_triad.approximation.observations import AgentState
from rl_triad.approximation.protocols import Approximator, Encoder, WeightStore
from rl_triad.approximation.vectors import (
    FeatureVector,
    Into,
    Itself,
    Product,
    Sink,
    Vector,
    empty_into,
)
from rl_triad.approximation.weights import PerVisit
from rl_triad.compiled import Fixed, Floats, Ints, Reals, Rng, kernel, record, select

FEW_ACTIONS = 4
"""Up to here, ranking all actions after each step is faster than asking if it is needed."""


@kernel
class Values:
    """The base of estimates. A subclass gives `value`."""

    coder: Encoder
    actions: Fixed
    scratch: Reals

    def prepare(self, rng: Rng) -> None:
        """Called at the start of a run, to draw any random weights."""

    def forget(self) -> None:
        pass

    def expect(self, now: AgentState, after: AgentState) -> None:
        pass

    def value(self, s: AgentState, action: int = 0) -> float:
        raise NotImplementedError

    def values(self, s: AgentState) -> Floats:
        for action in range(self.actions):
            self.scratch[action] = self.value(s, action)
        return self.scratch

    def best(self, s: AgentState) -> float:
        return largest(self.values(s), self.actions, s)

    def greedy_action(self, s: AgentState, rng: Rng) -> int:
        return any_largest(self.values(s), self.actions, s, rng)


@kernel
class Stored(Values):
    """An approximator whose weights are in one store."""

    saved_as: ClassVar = {"store": ""}

    store: WeightStore
    copies: Copies

    def dot(self, vector: Vector) -> float:
        return vector.dot(self.store)

    def vector(self) -> Vector:
        return self.copies.add(self.store.snapshot())

    def gradient(self, s: AgentState, action: int = 0) -> Vector:
        raise NotImplementedError

    def add_gradients(self, s: AgentState, shares: Floats, sink: Sink, scale: float) -> None:
        for action in range(self.actions):
            if shares[action]:
                self.gradient(s, action).add_to(sink, scale * shares[action])

    def add_gradients_once(
        self, s: AgentState, shares: Floats, sink: Sink, scale: float, work: Floats
    ) -> None:
        self.add_gradients(s, shares, Into(work), scale)
        empty_into(sink, work)

    def itself(self) -> Vector:
        return Itself(self.store, self.copies.size)

    def assign(self, vector: Vector) -> None:
        for i in range(self.copies.size):
            self.store.put(i, vector.at(i))
        self.forget()

    def step(self, alpha: float, direction: Vector) -> None:
        self.store.step(alpha, direction)

    def snapshot(self) -> Floats:
        return self.store.snapshot()

    def peak(self) -> float:
        return self.store.peak()


@kernel
class Linear(Stored):
    """v(s) = w·x(s), or q(s, a) = w·x(s, a)."""

    def value(self, s: AgentState, action: int = 0) -> float:
        return self.gradient(s, action).dot(self.store)

    def gradient(self, s: AgentState, action: int = 0) -> Vector:
        _ = self.scratch[action]  # Refuses a wrong action where indices are checked.
        return FeatureVector(self.coder, s.code, action, self.copies.size)


@kernel
class GreedyTable(Linear, Sink):
    """A table of action values that notes each state's best as it is written.

    Acting then waits for one load rather than a search, and the search overlaps with later steps.
    """

    fits_lanes: ClassVar = False

    best_values: Floats
    best_actions: Ints
    """−1 where the best is tied."""
    rivals: Floats
    """No other action's value is above this, so a best action that stays above it is still best."""

    def best(self, s: AgentState) -> float:
        if s.masked:
            return largest(self.values(s), self.actions, s)
        return self.best_values[s.code]

    def greedy_action(self, s: AgentState, rng: Rng) -> int:
        action = self.best_actions[s.code]
        if s.masked or action < 0:
            return any_largest(self.values(s), self.actions, s, rng)
        return action

    def step(self, alpha: float, direction: Vector) -> None:
        direction.add_to(self, alpha)

    def forget(self) -> None:
        for state in range(len(self.best_values)):
            self.rank(state)

    def add(self, index: int, amount: float) -> None:
        value = self.store.at(index) + amount
        self.store.put(index, value)
        state, action = index // self.actions, index % self.actions
        if self.actions <= FEW_ACTIONS:
            self.rank(state)
        elif action == self.best_actions[state] and value > self.rivals[state]:
            self.best_values[state] = value
        elif action != self.best_actions[state] >= 0 and value < self.best_values[state]:
            self.rivals[state] = max(self.rivals[state], value)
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


@kernel
class VisitedTable(GreedyTable):
    store: PerVisit

    def step(self, alpha: float, direction: Vector) -> None:
        Product(direction, self.store.factors).add_to(self, alpha)


@record
class MeanGradient(Vector):
    """Σ π(a|s) ∇q(s, a), for any numbers π. A network works it out in one pass."""

    q: Approximator
    s: AgentState
    probabilities: Floats

    def length(self) -> int:
        return self.q.itself().length()

    def at(self, index: int) -> float:
        total = 0.0
        for action in range(self.q.actions):
            total += self.probabilities[action] * self.q.gradient(self.s, action).at(index)
        return total

    def add_to(self, sink: Sink, scale: float) -> None:
        self.q.add_gradients(self.s, self.probabilities, sink, scale)

    def add_once(self, sink: Sink, scale: float, work: Floats) -> None:
        self.q.add_gradients_once(self.s, self.probabilities, sink, scale, work)
