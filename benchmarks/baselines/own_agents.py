"""Agents as a user would write them, to race against ours and against a bare loop."""

import numpy as np

import rl_triad as rt
from baselines.by_hand import interact
from rl_triad.agents import PredictionAgent, Rule, Traced
from rl_triad.approximation import Approximator, Trace


class OwnTD(Traced, PredictionAgent):
    def rule(self, parts):
        return OwnRule(parts.weights(), parts.trace())


@rt.kernel
class OwnRule(Rule):
    w: Approximator
    trace: Trace

    def learn(self, t):
        delta = t.reward + t.next_gamma * self.w.value(t.next) - self.w.value(t.now)
        z = self.trace.advance(t.rho * t.gamma * t.lam, t.rho * self.w.gradient(t.now))
        self.w.step(t.alpha, delta * z)


class PlainQ:
    def __init__(self, env, rng):
        self.rng, self.table = rng, np.zeros((env.observation_space.n, env.action_space.n))

    def act(self, state):
        q = self.table[state]
        return self.rng.integers(len(q)) if self.rng.random() < 0.1 else q.argmax()

    def update(self, state, action, reward, after, terminated, truncated):
        target = reward + (0 if terminated else 0.99 * self.table[after].max())
        self.table[state, action] += 0.1 * (target - self.table[state, action])


def bare_loop(cls, env, steps):
    """It takes the very steps that seed 0 of a study does."""
    return interact(cls(env, np.random.default_rng(0).spawn(1)[0]), env, steps)
