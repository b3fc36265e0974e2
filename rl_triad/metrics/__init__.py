"""Each metric, defined once: its name, which way is better, when it applies and how it is read."""

from rl_triad.metrics.catalog import METRICS, TALLIES, default_metrics
from rl_triad.metrics.evaluation import Evaluation
from rl_triad.metrics.metric import About, Metric

__all__ = ["METRICS", "TALLIES", "About", "Evaluation", "Metric", "default_metrics"]
