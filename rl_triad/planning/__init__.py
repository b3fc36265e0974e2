"""Dynamic programming."""

from rl_triad.planning.approximate import Progress, fitted_value_iteration, real_time_dp
from rl_triad.planning.operators import action_values, bellman, evaluate, is_proper
from rl_triad.planning.solution import Solution
from rl_triad.planning.solver import METHODS, policy_iteration_rounds, solve

__all__ = [
    "METHODS",
    "Progress",
    "Solution",
    "action_values",
    "bellman",
    "evaluate",
    "fitted_value_iteration",
    "is_proper",
    "policy_iteration_rounds",
    "real_time_dp",
    "solve",
]
