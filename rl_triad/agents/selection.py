"""Policies: how actions are chosen, and with what probability. Ties are broken at random."""

import math
from typing import Any

from rl_triad.approximation.maxima import any_largest, largest
from rl_triad.approximation.observations import Sight
from rl_triad.approximation.schedules import count_visit, times_seen
from rl_triad.compiled import Fixed, Floats, Ints, Rng, kernel, select


def count_allowed(count: int, sight: Sight) -> int:
    allowed = 0
    for action in range(count):
        allowed += sight.allows(action)
    return allowed


def nth_allowed(skip: int, count: int, sight: Sight) -> int:
    if not sight.masked:
        return skip
    chosen = 0
    for action in range(count):
        chosen = select(sight.allows(action) & (skip == 0), action, chosen)
        skip -= sight.allows(action)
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
class Policy:
    actions: Fixed
    chances: Floats

    def probabilities(self, sight: Sight) -> Floats:
        raise NotImplementedError

    def probability(self, sight: Sight, action: int) -> float:
        return self.probabilities(sight)[action]

    def prepare(self, rng: Rng) -> None:
        """Called once the stream is seeded."""

    def choose(self, sight: Sight, rng: Rng) -> int:
        return sample(self.probabilities(sight), self.actions, rng)

    def expected(self, q: Any, sight: Sight) -> float:
        """Σ π(a|s) q(s, a)"""
        probabilities, values = self.probabilities(sight), q.values(sight)
        total = 0.0
        for action in range(self.actions):
            total += probabilities[action] * values[action]
        return total

    def advance(self, sight: Sight, action: int, ended: bool) -> None:
        pass

    def end_episode(self) -> None:
        pass

    def normalised(self, sight: Sight) -> Floats:
        """`chances` rescaled over the allowed actions, or uniform if that cannot be done."""
        total = 0.0
        for action in range(self.actions):
            self.chances[action] = select(sight.allows(action), self.chances[action], 0.0)
            total += self.chances[action]
        if not 0.0 < total < math.inf:
            total = float(count_allowed(self.actions, sight))
            for action in range(self.actions):
                self.chances[action] = 1.0 * sight.allows(action)
        for action in range(self.actions):
            self.chances[action] /= total
        return self.chances


@kernel
class SamePolicy(Policy):
    """The same probabilities in every state."""

    table: Floats

    def first(self, sight: Sight) -> int:
        return 0

    def probabilities(self, sight: Sight) -> Floats:
        first = self.first(sight)
        for action in range(self.actions):
            self.chances[action] = self.table[first + action]
        return self.normalised(sight) if sight.masked else self.chances

    def probability(self, sight: Sight, action: int) -> float:
        if sight.masked:
            return self.probabilities(sight)[action]
        return self.table[self.first(sight) + action]


@kernel
class TablePolicy(SamePolicy):
    def first(self, sight: Sight) -> int:
        return sight.observation * self.actions


@kernel
class EpsilonGreedy(Policy):
    """With chance ε any allowed action, the greedy ones included; otherwise a greedy one."""

    q: Any
    epsilon: Any
    survival: float = 1.0
    """The chance of having been greedy ever since the last exploration."""
    threshold: float = 0.0
    """A uniform draw. Exploring when `survival` falls to it spares greedy steps their own draws."""
    pick: float = 0.0

    def prepare(self, rng: Rng) -> None:
        self.survival, self.threshold, self.pick = 1.0, rng.random(), rng.random()

    def choose(self, sight: Sight, rng: Rng) -> int:
        self.survival *= 1.0 - self.epsilon.at(sight)
        if self.survival > self.threshold:
            return self.q.greedy_action(sight, rng)
        skip = int(self.pick * count_allowed(self.actions, sight))
        self.prepare(rng)
        return nth_allowed(skip, self.actions, sight)

    def probabilities(self, sight: Sight) -> Floats:
        values = self.q.values(sight)
        best = largest(values, self.actions, sight)
        ties = 0
        for action in range(self.actions):
            ties += sight.allows(action) & (values[action] == best)
        epsilon = self.epsilon.at(sight) if ties else 1.0
        exploring = epsilon / count_allowed(self.actions, sight)
        greedy = exploring + (1.0 - epsilon) / max(ties, 1)
        for action in range(self.actions):
            chance = select(values[action] == best, greedy, exploring)
            self.chances[action] = select(sight.allows(action), chance, 0.0)
        return self.chances

    def advance(self, sight: Sight, action: int, ended: bool) -> None:
        self.epsilon.advance(sight, action, ended)


@kernel
class Boltzmann(Policy):
    """π(a|s) ∝ exp(q(s, a)/temperature)"""

    q: Any
    temperature: Any

    def probabilities(self, sight: Sight) -> Floats:
        values = self.q.values(sight)
        best = largest(values, self.actions, sight)
        temperature = max(self.temperature.at(sight), 1e-300)
        for action in range(self.actions):
            self.chances[action] = math.exp(min(0.0, (values[action] - best) / temperature))
        return self.normalised(sight)

    def advance(self, sight: Sight, action: int, ended: bool) -> None:
        self.temperature.advance(sight, action, ended)


@kernel
class UCB(Policy):
    """The action of largest q(s, a) + c√(ln N(s)/N(s, a)), and untried ones first."""

    q: Any
    c: float
    counts: Ints
    bounds: Floats

    def upper_bounds(self, sight: Sight) -> Floats:
        total = 0.0
        for action in range(self.actions):
            self.bounds[action] = times_seen(self.q.coder, self.counts, sight, action)
            total += self.bounds[action]
        values, doubt = self.q.values(sight), math.log(total + 1.0)
        for action in range(self.actions):
            tries = self.bounds[action]
            self.bounds[action] = (
                values[action] + self.c * math.sqrt(doubt / tries) if tries else math.inf
            )
        return self.bounds

    def choose(self, sight: Sight, rng: Rng) -> int:
        return any_largest(self.upper_bounds(sight), self.actions, sight, rng)

    def probabilities(self, sight: Sight) -> Floats:
        bounds = self.upper_bounds(sight)
        best = largest(bounds, self.actions, sight)
        for action in range(self.actions):
            self.chances[action] = 1.0 * (bounds[action] == best)
        return self.normalised(sight)

    def advance(self, sight: Sight, action: int, ended: bool) -> None:
        count_visit(self.q.coder, self.counts, sight, action)
