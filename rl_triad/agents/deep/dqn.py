"""Deep Q-networks (Mnih et al. 2015; van Hasselt, Guez & Silver 2016)."""

import math
from typing import Annotated, ClassVar

import numpy as np

from rl_triad.approximation import MLP, Adam, Decay, RMSProp
from rl_triad.approximation.features import SLOTS
from rl_triad.approximation.maxima import first_largest
from rl_triad.approximation.networks.mlp import Network
from rl_triad.approximation.optimizers import as_optimizer
from rl_triad.compiled import Fixed, Flag, Floats, Ints, Rng, below, blank, copy_words, kernel
from rl_triad.envs.dynamics import clip
from rl_triad.learning.agent import ActionValueAgent
from rl_triad.problems import Problem
from rl_triad.rules import Defaults, Parts, Rule, Step
from rl_triad.rules.replay import Experience
from rl_triad.settings import checks
from rl_triad.settings.fields import Check, Count, Switch


class DQN(ActionValueAgent):
    """Q-learning on a network, with four separate aids to stability.

    `replay` learns from a `batch` drawn from the last `capacity` transitions, once there are
    `warmup` of them. A `target_network` values next states, and is renewed every `target_period`
    steps. `double` has the learning network pick the next action. `n` rewards come before the
    estimate. Each step makes one update, on the squared error or on its `huber` form.
    """

    unused: ClassVar = ("target",)

    replay: Switch = True
    target_network: Switch = True
    double: Switch = True
    huber: Switch = False
    n: Annotated[int, Check(checks.whole(1, 1000))] = 3
    batch: Annotated[int, Check(checks.whole(1, 4096))] = 32
    capacity: Count = 100_000
    warmup: Count = 1000
    target_period: Count = 1000

    def defaults(self, problem: Problem) -> Defaults:
        is_scale_free = isinstance(as_optimizer(self.optimizer or "adam"), Adam | RMSProp)
        return Defaults(
            features=MLP(),
            alpha=Decay(start=0.008, power=0.5, scale=1000) if is_scale_free else None,
            epsilon=Decay(start=1.0, power=1.0, floor=0.1, scale=3000),
        )

    def rule(self, parts: Parts) -> Rule:
        batch = self.batch if self.replay else 1
        q = parts.weights(batch)
        if not isinstance(q, Network):
            raise ValueError("DQN needs features=MLP(...); for linear features, use QLearning")
        capacity = max(self.capacity, self.n) if self.replay else self.n
        inputs = batch * q.coder.size
        return DQNRule(
            q,
            parts.experience(capacity),
            self.replay,
            self.target_network,
            self.double and self.target_network,
            1.0 if self.huber else math.inf,
            batch,
            self.n,
            min(self.warmup, capacity) if self.replay else self.n,
            self.target_period,
            parts.rng,
            np.zeros(parts.size, np.float32),
            *(blank(inputs, np.float32), blank(inputs, np.float32)),
            *(blank(batch, np.int64), blank(batch, np.int64), blank(batch, np.int64)),
            *(blank(batch), blank(batch)),
        )


@kernel
class DQNRule(Rule):
    q: Network
    memory: Experience
    replay: Flag
    has_target: Flag
    double: Flag
    huber: float
    """The size that errors are clipped to."""
    batch: Fixed
    n: int
    warmup: int
    target_period: int
    rng: Rng
    target_weights: Floats
    inputs: Floats
    next_inputs: Floats
    first: Ints
    last: Ints
    """The places of each sample's first and last transitions."""
    next_action: Ints
    rewards: Floats
    discounts: Floats

    def learn(self, t: Step) -> None:
        q, memory = self.q, self.memory
        if memory.count % self.target_period == 0:
            copy_words(self.target_weights, q.snapshot())
        memory.add(t)
        if memory.count < self.warmup:
            return
        for k in range(self.batch):
            age = below(self.rng, memory.held()) if self.replay else self.n - 1
            self.gather(k, memory.count - 1 - age)

        now, after = SLOTS, SLOTS + self.batch  # The network's rows for the two halves of a batch.
        if self.double:
            q.forward(q.snapshot(), self.next_inputs, after, self.batch)
            self.pick_next_actions(after)
        valuing = self.target_weights if self.has_target else q.snapshot()
        q.forward(valuing, self.next_inputs, after, self.batch)
        if not self.double:
            self.pick_next_actions(after)
        q.forward(q.snapshot(), self.inputs, now, self.batch)
        for k in range(self.batch):
            action = memory.action[self.first[k]]
            target = self.rewards[k] + self.discounts[k] * q.output(after + k, self.next_action[k])
            delta = clip(target - q.output(now + k, action), -self.huber, self.huber)
            q.blame(now + k, action, delta / self.batch)
        q.step(t.alpha, q.backward(self.inputs, now, self.batch))

    def gather(self, k: int, step: int) -> None:
        """Make the k-th sample: up to n transitions from `step`, within its episode."""
        memory, coder = self.memory, self.q.coder
        first = last = step if step < memory.capacity else step % memory.capacity
        reward, discount = memory.reward[first], memory.discount[first]
        for _ in range(min(self.n, memory.count - step) - 1):
            if memory.ended[last]:
                break
            last = last + 1 if last + 1 < memory.capacity else 0
            reward += discount * memory.reward[last]
            discount *= memory.discount[last]
        self.first[k], self.last[k] = first, last
        self.rewards[k], self.discounts[k] = reward, discount
        start, stop = k * coder.size, (k + 1) * coder.size
        coder.write(memory.states.get(2 * first), self.inputs[start:stop])
        coder.write(memory.states.get(2 * last + 1), self.next_inputs[start:stop])

    def pick_next_actions(self, first_row: int) -> None:
        for k in range(self.batch):
            s = self.memory.states.state(2 * self.last[k] + 1, 0)
            values = self.q.outputs(first_row + k)
            self.next_action[k] = first_largest(values, self.q.actions, s)
