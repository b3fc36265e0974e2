"""Dynamic programming."""

from rl_triad.planning.approximate import Progress, fitted_value_iteration, real_time_dp
from rl_triad.planning.discretizing import discretize
from rl_triad.planning.evaluation import action_values, bellman, evaluate, is_proper
from rl_triad.planning.history import History
from rl_triad.planning.methods import METHODS
from rl_triad.planning.solution import Solution
from rl_triad.planning.solver import policy_iteration_rounds, solve

__all__ = [
    "METHODS",
    "History",
    "Progress",
    "Solution",
    "action_values",
    "bellman",
    "discretize",
    "evaluate",
    "fitted_value_iteration",
    "is_proper",
    "policy_iteration_rounds",
    "real_time_dp",
    "solve",
]
