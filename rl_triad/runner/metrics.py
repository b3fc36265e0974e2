"""Which metrics a setting records, and the gauges that measure them."""

from typing import Any

import numpy as np

from rl_triad.agents.assignment import Assignment
from rl_triad.agents.loop import TALLIES
from rl_triad.analysis.gauges import (
    EstimateError,
    LargestValue,
    OptimalShare,
    Regret,
    Residual,
    WeightNorm,
)
from rl_triad.compiled import constant, fingerprint
from rl_triad.mdp import FiniteMDP
from rl_triad.problems import Problem

CHEAP = 20_000
"""A snapshot is taken unasked when it reads at most this many numbers."""
MAX_PROJECTED = 5000


def tallies(problem: Problem) -> list[str]:
    return list(TALLIES) if problem.ends else ["reward"]


class Meter:
    """The metrics of one agent on one problem. SciPy loads only if one of them needs it."""

    def __init__(self, assignment: Assignment) -> None:
        self.assignment = assignment
        self.problem = assignment.problem

    def defaults(self) -> list[str]:
        """The cheap metrics that are defined, with the most telling first."""
        task, mdp = self.assignment, self.problem.mdp
        size = task.coding.size
        snapshots = ["weight_norm"] if size <= CHEAP else []
        if task.target is not None and task.behavior is not None and mdp and not mdp.switch:
            entries = mdp.allowed.size if task.of_actions else mdp.states
            if entries <= CHEAP and self._has_values:
                snapshots[:0] = (
                    ["rmsve", "rmspbe"] if size**2 <= CHEAP and task.is_linear else ["rmsve"]
                )
        if task.behavior is None or task.setting("has_own_policy"):
            return tallies(self.problem) + snapshots
        return snapshots + tallies(self.problem)

    def gauge(self, metric: str) -> Any:
        task = self.assignment
        if metric in ("weight_norm", "largest_value"):
            return WeightNorm() if metric == "weight_norm" else LargestValue()
        mdp = task.finite_model(metric)
        if metric in ("rmsve", "rmse", "rmspbe"):
            if task.target is None:
                raise ValueError(f"{metric} needs a fixed target policy; for control, try q_error")
            key = (
                metric,
                task.chain_key,
                fingerprint(task.gamma),
                metric == "rmspbe" and task.features_key,
            )
            return self.problem.remember(key, lambda: self._prediction_gauge(metric))
        if metric in ("q_error", "greedy_value") and not task.of_actions:
            raise ValueError(f"{metric} is for agents that learn action values")
        own = self.problem.default("gamma")
        gamma = task.gamma if metric == "q_error" or own is None else own
        if np.ndim(gamma):
            raise ValueError(f"{metric} needs one gamma for all states")
        return self.problem.remember((metric, gamma), lambda: control_gauge(mdp, metric, gamma))

    @property
    def _has_values(self) -> bool:
        try:
            self.gauge("rmsve")
        except ValueError:
            return False
        return True

    def _prediction_gauge(self, metric: str) -> Any:
        from rl_triad.analysis.task import Task

        task = self.assignment
        chain = task.chain(metric)
        if metric == "rmspbe":
            if task.coding.size > MAX_PROJECTED or not task.is_linear:
                raise ValueError(
                    f"rmspbe is for linear features, and at most {MAX_PROJECTED:,} weights"
                )
            # The one-step error, whatever the agent's λ, so that all settings are measured alike.
            X = chain.feature_matrix(task.features)
            M, c = Task(chain, X, chain.spread(task.gamma), chain.spread(0)).projected_error()
            return Residual(constant(M), constant(c))
        share = chain.d if metric == "rmsve" else np.full(len(chain.d), 1 / len(chain.d))
        places = np.divmod(chain.visited, task.actions if task.of_actions else 1)
        return _estimate_error(*places, share, chain.values(task.gamma))


def control_gauge(mdp: FiniteMDP, metric: str, gamma: float) -> Any:
    from rl_triad.analysis.greedy import greedy_value
    from rl_triad.planning import solve
    from rl_triad.planning.chains import reaching, selector

    if metric == "greedy_value":
        return greedy_value(mdp, gamma)
    q, is_optimal = np.where(mdp.allowed, mdp.mean_reward, -np.inf), np.zeros_like(mdp.allowed)
    if gamma:
        solution = solve(mdp, gamma)
        q, is_optimal = solution.q, solution.optimal_actions
    if metric == "q_error":
        reachable = reaching((selector(mdp.allowed * 1.0) @ mdp.transitions).T, mdp.start > 0)
        state, action = np.nonzero(mdp.allowed & reachable[:, None])
        return _estimate_error(state, action, np.full(len(state), 1 / len(state)), q[state, action])
    gaps = constant(np.where(is_optimal, 0, q.max(1, keepdims=True) - q))
    return (Regret if metric == "regret" else OptimalShare)(mdp.actions, gaps)


def _estimate_error(state: Any, action: Any, share: Any, truth: Any) -> EstimateError:
    places = constant(state, np.int64), constant(action, np.int64)
    return EstimateError(*places, constant(share), constant(truth), constant([True], bool))
