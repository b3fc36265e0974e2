"""Finite Markov decision processes, and the files and tables they are read from."""

from rl_triad.mdp.finite import FiniteMDP, Outcomes
from rl_triad.mdp.maze import Grid, maze

__all__ = ["FiniteMDP", "Grid", "Outcomes", "maze"]
