"""Gradient-TD prediction. A second weight vector h, with step size ηα, estimates the TD error."""

from typing import Any, ClassVar

from rl_triad.agents.actor import Rule, Step
from rl_triad.agents.base import PredictionAgent, Traced
from rl_triad.agents.parts import Parts
from rl_triad.agents.td import td_error
from rl_triad.compiled import Real, kernel
from rl_triad.settings.fields import NonNegative


class TDC(Traced, PredictionAgent):
    """TD with gradient correction, also called GTD(λ) (Sutton & Barto 2018, section 12.11).

    Δw = α(δz − γ(1 − λ)(z·h)x′), Δh = ηα(δz − (h·x)x)
    """

    lane_settings: ClassVar = ("alpha", "lam", "eta")

    eta: NonNegative = 1.0

    def rule(self, parts: Parts) -> Rule:
        return TDCRule(parts.weights(), parts.weights(zero=True), parts.trace(), self.eta)


@kernel
class TDCRule(Rule):
    w: Any
    h: Any
    trace: Any
    eta: Real

    def learn(self, t: Step) -> None:
        w, h = self.w, self.h
        x, next_x = w.gradient(t.now), w.gradient(t.next)
        delta = td_error(w, t)
        z = self.trace.advance(t.rho * t.gamma * t.lam, t.rho * x)
        w.step(t.alpha, delta * z - t.next_gamma * (1.0 - t.next_lam) * h.dot(z) * next_x)
        h.step(self.eta * t.alpha, delta * z - h.dot(x) * x)
