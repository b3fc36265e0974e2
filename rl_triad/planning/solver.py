"""`solve`: checking what is asked, running a method, and reporting what it proved."""

import dataclasses
import time
import warnings
from collections.abc import Iterator

import numpy as np

from rl_triad.compiled import Floats
from rl_triad.planning import methods, policy_iteration
from rl_triad.planning.backward import backward_induction
from rl_triad.planning.goal import Answer, Goal, Iterate
from rl_triad.planning.history import MAX_ENTRIES, History
from rl_triad.planning.objectives import objective_and_discount, posed, without_horizon
from rl_triad.planning.operators import backup
from rl_triad.planning.policies import Policy, policy_matrix
from rl_triad.planning.reachability import unreachable_goal
from rl_triad.planning.solution import Solution
from rl_triad.problems import as_mdp
from rl_triad.settings import checks

DEFAULT_TOL = 1e-6


def solve(
    problem: object,
    gamma: float | None = None,
    *,
    method: str = "auto",
    tol: float | None = None,
    objective: str | None = None,
    horizon: int | None = None,
    minimize: bool | None = None,
    max_iterations: int = 100_000,
    initial_policy: Policy | None = None,
    history: bool = False,
    stop_after: int | None = None,
) -> Solution:
    """The optimal values and actions of a finite problem, to within `tol`.

    `tol` is 1e-6 by default, or as near to that as rounding allows. `objective` is "discounted", or
    "total" when γ is 1. Total reward is the best among policies that end their episodes.
    `horizon` is by default the model's. `minimize` takes the model's rewards for costs.

    Every method starts from `initial_policy`, if given. `history` keeps each iteration, and
    `stop_after` returns what so many have found.
    """
    mdp = posed(as_mdp(problem), horizon, minimize)
    tol = checks.checked("tol", checks.optional(checks.positive), tol)
    goal = Goal(mdp, *objective_and_discount(mdp, objective, gamma), tol or DEFAULT_TOL)
    method = checks.checked("method", checks.one_of(*methods.METHODS), method)
    log = _Log(
        goal,
        checks.checked("history", checks.switch, history),
        checks.checked("max_iterations", checks.whole(1), max_iterations),
        checks.checked("stop_after", checks.optional(checks.whole(1)), stop_after),
    )
    if steps := mdp.time_limit if horizon is None else mdp.horizon:
        if method not in ("auto", "value-iteration") or initial_policy is not None or stop_after:
            raise ValueError(
                "a horizon is solved by backward induction, which takes no other method, "
                "initial_policy or stop_after"
            )
        solution = log.backward(steps)
    else:
        solution = log.run(method, _initial(goal, initial_policy))
    if solution.converged:
        _check_bound(solution, tol)
    if note := unreachable_goal(mdp, solution.answer.trapped):
        warnings.warn(note, stacklevel=2)
        solution = dataclasses.replace(solution, note=note)
    return solution


def policy_iteration_rounds(
    problem: object, gamma: float | None = None, initial_policy: Policy | None = None
) -> Iterator[policy_iteration.Round]:
    """Each policy that policy iteration tries (`actions`), with its values (`v` and `q`)."""
    mdp = without_horizon(as_mdp(problem), "policy iteration")
    goal = Goal(mdp, *objective_and_discount(mdp, None, gamma), DEFAULT_TOL)
    initial = _initial(goal, initial_policy)
    start = policy_iteration.textbook_start(goal) if initial is None else initial
    rounds = policy_iteration.rounds(mdp, goal.gamma, start)
    return (found._replace(v=mdp.sign * found.v, q=mdp.sign * found.q) for found in rounds)


def _initial(goal: Goal, policy: Policy | None) -> Floats | None:
    if policy is None:
        return None
    matrix = policy_matrix(goal.mdp, policy, "initial_policy")
    if goal.objective == "total":
        policy_iteration.proper_actions(goal.mdp)  # The model's own fault comes first.
        trapped = policy_iteration.toward_exits(goal.mdp, matrix > 0)[1]
        if trapped.any():
            raise ValueError(
                f"initial_policy never ends from state {goal.mdp.state_name(trapped.argmax())}, so "
                "with gamma = 1 it has no values; give one that ends, or a gamma below 1"
            )
    return matrix


def _check_bound(solution: Solution, tol: float | None) -> None:
    bound = solution.error_bound
    if bound <= (tol or DEFAULT_TOL):
        return
    worst = np.abs(solution.v).argmax()
    size = np.abs(solution.v if solution.gain is None else solution.gain).max()
    if tol or not bound <= 1e-3 * size:
        raise ValueError(
            f"rounding leaves an error of up to {bound:.2g}, as the value of state "
            f"{solution.mdp.state_name(worst)} is {solution.v[worst]:.3g}; "
            "raise tol, or lower gamma"
        )


class _Log:
    """Runs a method, and notes what each iteration does."""

    def __init__(
        self, goal: Goal, keeps: bool, max_iterations: int, stop_after: int | None
    ) -> None:
        self.goal, self.keeps = goal, keeps
        self.max_iterations, self.stop_after = max_iterations, stop_after
        self.residuals: list[float] = []
        self.kept: list[tuple[Floats, np.ndarray, float]] = []
        self.began = time.perf_counter()

    def run(self, method: str, initial: Floats | None) -> Solution:
        iterates = methods.begin(self.goal, method, initial)
        if method == "auto" and methods.is_small(self.goal):
            method = "policy-iteration"
        last = min(self.max_iterations, self.stop_after or self.max_iterations)
        try:
            for _ in range(last):
                self.add(latest := next(iterates))
            v = latest.values()
            next(iterates)  # It may have finished with the last.
        except StopIteration as stop:
            return self.solution(method, stop.value)
        if last == self.stop_after:
            return self.solution(method, methods.bracket(self.goal, v), converged=False)
        raise self.unfinished(method, v)

    def backward(self, horizon: int) -> Solution:
        answers = []
        for answer, change in backward_induction(self.goal, horizon):
            answers.append(answer)
            assert answer.v is not None
            self.add(Iterate(change, answer.v.copy, answer.actions.copy))
        solution = self.solution("backward-induction", answers[-1])
        return dataclasses.replace(solution, by_steps_left=answers)

    def add(self, latest: Iterate) -> None:
        self.residuals.append(latest.residual)
        if not self.keeps:
            return
        now = time.perf_counter()
        if len(self.residuals) * self.goal.mdp.states > MAX_ENTRIES:
            raise ValueError(
                f"a history holds at most {MAX_ENTRIES:,} values; "
                f"set stop_after to {len(self.kept):,} or less"
            )
        self.kept.append((self.goal.mdp.sign * latest.values(), latest.actions(), now - self.began))
        self.began += time.perf_counter() - now

    def solution(self, method: str, answer: Answer, converged: bool = True) -> Solution:
        goal, residuals, history = self.goal, np.array(self.residuals), None
        if self.keeps:
            v, actions, seconds = map(np.array, zip(*self.kept, strict=True))
            history = History(v, actions, residuals, seconds)
        asked = goal.mdp, goal.objective, goal.gamma
        return Solution(*asked, method, answer, residuals, converged, history)

    def unfinished(self, method: str, v: Floats) -> ValueError:
        mdp = self.goal.mdp
        changes = np.abs(backup(mdp, v, self.goal.gamma).max(1) - v)
        return ValueError(
            f"{method} did not converge in {self.max_iterations:,} iterations: the value of "
            f"state {mdp.state_name(changes.argmax())} is still moving by {changes.max():.3g}; "
            "raise max_iterations or tol, try another method, or see how far it got by stop_after"
        )
