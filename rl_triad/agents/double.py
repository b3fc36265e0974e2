"""Double Q-learning (van Hasselt 2010)."""

from typing import Any, ClassVar

import numpy as np

from rl_triad.agents.actor import Rule, Step
from rl_triad.agents.base import ActionValueAgent
from rl_triad.agents.parts import Parts
from rl_triad.approximation.linear import Approximator
from rl_triad.approximation.observations import Sight
from rl_triad.compiled import Floats, Rng, blank, kernel, larger_magnitude


class DoubleQLearning(ActionValueAgent):
    """Two estimates: one picks the next action and the other values it, so noise is not merit.

    By a coin toss, Δq₁ = α(R + γq₂(S′, argmax q₁(S′, ·)) − q₁(S, A)), or the same with 1 and 2
    swapped. It acts on their mean.
    """

    unused: ClassVar = ("target",)

    def rule(self, parts: Parts) -> Rule:
        first, second = parts.weights(), parts.weights()
        scratch = np.zeros(parts.actions)
        parts.values = MeanOfTwo(
            parts.coder, parts.actions, scratch, first, second, blank(parts.size)
        )
        return DoubleQRule(first, second, parts.rng)


@kernel
class DoubleQRule(Rule):
    first: Any
    second: Any
    rng: Rng

    def learn(self, t: Step) -> None:
        if self.rng.random() < 0.5:
            self.update(self.first, self.second, t)
        else:
            self.update(self.second, self.first, t)

    def update(self, q: Any, other: Any, t: Step) -> None:
        next_value = other.value(t.next, q.greedy_action(t.next, self.rng))
        delta = t.reward + t.next_gamma * next_value - q.value(t.now, t.action)
        q.step(t.alpha, delta * q.gradient(t.now, t.action))


@kernel
class MeanOfTwo(Approximator):
    first: Any
    second: Any
    mean_weights: Floats

    def value(self, sight: Sight, action: int = 0) -> float:
        return 0.5 * (self.first.value(sight, action) + self.second.value(sight, action))

    def snapshot(self) -> Floats:
        first, second = self.first.snapshot(), self.second.snapshot()
        for i in range(len(self.mean_weights)):
            self.mean_weights[i] = 0.5 * (first[i] + second[i])
        return self.mean_weights

    def peak(self) -> float:
        return larger_magnitude(self.first.peak(), self.second.peak())
