"""Temporal-difference prediction, and its variants that reweight the trace."""

from typing import Any, ClassVar

from rl_triad.agents.actor import Rule, Step
from rl_triad.agents.base import PredictionAgent, Traced
from rl_triad.agents.parts import Parts
from rl_triad.compiled import kernel


def td_error(v: Any, t: Step) -> float:
    """δ = R + γv(S′) − v(S)"""
    return t.reward + t.next_gamma * v.value(t.next) - v.value(t.now)


class TD(Traced, PredictionAgent):
    """Semi-gradient TD(λ): z = ρ(γλz + x), Δw = αδz (Sutton & Barto 2018, section 12.9)."""

    lane_settings: ClassVar = ("alpha", "lam")

    def rule(self, parts: Parts) -> Rule:
        return TDRule(*parts.traced_weights())


@kernel
class TDRule(Rule):
    w: Any
    trace: Any

    def learn(self, t: Step) -> None:
        delta = td_error(self.w, t)
        z = self.trace.advance(t.rho * t.gamma * t.lam, t.rho * self.w.gradient(t.now))
        self.w.step(t.alpha, delta * z)
