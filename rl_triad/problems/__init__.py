"""From a name, an id, an environment, a model or a path, to a problem with its defaults."""

from rl_triad.problems.problem import DEFAULT_GAMMA, Problem
from rl_triad.problems.resolve import as_mdp, as_problem

__all__ = ["DEFAULT_GAMMA", "Problem", "as_mdp", "as_problem"]
