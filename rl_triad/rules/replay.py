"""Remembering observations, for agents that learn from a transition later than it happens."""

from typing import ClassVar

import numpy as np

from rl_triad.approximation import Encoder
from rl_triad.approximation.features import EARLIER, LATER
from rl_triad.approximation.observations import AgentState, Observation, States
from rl_triad.compiled import Array, Fixed, Flags, Floats, Ints, blank, kernel
from rl_triad.problems import Problem
from rl_triad.rules.rule import Step

MAX_NUMBERS = 500_000_000


@kernel
class Memory:
    """Agent states by place. Recalling one encodes it again, in the slot that is named."""

    saved_as: ClassVar = {name: name for name in ("masked", "allowed", "observations")}
    fits_lanes: ClassVar = False

    actions: Fixed
    coder: Encoder
    masked: Flags
    allowed: Flags
    observations: Array

    def store(self, place: int, s: AgentState) -> None:
        self.put(place, s.observation)
        self.masked[place] = s.masked
        if s.masked:
            for action in range(self.actions):
                self.allowed[place * self.actions + action] = s.allowed[action]

    def recall(self, place: int, slot: int) -> AgentState:
        return self.state(place, self.coder.encode(self.get(place), slot))

    def state(self, place: int, code: int) -> AgentState:
        allowed = self.allowed[place * self.actions : (place + 1) * self.actions]
        return AgentState(self.get(place), code, allowed, self.masked[place])

    def put(self, place: int, observation: Observation) -> None:
        self.observations[place] = observation

    def get(self, place: int) -> Observation:
        return self.observations[place]


@kernel
class VectorMemory(Memory):
    dimensions: Fixed

    def put(self, place: int, observation: Observation) -> None:
        for d in range(self.dimensions):
            self.observations[place * self.dimensions + d] = observation[d]

    def get(self, place: int) -> Observation:
        return self.observations[place * self.dimensions : (place + 1) * self.dimensions]


def make_memory(problem: Problem, coder: Encoder, capacity: int) -> Memory:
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

    saved_as: ClassVar = {"states": ""} | {
        name: name for name in ("action", "reward", "discount", "rho", "ended", "count")
    }

    capacity: int
    states: Memory
    """Two for each transition: before it, and after."""
    action: Ints
    reward: Floats
    discount: Floats
    rho: Floats
    ended: Flags
    count: int = 0

    def add(self, t: Step) -> int:
        place = self.count if self.count < self.capacity else self.count % self.capacity
        self.states.store(2 * place, t.now)
        self.states.store(2 * place + 1, t.next)
        self.action[place], self.reward[place] = t.action, t.reward
        self.discount[place], self.rho[place], self.ended[place] = t.next_gamma, t.rho, t.ended
        if t.first and self.count:  # The last episode may have been abandoned.
            self.ended[(self.count - 1) % self.capacity] = True
        self.count += 1
        return place

    def held(self) -> int:
        return min(self.count, self.capacity)

    def before(self, place: int) -> AgentState:
        return self.states.recall(2 * place, EARLIER)

    def after(self, place: int) -> AgentState:
        return self.states.recall(2 * place + 1, LATER)


def experience(states: Memory, capacity: int) -> Experience:
    numbers = blank(capacity), blank(capacity), blank(capacity)
    return Experience(capacity, states, blank(capacity, np.int64), *numbers, blank(capacity, bool))
