"""Policies: how actions are chosen, and with what probability. Ties are broken at random."""

import math
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from rl_triad.approximation import (
    AgentState,
    Approximator,
    Estimate,
    MeanGradient,
    Schedule,
    Vector,
)
from rl_triad.approximation.functions import Function
from rl_triad.approximation.maxima import any_largest, largest
from rl_triad.approximation.schedules import count_visit, times_seen
from rl_triad.compiled import Fixed, Flag, Floats, Ints, Rng, constant, kernel, select
from rl_triad.rules.rule import Policy


def count_allowed(count: int, s: AgentState) -> int:
    allowed = 0
    for action in range(count):
        allowed += s.allows(action)
    return allowed


def nth_allowed(skip: int, count: int, s: AgentState) -> int:
    if not s.masked:
        return skip
    chosen = 0
    for action in range(count):
        chosen = select(s.allows(action) & (skip == 0), action, chosen)
        skip -= s.allows(action)
    return chosen


def sample(probabilities: Floats, count: int, rng: Rng) -> int:
    """An action of non-zero probability, even where the probabilities' sum is rounded."""
    if count == 1:
        return 0
    total = 0.0
    for action in range(count):
        total += probabilities[action]
    draw, below, chosen = rng.random() * total, 0.0, 0
    for action in range(count - 1):
        below += probabilities[action]
        chosen += draw >= below
    return chosen


@kernel
class BasePolicy:
    """The base of policies. A subclass gives `probabilities`, written into `chances`."""

    actions: Fixed
    chances: Floats

    def probabilities(self, s: AgentState) -> Floats:
        raise NotImplementedError

    def probability(self, s: AgentState, action: int) -> float:
        return self.probabilities(s)[action]

    def prepare(self, rng: Rng) -> None:
        pass

    def choose(self, s: AgentState, rng: Rng) -> int:
        return sample(self.probabilities(s), self.actions, rng)

    def expected(self, q: Estimate, s: AgentState) -> float:
        probabilities, values = self.probabilities(s), q.values(s)
        total = 0.0
        for action in range(self.actions):
            total += probabilities[action] * values[action]
        return total

    def advance(self, s: AgentState, action: int, ended: bool) -> None:
        pass

    def end_episode(self) -> None:
        pass

    def normalised(self, s: AgentState) -> Floats:
        """`chances` rescaled over the allowed actions, or uniform if that cannot be done."""
        total = 0.0
        for action in range(self.actions):
            self.chances[action] = select(s.allows(action), self.chances[action], 0.0)
            total += self.chances[action]
        if not 0.0 < total < math.inf:
            total = float(count_allowed(self.actions, s))
            for action in range(self.actions):
                self.chances[action] = 1.0 * s.allows(action)
        for action in range(self.actions):
            self.chances[action] /= total
        return self.chances


@kernel
class SamePolicy(BasePolicy):
    """The same probabilities in every state."""

    saved_as: ClassVar[dict[str, str]] = {}

    table: Floats

    def first(self, s: AgentState) -> int:
        return 0

    def probabilities(self, s: AgentState) -> Floats:
        first = self.first(s)
        for action in range(self.actions):
            self.chances[action] = self.table[first + action]
        return self.normalised(s) if s.masked else self.chances

    def probability(self, s: AgentState, action: int) -> float:
        _ = self.chances[action]  # Refuses a wrong action where indices are checked.
        if s.masked:
            return self.probabilities(s)[action]
        return self.table[self.first(s) + action]

    def choose(self, s: AgentState, rng: Rng) -> int:
        if s.masked:
            return sample(self.probabilities(s), self.actions, rng)
        return sample(self.table[self.first(s) : len(self.table)], self.actions, rng)


@kernel
class TablePolicy(SamePolicy):
    def first(self, s: AgentState) -> int:
        return s.observation * self.actions


@kernel
class FunctionPolicy(BasePolicy):
    saved_as: ClassVar[dict[str, str]] = {}

    function: Function
    gives_action: Flag
    first_action: int

    def probabilities(self, s: AgentState) -> Floats:
        chances = self.chances
        self.function.apply(s.observation, chances[0 : 1 if self.gives_action else self.actions])
        if self.gives_action:
            chosen = chances[0] - self.first_action
            for action in range(self.actions):
                chances[action] = 1.0 * (action == chosen)
        total = 0.0
        for action in range(self.actions):
            total += chances[action] if chances[action] >= 0.0 else math.nan
        if not abs(total - 1.0) < 1e-5:
            raise ValueError("a policy's function must give an action, or chances that sum to 1")
        return self.normalised(s)


@dataclass(frozen=True, eq=False)
class Varying:
    """A fixed policy on a Box."""

    function: Function
    first_action: int | None
    """None if it gives probabilities, and not an action."""
    samples: Floats
    """Its probabilities at some observations, the same ones for every policy."""


def fixed_policy(policy: Floats | Varying, actions: int) -> Policy:
    if isinstance(policy, Varying):
        first = policy.first_action
        return FunctionPolicy(
            actions, np.zeros(actions), policy.function, first is not None, first or 0
        )
    kind = TablePolicy if policy.ndim == 2 else SamePolicy
    return kind(actions, np.zeros(actions), constant(policy))


@kernel
class EpsilonGreedy(BasePolicy):
    """With chance ε any allowed action, the greedy ones included; otherwise a greedy one."""

    saved_as: ClassVar = {name: name for name in ("epsilon", "survival", "threshold", "pick")}
    fits_lanes: ClassVar = False

    q: Estimate
    epsilon: Schedule
    survival: float = 1.0
    """The chance of having been greedy ever since the last exploration."""
    threshold: float = 0.0
    """A uniform draw. Exploring when `survival` falls to it spares greedy steps their own draws."""
    pick: float = 0.0

    def prepare(self, rng: Rng) -> None:
        self.survival, self.threshold, self.pick = 1.0, rng.random(), rng.random()

    def choose(self, s: AgentState, rng: Rng) -> int:
        self.survival *= 1.0 - self.epsilon.at(s)
        if self.survival > self.threshold:
            return self.q.greedy_action(s, rng)
        skip = int(self.pick * count_allowed(self.actions, s))
        self.prepare(rng)
        return nth_allowed(skip, self.actions, s)

    def probabilities(self, s: AgentState) -> Floats:
        values = self.q.values(s)
        best = largest(values, self.actions, s)
        ties = 0
        for action in range(self.actions):
            ties += s.allows(action) & (values[action] == best)
        epsilon = self.epsilon.at(s) if ties else 1.0
        exploring = epsilon / count_allowed(self.actions, s)
        greedy = exploring + (1.0 - epsilon) / max(ties, 1)
        for action in range(self.actions):
            chance = select(values[action] == best, greedy, exploring)
            self.chances[action] = select(s.allows(action), chance, 0.0)
        return self.chances

    def advance(self, s: AgentState, action: int, ended: bool) -> None:
        self.epsilon.advance(s, action, ended)


@kernel
class Boltzmann(BasePolicy):
    """π(a|s) ∝ exp(q(s, a)/temperature)"""

    saved_as: ClassVar = {"temperature": "temperature"}

    q: Estimate
    temperature: Schedule

    def probabilities(self, s: AgentState) -> Floats:
        values = self.q.values(s)
        best = largest(values, self.actions, s)
        temperature = max(self.temperature.at(s), 1e-300)
        for action in range(self.actions):
            self.chances[action] = math.exp(min(0.0, (values[action] - best) / temperature))
        return self.normalised(s)

    def score(self, theta: Approximator, s: AgentState, action: int) -> Vector:
        """x(s, a) − Σ π(·|s) x(s, ·), which is ∇ ln π(a|s) times the temperature."""
        return theta.gradient(s, action) - MeanGradient(theta, s, self.probabilities(s))

    def advance(self, s: AgentState, action: int, ended: bool) -> None:
        self.temperature.advance(s, action, ended)


@kernel
class UCB(BasePolicy):
    """The action of largest q(s, a) + c√(ln N(s)/N(s, a)), and untried ones first."""

    saved_as: ClassVar = {"counts": "counts"}

    q: Estimate
    c: float
    counts: Ints
    bounds: Floats

    def upper_bounds(self, s: AgentState) -> Floats:
        total = 0.0
        for action in range(self.actions):
            self.bounds[action] = times_seen(self.q.coder, self.counts, s, action)
            total += self.bounds[action]
        values, doubt = self.q.values(s), math.log(total + 1.0)
        for action in range(self.actions):
            tries = self.bounds[action]
            self.bounds[action] = (
                values[action] + self.c * math.sqrt(doubt / tries) if tries else math.inf
            )
        return self.bounds

    def choose(self, s: AgentState, rng: Rng) -> int:
        return any_largest(self.upper_bounds(s), self.actions, s, rng)

    def probabilities(self, s: AgentState) -> Floats:
        bounds = self.upper_bounds(s)
        best = largest(bounds, self.actions, s)
        for action in range(self.actions):
            self.chances[action] = 1.0 * (bounds[action] == best)
        return self.normalised(s)

    def advance(self, s: AgentState, action: int, ended: bool) -> None:
        count_visit(self.q.coder, self.counts, s, action)
