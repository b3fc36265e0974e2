"""The built-in metrics. SciPy loads only if one of them needs it."""

from collections.abc import Callable, Sequence

import numpy as np

from rl_triad.compiled import Floats, Ints, constant
from rl_triad.identity import fingerprint
from rl_triad.mdp import FiniteMDP
from rl_triad.metrics.drifting import drifting_gauge
from rl_triad.metrics.gauges import (
    EstimateError,
    Gauge,
    LargestValue,
    OptimalShare,
    Regret,
    Residual,
    WeightNorm,
)
from rl_triad.metrics.metric import About, Metric, Ongoing, Span
from rl_triad.problems import Problem
from rl_triad.rules.actor import Actor
from rl_triad.rules.setup import Setup

CHEAP = 20_000
"""A snapshot is taken unasked when it reads at most this many numbers."""
MAX_PROJECTED = 5000
JUDGING = ("regret", "optimal_action", "greedy_value")
"""These score behaviour, by one γ for all agents."""
TALLIES = ("return", "length", "reward")
"""The loop keeps these itself, in this order."""


class BuiltIn(Metric):
    def __init__(
        self,
        name: str,
        about: About,
        make: Callable[[Setup, str], Gauge] | None = None,
        needs: str | None = None,
    ) -> None:
        self.name, self.about, self.make, self.needs = name, about, make, needs

    def gauge(self, setup: Setup, actor: Actor | None) -> Gauge | None:
        return self.make and self.make(setup, self.name)

    def read(self, run: Ongoing) -> float:
        return run.raw_total()


def tally_of(metric: Metric, problem: Problem) -> int | None:
    """Its place among the loop's tallies, if it is one."""
    name = "return" if metric.name == "raw_return" and not problem.is_wrapped else metric.name
    return TALLIES.index(name) if name in TALLIES else None


def spans_of(metrics: Sequence[Metric], problem: Problem) -> list[Span]:
    places = [tally_of(metric, problem) for metric in metrics]
    return [
        (m if k is None else METRICS[TALLIES[k]]).about.span
        for m, k in zip(metrics, places, strict=True)
    ]


def tallies(problem: Problem, copies: int = 1) -> list[str]:
    has_raw = problem.changes_rewards and copies == 1
    return [*TALLIES, *["raw_return"] * has_raw] if problem.ends else ["reward"]


def default_metrics(setup: Setup) -> list[str]:
    """The cheap metrics that are defined, with the most telling first."""
    size, problem = setup.coding.size, setup.problem
    snapshots = ["weight_norm"] if size <= CHEAP else []
    if setup.target is not None and setup.behavior is not None and (mdp := problem.mdp):
        entries = mdp.allowed.size if setup.of_actions else mdp.states
        if entries <= CHEAP and _has_values(setup):
            is_small = size**2 <= CHEAP and setup.features.is_linear
            snapshots[:0] = ["rmsve", "rmspbe"] if is_small else ["rmsve"]
    if setup.behavior is None or setup.defaults.has_own_policy:
        return tallies(problem, setup.copies) + snapshots
    return snapshots + tallies(problem, setup.copies)


def _has_values(setup: Setup) -> bool:
    try:
        _of_prediction(setup, "rmsve")
    except ValueError:
        return False
    return True


def _of_weights(setup: Setup, name: str) -> Gauge:
    return WeightNorm() if name == "weight_norm" else LargestValue()


def _of_prediction(setup: Setup, name: str) -> Gauge:
    setup.finite_model(name)
    if setup.target is None:
        raise ValueError(f"{name} needs a fixed target policy; for control, try q_error")
    key = name, setup.chain_key, fingerprint(setup.gamma), name == "rmspbe" and setup.features_key
    owner = setup.problem if name == "rmspbe" else setup.problem.process
    return owner.remember(key, lambda: _prediction_gauge(setup, name))


def _prediction_gauge(setup: Setup, name: str) -> Gauge:
    from rl_triad.analysis.task import Task

    chain = setup.chain(name)
    if name == "rmspbe":
        if setup.coding.size > MAX_PROJECTED or not setup.features.is_linear:
            raise ValueError(
                f"rmspbe is for linear features, and at most {MAX_PROJECTED:,} weights"
            )
        # The one-step error, whatever the agent's λ, so that all settings are measured alike.
        X = chain.feature_matrix(setup.features)
        M, c = Task(chain, X, chain.spread(setup.gamma), chain.spread(0)).projected_error()
        return Residual(constant(M), constant(c))
    share = chain.d if name == "rmsve" else np.full(len(chain.d), 1 / len(chain.d))
    state, action = np.divmod(chain.visited, setup.actions if setup.of_actions else 1)
    return _estimate_error(state, action, share, chain.values(setup.gamma))


def _of_control(setup: Setup, name: str) -> Gauge:
    if (mdp := setup.problem.mdp) and mdp.drift and name in ("regret", "optimal_action"):
        return drifting_gauge(mdp, name)
    mdp = setup.finite_model(name)
    if name in ("q_error", "greedy_value") and not setup.of_actions:
        raise ValueError(f"{name} is for agents that learn action values")
    gamma = setup.gamma if name == "q_error" else setup.problem.yardstick
    if isinstance(gamma, np.ndarray):
        raise ValueError(f"{name} needs one gamma for all states")
    return setup.problem.process.remember((name, gamma), lambda: control_gauge(mdp, name, gamma))


def control_gauge(mdp: FiniteMDP, metric: str, gamma: float) -> Gauge:
    from rl_triad.metrics.greedy import greedy_value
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


def _estimate_error(state: Ints, action: Ints, share: Floats, truth: Floats) -> EstimateError:
    places = constant(state, np.int64), constant(action, np.int64)
    return EstimateError(*places, constant(share), constant(truth), constant([True], bool))


_NO_EPISODE = "finish no episode"
METRICS = {
    metric.name: metric
    for metric in (
        BuiltIn("return", About("Return per episode", True, False, _NO_EPISODE, "episode")),
        BuiltIn("length", About("Steps per episode", False, False, _NO_EPISODE, "episode")),
        BuiltIn("reward", About("Reward per step", True, span="step")),
        BuiltIn(
            "raw_return", About("Return before any wrapper", True, False, _NO_EPISODE, "total")
        ),
        BuiltIn("rmsve", About("Value error (RMSVE)", False, True), _of_prediction, "v"),
        BuiltIn(
            "rmspbe",
            About("Projected Bellman error (RMSPBE)", False, True),
            _of_prediction,
            "weights",
        ),
        BuiltIn(
            "rmse", About("Value error, states weighted equally", False, True), _of_prediction, "v"
        ),
        BuiltIn("weight_norm", About("Norm of the weights", False, True), _of_weights, "weights"),
        BuiltIn("q_error", About("Distance to q* (RMS)", False, True), _of_control, "q"),
        BuiltIn(
            "largest_value", About("Largest value estimate", False, span="peak"), _of_weights, "q"
        ),
        BuiltIn("regret", About("Regret so far", False), _of_control),
        BuiltIn(
            "optimal_action", About("Share of optimal actions", True, span="step"), _of_control
        ),
        BuiltIn(
            "greedy_value",
            About("True value of the greedy policy", True, missing="never finish"),
            _of_control,
            "q",
        ),
    )
}
