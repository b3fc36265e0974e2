"""n-step bootstrapping (Sutton & Barto 2018, chapter 7)."""

from typing import Annotated, Any, ClassVar

from rl_triad.agents.actor import Rule, Step
from rl_triad.agents.base import ActionValueAgent, PredictionAgent
from rl_triad.agents.memory import Experience
from rl_triad.agents.parts import Parts
from rl_triad.compiled import kernel
from rl_triad.settings import checks
from rl_triad.settings.fields import Check

Steps = Annotated[int, Check(checks.whole(1, 100_000))]


class NStepTD(PredictionAgent):
    """TD whose target is n rewards and then an estimate.

    Δw = αW(G − v)x, where G = R₁ + γR₂ + … + γⁿv(Sₙ) and W is the product of the n ratios.
    """

    n: Steps = 4

    def defaults(self, problem: Any) -> dict[str, Any]:
        return {"share": 0.05 / self.n}

    def rule(self, parts: Parts) -> Rule:
        return NStepRule(parts.weights(), parts.experience(self.n))


class NStepSarsa(ActionValueAgent):
    """n-step TD on action values. Given another `target`, the estimate at the end is its mean."""

    n: Steps = 4

    def rule(self, parts: Parts) -> Rule:
        common = parts.weights(), parts.experience(self.n)
        if parts.is_off_policy:
            return NStepExpectedRule(*common, parts.target_policy)
        return NStepSarsaRule(*common)


@kernel
class NStepRule(Rule):
    of_actions: ClassVar = False
    w: Any
    recent: Experience

    def estimate(self, t: Step) -> float:
        return self.w.value(t.next)

    def learn(self, t: Step) -> None:
        recent, n = self.recent, self.recent.capacity
        if t.first:
            recent.count = 0
        recent.add(t)
        # A step is learned from n steps later; at the episode's end, all that are left are.
        oldest, estimate = recent.count - n, self.estimate(t)
        for step in range(max(oldest, 0), recent.count if t.ended else oldest + 1):
            self.update(step, estimate, t.alpha)

    def update(self, step: int, G: float, alpha: float) -> None:
        w, recent = self.w, self.recent
        W, place = 1.0, recent.count % recent.capacity
        for later in range(recent.count - 1, step - 1, -1):
            place = (place if place else recent.capacity) - 1
            G = recent.reward[place] + recent.discount[place] * G
            if later > step or not self.of_actions:
                W *= recent.rho[place]
        then, action = recent.before(place), recent.action[place] if self.of_actions else 0
        w.step(alpha, W * (G - w.value(then, action)) * w.gradient(then, action))


@kernel
class NStepSarsaRule(NStepRule):
    of_actions: ClassVar = True
    needs_next_action: ClassVar = True

    def estimate(self, t: Step) -> float:
        return self.w.value(t.next, t.next_action)


@kernel
class NStepExpectedRule(NStepRule):
    of_actions: ClassVar = True
    policy: Any

    def estimate(self, t: Step) -> float:
        return self.policy.expected(self.w, t.next)
