"""TD(λ) with clipped errors, at built-in speed on any features and optimizer. Copy it.

rl-triad check agents/compiled_td.py:ClippedTD
rl-triad run Collision -a TD -a 'agents/compiled_td.py:ClippedTD(limit=[0.1, 1])' --steps 20000
"""

import rl_triad as rt
from rl_triad.agents import PredictionAgent, Rule, Traced
from rl_triad.approximation import Approximator, Trace


class ClippedTD(Traced, PredictionAgent):
    limit: float = 1.0

    def rule(self, parts):
        return ClippedRule(parts.weights(), parts.trace(), self.limit)


@rt.kernel
class ClippedRule(Rule):
    w: Approximator
    trace: Trace
    limit: float

    def learn(self, t):
        delta = t.reward + t.next_gamma * self.w.value(t.next) - self.w.value(t.now)
        z = self.trace.advance(t.rho * t.gamma * t.lam, t.rho * self.w.gradient(t.now))
        self.w.step(t.alpha, min(max(delta, -self.limit), self.limit) * z)
