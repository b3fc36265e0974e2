"""Agents: frozen settings that `start` a learner on any problem that suits them."""

from rl_triad.agents.base import ActionValueAgent, Agent, PredictionAgent
from rl_triad.agents.control import ExpectedSarsa, QLearning, Sarsa
from rl_triad.agents.gradient import TDC
from rl_triad.agents.learner import Learner
from rl_triad.agents.registry import parse, sweep
from rl_triad.agents.saving import load_learner
from rl_triad.agents.td import TD
from rl_triad.approximation import Decay

__all__ = [
    "TD",
    "TDC",
    "ActionValueAgent",
    "Agent",
    "Decay",
    "ExpectedSarsa",
    "Learner",
    "PredictionAgent",
    "QLearning",
    "Sarsa",
    "load_learner",
    "parse",
    "sweep",
]
