"""Running many seeds of many settings, on every core or on a cluster."""

from rl_triad.runner.api import run
from rl_triad.runner.study_file import run_study

__all__ = ["run", "run_study"]
