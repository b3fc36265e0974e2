"""Temporal-difference control. All three make Δw = αδz, and differ in δ's target and z's decay."""

from typing import Any, ClassVar

from rl_triad.agents.actor import Rule, Step
from rl_triad.agents.base import ActionValueAgent, Traced
from rl_triad.agents.parts import Parts
from rl_triad.compiled import kernel


class ExpectedSarsa(Traced, ActionValueAgent):
    """Expected Sarsa(λ): the target is Σ π(a|S′) q(S′, a) (Sutton & Barto 2018, section 6.6)."""

    def rule(self, parts: Parts) -> Rule:
        return expected_sarsa(parts)


class Sarsa(Traced, ActionValueAgent):
    """Sarsa(λ): the target is q(S′, A′) (Sutton & Barto 2018, section 12.7).

    Given a `target` that it does not follow, it is Expected Sarsa.
    """

    def rule(self, parts: Parts) -> Rule:
        return expected_sarsa(parts) if parts.is_off_policy else SarsaRule(*parts.traced_weights())


class QLearning(Traced, ActionValueAgent):
    """Watkins's Q(λ): the target is max q(S′, ·), and exploring cuts the trace (Watkins 1989).

    Given a `target`, it is Expected Sarsa.
    """

    def rule(self, parts: Parts) -> Rule:
        if self.target is not None:
            return expected_sarsa(parts)
        return QLearningRule(*parts.traced_weights())


def expected_sarsa(parts: Parts) -> Rule:
    return ExpectedSarsaRule(*parts.traced_weights(), parts.target_policy)


def is_greedy(q: Any, t: Step) -> bool:
    return q.value(t.now, t.action) == q.best(t.now)


@kernel
class SarsaRule(Rule):
    needs_next_action: ClassVar = True
    q: Any
    trace: Any

    def learn(self, t: Step) -> None:
        q = self.q
        delta = t.reward + t.next_gamma * q.value(t.next, t.next_action) - q.value(t.now, t.action)
        z = self.trace.advance(t.gamma * t.lam, q.gradient(t.now, t.action))
        q.step(t.alpha, delta * z)


@kernel
class ExpectedSarsaRule(Rule):
    q: Any
    trace: Any
    policy: Any

    def learn(self, t: Step) -> None:
        q = self.q
        delta = t.reward + t.next_gamma * self.policy.expected(q, t.next) - q.value(t.now, t.action)
        z = self.trace.advance(t.gamma * t.lam * t.rho, q.gradient(t.now, t.action))
        q.step(t.alpha, delta * z)


@kernel
class QLearningRule(Rule):
    q: Any
    trace: Any

    def learn(self, t: Step) -> None:
        q = self.q
        delta = t.reward + t.next_gamma * q.best(t.next) - q.value(t.now, t.action)
        keep = self.trace.remembers and is_greedy(q, t)
        z = self.trace.advance(t.gamma * t.lam * keep, q.gradient(t.now, t.action))
        q.step(t.alpha, delta * z)
