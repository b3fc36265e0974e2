"""ABTD(ζ): off-policy TD whose trace has no ratios (Mahmood, Yu & Sutton 2017), for state values.

rl-triad run Collision -a 'agents/abtd.py:ABTD(zeta=[0.1, 0.5, 0.9])' --steps 20000
"""

import numpy as np

import rl_triad as rt
from rl_triad.agents import Policy, PredictionAgent, Rule
from rl_triad.approximation import Approximator, Trace


class ABTD(PredictionAgent):
    zeta: float = 0.5

    def rule(self, parts):
        larger = np.maximum(parts.target, parts.behavior)
        least, most = 1 / larger.max(), 1 / larger[larger > 0].min()
        xi = 2 * self.zeta * least + max(0, 2 * self.zeta - 1) * (most - 2 * least)
        policies = parts.target_policy, parts.behavior_policy
        return ABTDRule(parts.weights(), parts.trace(), *policies, float(xi))


@rt.kernel
class ABTDRule(Rule):
    w: Approximator
    trace: Trace
    target: Policy
    behavior: Policy
    xi: float
    kept: float = 0.0  # νπ, of the step before

    def learn(self, t):
        delta = t.reward + t.next_gamma * self.w.value(t.next) - self.w.value(t.now)
        z = self.trace.advance(t.gamma * self.kept, self.w.gradient(t.now))
        self.w.step(t.alpha, t.rho * delta * z)
        pi, b = self.target.probability(t.now, t.action), self.behavior.probability(t.now, t.action)
        self.kept = min(self.xi, 1 / max(pi, b)) * pi
