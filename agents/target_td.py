"""TD(0) that bootstraps from a copy of its weights, renewed every `period` steps.

rl-triad run Baird -a 'agents/target_td.py:TargetTD(period=[1, 1000])' --steps 20000
"""

import rl_triad as rt
from rl_triad.agents import PredictionAgent, Rule
from rl_triad.approximation import Approximator


class TargetTD(PredictionAgent):
    period: int = 100

    def rule(self, parts):
        w = parts.weights()
        return TargetRule(w, parts.copy_of(w), self.period)


@rt.kernel
class TargetRule(Rule):
    w: Approximator
    target: Approximator
    period: int
    steps: int = 0

    def learn(self, t):
        delta = t.reward + t.next_gamma * self.target.value(t.next) - self.w.value(t.now)
        self.w.step(t.alpha, t.rho * delta * self.w.gradient(t.now))
        self.steps += 1
        if self.steps % self.period == 0:
            self.target.assign(self.w.vector())
