"""Agents: settings that can start a learner."""

from typing import Annotated

from rl_triad.learning.learner import Learner
from rl_triad.problems import Problem
from rl_triad.rules.settings import AgentSettings, Epsilon, Temperature
from rl_triad.settings import checks
from rl_triad.settings.fields import Check


class Agent(AgentSettings):
    """An algorithm and its settings. Those left as None come from the problem, or suit it."""

    def start(self, problem: object, seed: int = 0) -> Learner:
        """A learner with fresh weights. `problem` is an environment, a name, an id or a model."""
        return Learner(self, problem, seed)


class PredictionAgent(Agent):
    """Learns the state values of `target` while following `behavior`."""

    def learns_action_values(self, problem: Problem) -> bool:
        return False


class ActionValueAgent(Agent):
    """Learns action values and acts on them: ε-greedily, unless given a `temperature` or `ucb`."""

    epsilon: Epsilon = None
    temperature: Temperature = None
    ucb: Annotated[float | None, Check(checks.optional(checks.non_negative))] = None

    def learns_action_values(self, problem: Problem) -> bool:
        return True
