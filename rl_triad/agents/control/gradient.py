"""Gradient-TD control: TDC and TDRC on action values, toward the greedy policy or a `target`."""

from typing import Annotated

import numpy as np

from rl_triad.approximation import Approximator, MeanGradient, Trace
from rl_triad.compiled import Flag, kernel
from rl_triad.learning.agent import ActionValueAgent
from rl_triad.rules import Parts, Policy, Roles, Rule, Step
from rl_triad.rules.settings import Lambda
from rl_triad.settings import checks
from rl_triad.settings.fields import Check, NonNegative


class GreedyGQ(ActionValueAgent):
    """Q-learning with TDC's correction, stable for a fixed behaviour (Maei et al. 2010).

    z = γλρz + x, Δw = α(δz − γ′(1 − λ′)(z·h)x̄′), Δh = ηα(δz − (h·x)x)

    η is by default 1 for a fixed behaviour, and otherwise 0.01: a quick h undoes the optimism that
    an ε-greedy agent explores by.
    """

    lam: Lambda = 0.0
    eta: Annotated[float | None, Check(checks.optional(checks.non_negative))] = None

    def rule(self, parts: Parts) -> Roles:
        usual = 0.01 if parts.behavior is None else 1.0
        return _rule(parts, usual if self.eta is None else self.eta, 0.0)


class QRC(GreedyGQ):
    """Greedy-GQ with −ηαβh added to Δh (Ghiassian et al. 2020).

    On a network, h is a linear head on the last hidden layer, and sends no gradient back.
    """

    eta: NonNegative = 1.0
    beta: NonNegative = 1.0

    def rule(self, parts: Parts) -> Roles:
        return _rule(parts, self.eta, self.beta)


def _rule(parts: Parts, eta: float, beta: float) -> Roles:
    q = parts.weights()
    h = parts.second_weights(shrinks=beta > 0)
    traces = parts.trace(by_lambda=True), parts.trace(h, by_lambda=True)
    rule = GQRule(q, h, *traces, parts.greedy_policy, eta, beta > 0, beta)
    return Roles(rule, target=parts.greedy_policy, needs_rho=bool(np.any(parts.lam)))


@kernel
class GQRule(Rule):
    q: Approximator
    h: Approximator
    trace: Trace
    h_trace: Trace
    """The same as `trace`, unless q is a network."""
    policy: Policy
    eta: float
    shrinks: Flag
    beta: float

    def learn(self, t: Step) -> None:
        q, h, decay = self.q, self.h, t.gamma * t.lam * t.rho
        delta = t.reward + t.next_gamma * self.policy.expected(q, t.next) - q.value(t.now, t.action)
        x = h.gradient(t.now, t.action)
        z = self.trace.advance(decay, q.gradient(t.now, t.action))
        y = self.h_trace.advance(decay, x)
        next_x = MeanGradient(q, t.next, self.policy.probabilities(t.next))
        correction = t.next_gamma * (1.0 - t.next_lam) * h.dot(y) * next_x
        if self.shrinks:
            h.step(self.eta * t.alpha, -self.beta * h.itself() + delta * y - h.dot(x) * x)
        else:
            h.step(self.eta * t.alpha, delta * y - h.dot(x) * x)
        q.step(t.alpha, delta * z - correction)
