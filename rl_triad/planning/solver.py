"""`solve`: choosing a method, running it, and proving how close it came."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from rl_triad.compiled import Floats, Ints
from rl_triad.mdp import FiniteMDP
from rl_triad.planning import average, iterative, policy_iteration
from rl_triad.planning.linear import is_local
from rl_triad.planning.operators import backup, discount, policy_matrix
from rl_triad.planning.policy_iteration import proper_actions, toward_exits
from rl_triad.planning.solution import ROUNDING, Solution
from rl_triad.planning.sweeps import Sweeps, rows_of
from rl_triad.problems import as_mdp
from rl_triad.settings import checks

METHODS = (
    "auto",
    "value-iteration",
    "in-place-value-iteration",
    "policy-iteration",
    "modified-policy-iteration",
    "asynchronous-policy-iteration",
)
OBJECTIVES = ("discounted", "total", "average")

DEFAULT_TOL = 1e-6
SMALL = 1000
"""Up to this many states, policy iteration is done before compiled code could even load."""


def solve(
    problem: Any,
    gamma: float | None = None,
    *,
    method: str = "auto",
    tol: float | None = None,
    objective: str | None = None,
    max_iterations: int = 100_000,
    initial_policy: Any = None,
) -> Solution:
    """The optimal values and actions of a finite problem, to within `tol`.

    `tol` is 1e-6 by default, or as near to that as rounding allows. `objective` is "discounted", or
    "total" when γ is 1. Total reward is the best among policies that end their episodes.
    `initial_policy` is where policy iteration starts.
    """
    mdp = as_mdp(problem)
    objective = checks.checked("objective", checks.optional(checks.one_of(*OBJECTIVES)), objective)
    if objective in ("total", "average"):
        if gamma not in (None, 1):
            raise ValueError(f"the {objective} objective has no discount; leave gamma unset")
        gamma = 1.0
    gamma = discount(mdp, gamma)
    if objective == "discounted" and gamma == 1:
        raise ValueError("the discounted objective needs a gamma below 1")
    solver = _Solver(
        mdp,
        objective or ("total" if gamma == 1 else "discounted"),
        gamma,
        checks.checked("method", checks.one_of(*METHODS), method),
        checks.checked("tol", checks.optional(checks.positive), tol),
        checks.checked("max_iterations", checks.whole(1), max_iterations),
        None if initial_policy is None else policy_matrix(mdp, initial_policy) > 0,
    )
    return solver.solve()


def policy_iteration_rounds(
    problem: Any, gamma: float | None = None, initial_policy: Any = None
) -> Iterator[policy_iteration.Round]:
    """Each policy that policy iteration tries (`actions`), with its values (`v` and `q`)."""
    mdp = as_mdp(problem)
    gamma = discount(mdp, gamma)
    preferred = None if initial_policy is None else policy_matrix(mdp, initial_policy) > 0
    return policy_iteration.rounds(mdp, gamma, _first_actions(mdp, gamma, preferred))


def _first_actions(mdp: FiniteMDP, gamma: float, preferred: Any) -> Ints:
    if gamma == 1:
        return proper_actions(mdp, preferred)
    return toward_exits(mdp, mdp.allowed)[0] if preferred is None else preferred.argmax(1)


@dataclass
class _Solver:
    mdp: FiniteMDP
    objective: str
    gamma: float
    method: str
    tol: float | None
    max_iterations: int
    preferred: Any
    residuals: list[float] = field(default_factory=list)

    def solve(self) -> Solution:
        mdp, gamma = self.mdp, self.gamma
        budget = self.max_iterations
        if self.method == "policy-iteration" or (self.method == "auto" and self._suits_policies()):
            return self._by_policies("policy-iteration")
        if self.objective == "average":
            if self.method != "value-iteration":
                raise ValueError(
                    "for average reward, method is value-iteration or policy-iteration"
                )
            iterates = iterative.relative(mdp)
        elif self.method == "auto":
            iterates, budget = self._fastest()
        elif self.method == "asynchronous-policy-iteration":
            iterates = iterative.asynchronous(mdp, gamma, self._start(rising=True))
        elif self.method == "modified-policy-iteration":
            iterates = iterative.synchronous(mdp, gamma, self._start(rising=gamma == 1), 20)
        elif self.method == "in-place-value-iteration":
            iterates = iterative.in_place(mdp, gamma, self._start(rising=False))
        else:
            iterates = iterative.synchronous(mdp, gamma, self._start(rising=False), 0)
        return self._by_values(iterates, min(budget, self.max_iterations))

    def _suits_policies(self) -> bool:
        has_bound = self.objective == "discounted" or (self.objective == "total" and self._costs())
        return self.mdp.states <= SMALL or not has_bound

    def _fastest(self) -> tuple[iterative.Iterates, int]:
        """A sweeping method, and how long to give it before turning to policy iteration."""
        mdp, gamma = self.mdp, self.gamma
        origins = np.flatnonzero(~mdp.terminal) if mdp.terminated.any() else np.arange(mdp.states)
        if len(origins) and is_local(mdp.offsets[:: mdp.actions], mdp.next_state, origins):
            worst = min(0.0, mdp.mean_reward.min())
            floor = worst * (mdp.states if gamma == 1 else 1 / (1 - gamma))
            enough = self._wanted() / self._horizon(floor / 100 if gamma == 1 else floor) / 2
            return iterative.outward(mdp, gamma, floor, enough), 1000
        return iterative.synchronous(mdp, gamma, self._start(rising=False), 8, True), 30

    def _start(self, rising: bool) -> Floats:
        """Zeros, or values from which backups can only rise, where that is needed to converge."""
        mdp = self.mdp
        if self.gamma < 1:
            return np.full(mdp.states, rising * min(0.0, mdp.mean_reward.min()) / (1 - self.gamma))
        rounds = policy_iteration.rounds(mdp, 1.0, proper_actions(mdp))
        if self._costs() and not rising:
            return np.zeros(mdp.states)
        first = next(rounds)
        if (mdp.mean_reward[mdp.ending == 0] > 0).any():
            list(rounds)  # This refuses a loop that pays, on which backups would rise for ever.
        return first.v.copy() if mdp.mean_reward.min() < 0 else np.zeros(mdp.states)

    def _costs(self) -> tuple[float, float] | None:
        """c > 0 and M such that every policy has v ≤ M − c × its expected number of steps."""
        mdp = self.mdp
        reward, ending = mdp.mean_reward[mdp.allowed], mdp.ending[mdp.allowed]
        cost = -reward[ending == 0].max(initial=-1.0)
        if cost <= 0 or not ending.any():
            return None
        return cost, ((reward + cost)[ending > 0] / ending[ending > 0]).max()

    def _horizon(self, lowest_value: float, residual: float = 0.0) -> float:
        """How many times over a residual can add up in the error of v."""
        if self.gamma < 1:
            return 1 / (1 - self.gamma)
        cost, most = (self.objective == "total" and self._costs()) or (0.0, 0.0)
        return max(1.0, (most - lowest_value) / (cost - residual)) if cost > residual else np.inf

    def _wanted(self) -> float:
        return self.tol or DEFAULT_TOL

    def _rounding(self, v: Floats) -> float:
        return float(ROUNDING * (np.abs(self.mdp.mean_reward).max() + np.abs(v).max()))

    def _by_values(self, iterates: iterative.Iterates, budget: int) -> Solution:
        mdp = self.mdp
        enough = self._wanted() * (1 - self.gamma or 1)
        for count, (residual, values) in enumerate(itertools.islice(iterates, budget), 1):
            self.residuals.append(residual)
            if residual > enough and (count % 50 or residual > self._rounding(values())):
                continue
            v = values()
            horizon, rounding = self._horizon(v.min(), residual), self._rounding(v)
            if horizon == np.inf or residual <= rounding:
                break
            if (residual + rounding) * horizon <= self._wanted():
                q, actions, residual = self._backed_up(v)
                bound = (residual + rounding) * self._horizon(v.min(), residual)
                if bound <= self._wanted():
                    return self._solution(self.method, v, q, actions, bound)
            enough = min(self._wanted() / horizon, 0.9 * residual)
        else:
            v = values()
            if self.method != "auto" or budget == self.max_iterations:
                raise self._unfinished(np.abs(backup(mdp, v, self.gamma).max(1) - v))
        # Backups alone prove nothing more. The greedy policy's exact values settle it.
        q = backup(mdp, v, self.gamma)
        margin = 2 * residual if self.objective == "total" else 0.0
        self.preferred = q >= q.max(1, keepdims=True) - margin - self._rounding(v)
        return self._by_policies(self.method)

    def _backed_up(self, v: Floats) -> tuple[Floats, Ints, float]:
        sweeps = Sweeps(rows_of(self.mdp), self.gamma, v, in_place=False)
        least, most, _ = sweeps.improve(0, len(v), 0.0)
        return sweeps.q.reshape(len(v), -1), sweeps.choice.astype(np.int64), max(most, -least)

    def _by_policies(self, method: str) -> Solution:
        mdp = self.mdp
        if self.objective == "average":
            actions = _first_actions(mdp, 0.0, self.preferred)
            for best in self._limited(average.rounds(mdp, actions)):
                self.residuals.append(best.residual)
            bound = best.residual + self._rounding(best.bias)
            return self._solution(method, best.bias, best.q, best.actions, bound, best.gain)
        actions = _first_actions(mdp, self.gamma, self.preferred)
        for last in self._limited(policy_iteration.rounds(mdp, self.gamma, actions)):
            self.residuals.append(np.abs(last.q.max(1) - last.v).max())
        bound = (self.residuals[-1] + self._rounding(last.v)) * last.horizon
        return self._solution(method, last.v + 0.0, last.q, last.actions, bound)

    def _limited(self, rounds: Iterator[Any]) -> Iterator[Any]:
        for count, latest in enumerate(rounds):
            if count == self.max_iterations:
                states = np.arange(self.mdp.states)
                raise self._unfinished(np.abs(latest.q.max(1) - latest.q[states, latest.actions]))
            yield latest

    def _unfinished(self, changes: Floats) -> ValueError:
        return ValueError(
            f"{self.method} did not converge in {self.max_iterations:,} iterations: the value of "
            f"state {self.mdp.state_name(changes.argmax())} is still moving by "
            f"{changes.max():.3g}; raise max_iterations or tol, or try another method"
        )

    def _solution(
        self, method: str, v: Floats, q: Floats, actions: Ints, bound: float, gain: Any = None
    ) -> Solution:
        if not bound <= (self.tol or max(DEFAULT_TOL, 1e-3 * np.abs(v).max())):
            worst = np.abs(v).argmax()
            raise ValueError(
                f"rounding leaves an error of up to {bound:.2g}, as the value of state "
                f"{self.mdp.state_name(worst)} is {v[worst]:.3g}; raise tol, or lower gamma"
            )
        asked, residuals = (self.mdp, self.objective, self.gamma), np.array(self.residuals)
        return Solution(*asked, method, v, q, actions, float(bound), residuals, gain)
