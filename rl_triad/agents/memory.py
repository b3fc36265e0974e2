"""Remembering observations, for agents that learn from a transition later than it happens."""

from typing import Any

import numpy as np

from rl_triad.agents.actor import Step
from rl_triad.approximation.observations import Sight, States
from rl_triad.compiled import Fixed, Flags, Floats, Ints, blank, kernel
from rl_triad.problems import Problem

MAX_NUMBERS = 500_000_000
EARLIER, LATER = 2, 3
"""The coder's slots for what is recalled."""


@kernel
class Memory:
    """Sights by place. Recalling one encodes it again, in the slot that is named."""

    actions: Fixed
    coder: Any
    masked: Flags
    allowed: Flags
    observations: Any

    def store(self, place: int, sight: Sight) -> None:
        self.put(place, sight.observation)
        self.masked[place] = sight.masked
        if sight.masked:
            for action in range(self.actions):
                self.allowed[place * self.actions + action] = sight.allowed[action]

    def recall(self, place: int, slot: int) -> Sight:
        return self.sight(place, self.coder.encode(self.get(place), slot))

    def sight(self, place: int, code: int) -> Sight:
        allowed = self.allowed[place * self.actions : (place + 1) * self.actions]
        return Sight(self.get(place), code, allowed, self.masked[place])

    def put(self, place: int, observation: Any) -> None:
        self.observations[place] = observation

    def get(self, place: int) -> Any:
        return self.observations[place]


@kernel
class VectorMemory(Memory):
    dimensions: Fixed

    def put(self, place: int, observation: Any) -> None:
        for d in range(self.dimensions):
            self.observations[place * self.dimensions + d] = observation[d]

    def get(self, place: int) -> Any:
        return self.observations[place * self.dimensions : (place + 1) * self.dimensions]


def make_memory(problem: Problem, coder: Any, capacity: int) -> Memory:
    observations, actions = problem.observations, problem.actions
    size = getattr(observations, "dimensions", 1)
    if capacity * (size + actions / 8) > MAX_NUMBERS:
        raise ValueError(f"remembering {capacity:,} observations would take more than 4 GB")
    common = actions, coder, blank(capacity, bool), blank(capacity * actions, bool)
    if isinstance(observations, States):
        return Memory(*common, blank(capacity, np.int64))
    return VectorMemory(*common, blank(capacity * size), size)


@kernel
class Experience:
    """The latest transitions, in a ring. Step k is at place k % capacity."""

    capacity: int
    sights: Memory
    """Two for each transition: before it, and after."""
    action: Ints
    reward: Floats
    discount: Floats
    rho: Floats
    ended: Flags
    count: int = 0

    def add(self, t: Step) -> int:
        place = self.count if self.count < self.capacity else self.count % self.capacity
        self.sights.store(2 * place, t.now)
        self.sights.store(2 * place + 1, t.next)
        self.action[place], self.reward[place] = t.action, t.reward
        self.discount[place], self.rho[place], self.ended[place] = t.next_gamma, t.rho, t.ended
        if t.first and self.count:  # The last episode may have been abandoned.
            self.ended[(self.count - 1) % self.capacity] = True
        self.count += 1
        return place

    def held(self) -> int:
        return min(self.count, self.capacity)

    def before(self, place: int) -> Sight:
        return self.sights.recall(2 * place, EARLIER)

    def after(self, place: int) -> Sight:
        return self.sights.recall(2 * place + 1, LATER)


def experience(sights: Memory, capacity: int) -> Experience:
    numbers = blank(capacity), blank(capacity), blank(capacity)
    return Experience(capacity, sights, blank(capacity, np.int64), *numbers, blank(capacity, bool))
