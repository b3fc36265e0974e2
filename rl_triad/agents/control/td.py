"""Temporal-difference control. All make Δw = αδz, and differ in δ's target and z's decay.

"The Book" is Sutton & Barto, Reinforcement Learning: An Introduction, 2018.
"""

from typing import ClassVar

from rl_triad.agents.prediction.td import TrueOnlineRule
from rl_triad.approximation import Approximator, Trace
from rl_triad.compiled import kernel
from rl_triad.learning.agent import ActionValueAgent
from rl_triad.problems import Problem
from rl_triad.rules import Defaults, Parts, Policy, Roles, Rule, Step
from rl_triad.rules.settings import Lambda, Traced


class Sarsa(Traced, ActionValueAgent):
    """On-policy control: the target is q(S′, A′), and z = γλz + x (Book, section 12.7).

    Given a `target` that it does not follow, it is Expected Sarsa.
    """

    def rule(self, parts: Parts) -> Rule:
        if parts.is_off_policy or self.expected:
            return expected_sarsa(parts)
        return SarsaRule(*parts.traced_weights(by_lambda=True))


@kernel
class SarsaRule(Rule):
    is_on_policy: ClassVar = True
    needs_next_action: ClassVar = True
    q: Approximator
    trace: Trace

    def learn(self, t: Step) -> None:
        q = self.q
        delta = t.reward + t.next_gamma * q.value(t.next, t.next_action) - q.value(t.now, t.action)
        z = self.trace.advance(t.gamma * t.lam, q.gradient(t.now, t.action))
        q.step(t.alpha, delta * z)


class ExpectedSarsa(Traced, ActionValueAgent):
    """Sarsa with the target Σ π(a|S′) q(S′, a), and z = γλρz + x (Book, section 6.6)."""

    def rule(self, parts: Parts) -> Rule:
        return expected_sarsa(parts)


def expected_sarsa(parts: Parts) -> Rule:
    return ExpectedSarsaRule(*parts.traced_weights(by_lambda=True), parts.target_policy)


@kernel
class ExpectedSarsaRule(Rule):
    q: Approximator
    trace: Trace
    policy: Policy

    def learn(self, t: Step) -> None:
        q = self.q
        delta = t.reward + t.next_gamma * self.policy.expected(q, t.next) - q.value(t.now, t.action)
        z = self.trace.advance(t.gamma * t.lam * self.kept(t), q.gradient(t.now, t.action))
        q.step(t.alpha, delta * z)

    def kept(self, t: Step) -> float:
        return t.rho


class QLearning(Traced, ActionValueAgent):
    """Off-policy control: the target is max q(S′, ·), and exploring cuts the trace (Watkins 1989).

    Given a `target`, it is Expected Sarsa.
    """

    def rule(self, parts: Parts) -> Rule:
        if self.target is not None:
            return expected_sarsa(parts)
        return QLearningRule(*parts.traced_weights(by_lambda=True))


@kernel
class QLearningRule(Rule):
    q: Approximator
    trace: Trace

    def learn(self, t: Step) -> None:
        q = self.q
        delta = t.reward + t.next_gamma * q.best(t.next) - q.value(t.now, t.action)
        was_greedy = self.trace.remembers and q.value(t.now, t.action) == q.best(t.now)
        z = self.trace.advance(t.gamma * t.lam * was_greedy, q.gradient(t.now, t.action))
        q.step(t.alpha, delta * z)


class TreeBackup(Traced, ActionValueAgent):
    """Expected Sarsa toward the greedy policy or `target`, with z = γλπ(A|S)z + x (Book, 12.10)."""

    def rule(self, parts: Parts) -> Roles:
        rule = TreeBackupRule(*parts.traced_weights(by_lambda=True), parts.greedy_policy)
        return Roles(rule, target=parts.greedy_policy, needs_rho=False)


@kernel
class TreeBackupRule(ExpectedSarsaRule):
    def kept(self, t: Step) -> float:
        return self.policy.probability(t.now, t.action) if self.trace.remembers else 0.0


class Retrace(Traced, ActionValueAgent):
    """As tree backup, but cutting less: z = γλ min(1, ρ)z + x (Munos et al. 2016)."""

    def rule(self, parts: Parts) -> Roles:
        rule = RetraceRule(*parts.traced_weights(by_lambda=True), parts.greedy_policy)
        return Roles(rule, target=parts.greedy_policy)


@kernel
class RetraceRule(ExpectedSarsaRule):
    def kept(self, t: Step) -> float:
        return min(1.0, t.rho)


class TrueOnlineSarsa(ActionValueAgent):
    """True online TD(λ) on the features of (S, A) (Book, section 12.7)."""

    unused: ClassVar = ("optimizer",)
    needs_linear: ClassVar = True

    lam: Lambda = 0.0

    def defaults(self, problem: Problem) -> Defaults:
        return Defaults(behavior=self.target)

    def rule(self, parts: Parts) -> Rule:
        if parts.is_off_policy:
            raise ValueError("TrueOnlineSarsa is on-policy; for another target, use Retrace")
        return TrueOnlineSarsaRule(*parts.traced_weights(by_lambda=True))


@kernel
class TrueOnlineSarsaRule(TrueOnlineRule):
    is_on_policy: ClassVar = True
    needs_next_action: ClassVar = True

    def learn(self, t: Step) -> None:
        self.update(t, t.action, t.next_action, 1.0)
