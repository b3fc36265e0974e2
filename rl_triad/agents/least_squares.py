"""Least-squares methods: no step size and no divergence, at a quadratic cost."""

from typing import Annotated, Any, ClassVar

from rl_triad.agents.actor import Rule, Step
from rl_triad.agents.base import ActionValueAgent, Expectable, PredictionAgent, Traced
from rl_triad.agents.memory import Experience
from rl_triad.agents.parts import Parts
from rl_triad.approximation import Fourier, Tiles
from rl_triad.approximation.least_squares import System, system
from rl_triad.approximation.vectors import MeanGradient
from rl_triad.compiled import copy_words, kernel
from rl_triad.problems import Problem
from rl_triad.settings import checks
from rl_triad.settings.fields import Check, Count, Positive


def _few_features(problem: Problem) -> dict[str, Any]:
    dimensions = getattr(problem.observations, "dimensions", 0)
    if not dimensions:
        return {}
    if dimensions > 4:
        return {"features": Fourier(order=1)}
    return {"features": Tiles(tilings=4, tiles=5) if dimensions <= 2 else Tiles(tilings=2, tiles=2)}


class LSTD(Expectable, Traced, PredictionAgent):
    """Least-squares TD(λ): the TD fixed point of all the data so far (Boyan 2002; Yu 2010).

    z = ρ(γλz + x), A += z(x − γ′x′)ᵀ, b += Rz, w = (A + εI)⁻¹(b + εw₀), with ε the `ridge`.
    """

    unused: ClassVar = ("alpha", "optimizer")
    needs_linear: ClassVar = True

    ridge: Positive = 1e-3

    def defaults(self, problem: Problem) -> dict[str, Any]:
        return _few_features(problem) | {"alpha": 1.0}

    def rule(self, parts: Parts) -> Rule:
        return LSTDRule(parts.linear(system(parts.initial, self.ridge)), parts.trace())

    def mean_update(self, means: Any, task: Any) -> Any:
        return means.lstd(task)


@kernel
class LSTDRule(Rule):
    w: Any
    trace: Any

    def learn(self, t: Step) -> None:
        x = self.w.gradient(t.now)
        z = self.trace.advance(t.rho * t.gamma * t.lam, t.rho * x)
        self.w.store.include(z, x - t.next_gamma * self.w.gradient(t.next), t.reward)


class LSPI(ActionValueAgent):
    """Least-squares policy iteration on remembered transitions (Lagoudakis & Parr 2003).

    A = Σx(x − γ′x̄′)ᵀ + εI, b = ΣRx, w = A⁻¹b, where x̄′ is for the greedy policy.

    That is repeated until the weights settle or, since it can cycle, `iterations` times. It is done
    every `period` steps or, by default, whenever there is a quarter more data.
    """

    unused: ClassVar = ("alpha", "optimizer")
    needs_linear: ClassVar = True

    period: Annotated[Any, Check(checks.optional(checks.whole(1)))] = None
    iterations: Count = 10
    capacity: Count = 50_000
    ridge: Positive = 1e-2

    def defaults(self, problem: Problem) -> dict[str, Any]:
        return _few_features(problem)

    def rule(self, parts: Parts) -> Rule:
        solver = system(parts.initial, self.ridge)
        q = parts.linear(Solved(solver))
        policy, batch = parts.aim_at_greedy(needs_rho=False), parts.experience(self.capacity)
        return LSPIRule(
            q, solver, policy, batch, self.period or 0, self.iterations, self.period or 100
        )


@kernel
class Solved:
    """A system's last solution, which stays put while the next one is being summed."""

    system: System

    def at(self, index: int) -> float:
        return self.system.values[index]

    def snapshot(self) -> Any:
        return self.system.values

    def peak(self) -> float:
        return self.system.peak()


@kernel
class LSPIRule(Rule):
    q: Any
    system: System
    policy: Any
    batch: Experience
    period: int
    iterations: int
    due: int

    def learn(self, t: Step) -> None:
        self.batch.add(t)
        if self.batch.count >= self.due:
            self.due += self.period or max(100, self.batch.held() // 4)
            for _ in range(self.iterations):
                self.evaluate_policy()
                if self.system.solve() <= 1e-9 * self.system.peak():
                    break
            # What the remembered transitions no longer speak of keeps its value.
            copy_words(self.system.initial, self.system.values)

    def evaluate_policy(self) -> None:
        q, batch = self.q, self.batch
        self.system.clear()
        for k in range(batch.held()):
            x, after = q.gradient(batch.before(k), batch.action[k]), batch.after(k)
            next_x = MeanGradient(q, after, self.policy.probabilities(after))
            self.system.include(x, x - batch.discount[k] * next_x, batch.reward[k])
