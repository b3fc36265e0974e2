"""Figures. Each function returns Matplotlib axes, and saves the figure if given a path."""

from rl_triad.plots.learning import learning_curves, plot, sensitivity, spread
from rl_triad.plots.values import solution_map

__all__ = ["learning_curves", "plot", "sensitivity", "solution_map", "spread"]
