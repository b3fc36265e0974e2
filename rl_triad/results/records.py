"""What is recorded of an experiment, its settings and its runs."""

from typing import Any, Literal, NamedTuple

import numpy as np
from pydantic import BaseModel, ConfigDict

from rl_triad.compiled import Floats, Ints


class Metric(NamedTuple):
    title: str
    higher_is_better: bool
    is_error: bool = False
    """It is never negative, and grows without bound when a run diverges."""
    missing: str = ""
    """What it means for a run that has not diverged to have no value."""


METRICS = {
    "return": Metric("Return per episode", True, missing="finish no episode"),
    "length": Metric("Steps per episode", False, missing="finish no episode"),
    "reward": Metric("Reward per step", True),
    "rmsve": Metric("Value error (RMSVE)", False, True),
    "rmspbe": Metric("Projected Bellman error (RMSPBE)", False, True),
    "rmse": Metric("Value error, states weighted equally", False, True),
    "weight_norm": Metric("Norm of the weights", False, True),
    "q_error": Metric("Distance to q* (RMS)", False, True),
    "largest_value": Metric("Largest value estimate", False),
    "regret": Metric("Regret so far", False),
    "optimal_action": Metric("Share of optimal actions", True),
    "greedy_value": Metric("True value of the greedy policy", True, missing="never finish"),
}


class _Record(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)


class Experiment(_Record):
    problem: str
    digest: str
    unit: Literal["episode", "step"]
    x: list[int]


class Setting(_Record):
    label: str
    agent: str
    values: dict[str, Any]
    """Numbers as they are, and all else as text."""
    metrics: list[str]
    headline: str
    """The metric to show unless another is asked for."""
    code: str
    """A digest of the agent's code and ours."""
    key: str
    """A digest of all that decides a run's numbers, but for its seed."""


# The columns of `Runs.outcomes`. KEPT counts the checkpoints before any overflow.
STEPS, CUT, DIVERGED, KEPT = range(4)


class Runs(NamedTuple):
    """Some seeds of one setting."""

    key: str
    seeds: Ints
    curves: Floats
    """(seed, checkpoint, metric)"""
    outcomes: Ints

    def only(self, wanted: Any) -> "Runs":
        if np.all(wanted):
            return self
        return Runs(self.key, self.seeds[wanted], self.curves[wanted], self.outcomes[wanted])
