"""Rules that vary their step size or bend the reward, on one state whose feature is 1."""

from typing import Any

import numpy as np
import pytest
from scipy import stats

import rl_triad as rt
from rl_triad.agents import PredictionAgent, Rule
from rl_triad.compiled import Fixed
from rl_triad.mdp import Outcomes

HYSTERETIC, IMPLICIT, CLIPPED, EAGER = range(4)


class Unusual(PredictionAgent):
    kind: int = 0

    def rule(self, parts):
        return UnusualRule(parts.weights(), self.kind)


@rt.kernel
class UnusualRule(Rule):
    w: Any
    kind: Fixed

    def learn(self, t):
        x, alpha = self.w.gradient(t.now), t.alpha
        reward = min(t.reward, 1.0) if self.kind == CLIPPED else t.reward
        delta = reward + t.next_gamma * self.w.value(t.next) - self.w.value(t.now)
        if self.kind == HYSTERETIC and delta < 0:
            alpha = alpha / 4
        if self.kind == IMPLICIT:
            alpha = alpha / (1 + alpha * t.rho * x.dot(x))
        if self.kind == EAGER and reward > 0.5:
            alpha = 3 * alpha
        self.w.step(alpha, t.rho * delta * x)


def problem(reward=(0.0, 1.0), sd=0.0):
    outcomes = Outcomes(0, np.arange(2), 0, reward=np.array(reward), reward_sd=sd)
    return rt.FiniteMDP.from_outcomes(1, 2, outcomes, gamma=0, behavior=(0.5, 0.5))


def expected(kind, mdp, alpha, steps):
    agent = Unusual(kind=kind, alpha=alpha, expected=True)
    return agent.start(mdp).learn(steps=steps).weights.item()


def test_expected_updates_weigh_each_transition_by_its_own_step_size():
    assert expected(HYSTERETIC, problem(), 0.5, 200) == pytest.approx(0.8)  # 1 − w = w/4


def test_steps_that_are_not_in_proportion_to_alpha():
    assert expected(IMPLICIT, problem(), 9.0, 2) == pytest.approx(0.5 * (1 - 0.1**2))
    (method,) = rt.diagnose(problem(), Unusual(kind=IMPLICIT, alpha=9)).values()
    assert (method.max_step_size, method.verdict) == (np.inf, "safe")


def test_a_rule_that_diverges_only_at_small_step_sizes():
    reports = rt.diagnose("ThetaTwoTheta", {"": Unusual(kind=IMPLICIT, alpha=1e-3)})
    assert reports[""].verdict == "diverges"
    assert "at any step size" not in reports.verdict


def test_a_clipped_noisy_reward():
    mdp, mean = problem((1.0, 1.0), sd=2.0), 1 - 2 * stats.norm.pdf(0)
    assert expected(CLIPPED, mdp, 1.0, 1) == pytest.approx(mean, abs=0.01)
    (method,) = rt.diagnose(mdp, Unusual(kind=CLIPPED)).values()
    assert not method.is_exact
    assert abs(method.b.item() - mean) < 3 * 2 / 100_000**0.5
    with pytest.raises(ValueError, match="cannot be followed exactly"):
        rt.predict(mdp, Unusual(kind=CLIPPED), steps=5)


def test_a_rule_that_branches_on_the_reward():
    """A step multiplies w by 1 − α or 1 − 3α, whose product is 1 at α = 4/3."""
    (method,) = rt.diagnose(problem(sd=1e-3), Unusual(kind=EAGER)).values()
    assert method.mean_square_step_size == pytest.approx(0.8, rel=1e-5)
    assert abs(method.almost_sure_step_size - 4 / 3) < 0.02
    estimate = method.rule.estimate()
    assert estimate.G.item() == pytest.approx(2, abs=0.02)
