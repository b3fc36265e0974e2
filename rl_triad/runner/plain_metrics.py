"""Measuring an agent written in plain Python, by whichever of `weights`, `v` and `q` it has."""

import copy
from typing import Any

import numpy as np

from rl_triad.agents import TD, QLearning
from rl_triad.agents.assignment import Assignment
from rl_triad.agents.loop import TALLIES
from rl_triad.agents.plain import PlainAgent
from rl_triad.analysis.gauges import WeightNorm
from rl_triad.approximation.observations import Sight
from rl_triad.compiled import Floats
from rl_triad.problems import Problem
from rl_triad.runner.metrics import CHEAP, Meter, tallies

_NEEDS = {"weight_norm": "weights", "rmspbe": "weights", "rmsve": "v", "rmse": "v", "q_error": "q"}


def plain_metrics(agent: PlainAgent, problem: Problem, asked: list[str]) -> list[str]:
    learner = agent.start(problem.make_env(), 0)
    metrics = asked
    if not asked:
        metrics = tallies(problem)
        if 0 < np.size(getattr(learner, "weights", ())) <= CHEAP:
            metrics.append("weight_norm")
        predicts = hasattr(learner, "v") and not hasattr(learner, "q")
        if predicts and problem.default("behavior") is not None:
            metrics.insert(0, "rmsve")
    PlainProbe(learner, problem, [m for m in metrics if m not in TALLIES])
    return metrics


class PlainProbe:
    """Runs the usual gauges as Python, standing in for the approximator that they read."""

    def __init__(self, learner: Any, problem: Problem, metrics: list[str]) -> None:
        self.learner = learner
        self.coder = self
        self.gauges = [self._gauge(metric, problem) for metric in metrics]
        self.count = len(metrics)
        self.readings = np.zeros(len(metrics))
        self.peak = self.initial_scale = float(np.abs(self.snapshot()).max(initial=0))
        self._first_state = int(getattr(problem.observations.space, "start", 0)) if metrics else 0
        self._first_action = int(problem.action_space.start) if metrics else 0
        self._watching = [g for g, m in zip(self.gauges, metrics, strict=True) if m not in _NEEDS]

    def _gauge(self, metric: str, problem: Problem) -> Any:
        if metric in ("greedy_value", "largest_value"):
            raise ValueError(f"{metric} is for compiled agents")
        if metric in _NEEDS and not hasattr(self.learner, _NEEDS[metric]):
            raise ValueError(f"{metric} needs the agent to have `{_NEEDS[metric]}`")
        if metric == "weight_norm":
            return WeightNorm()
        like = TD if metric.startswith("rms") else QLearning
        stand_in = like(gamma=getattr(self.learner, "gamma", None))
        return copy.copy(Meter(Assignment(stand_in, problem)).gauge(metric))

    def watch(self, now: Any, action: Any) -> None:
        for gauge in self._watching:
            sight = Sight(now[0] - self._first_state, 0, now[1], False)
            gauge.watch(self, sight, action - self._first_action)

    def read(self) -> None:
        self.peak = float(np.abs(self.snapshot()).max(initial=self.peak))
        self.readings[:] = [gauge.read(self) for gauge in self.gauges]

    def encode(self, state: int, slot: int) -> int:
        return state

    def value(self, sight: Sight, action: int) -> float:
        state = sight.observation + self._first_state
        return (
            self.learner.q(state)[action] if hasattr(self.learner, "q") else self.learner.v(state)
        )

    def snapshot(self) -> Floats:
        return np.ravel(getattr(self.learner, "weights", ())).astype(float)
