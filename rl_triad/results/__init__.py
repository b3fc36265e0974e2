"""Results: every run's curves, on disk and in memory, and statistics on them."""

from rl_triad.results.results import Results
from rl_triad.results.store import load

__all__ = ["Results", "load"]
