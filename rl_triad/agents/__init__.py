"""Agents: frozen settings that `start` a learner on any problem that suits them."""

from rl_triad.agents.actor import Rule, Step
from rl_triad.agents.afterstates import AfterstateTD
from rl_triad.agents.base import ActionValueAgent, Agent, PredictionAgent, Traced
from rl_triad.agents.control import (
    ExpectedSarsa,
    QLearning,
    Retrace,
    Sarsa,
    TreeBackup,
    TrueOnlineSarsa,
)
from rl_triad.agents.differential import DifferentialQLearning, DifferentialSarsa
from rl_triad.agents.double import DoubleQLearning
from rl_triad.agents.dqn import DQN
from rl_triad.agents.dyna import DynaQ, DynaQPlus, PrioritizedSweeping
from rl_triad.agents.gradient import GTD2, HTD, TDC, TDRC, ProximalGTD2
from rl_triad.agents.gradient_control import QRC, GreedyGQ
from rl_triad.agents.learner import Learner
from rl_triad.agents.least_squares import LSPI, LSTD
from rl_triad.agents.monte_carlo import GradientMonteCarlo, MonteCarlo
from rl_triad.agents.n_step import NStepSarsa, NStepTD
from rl_triad.agents.optimism import UCBQLearning
from rl_triad.agents.options import IntraOptionQLearning, SMDPQLearning
from rl_triad.agents.policy_gradient import ActorCritic, Reinforce
from rl_triad.agents.registry import parse, sweep
from rl_triad.agents.residual import ResidualGradient
from rl_triad.agents.saving import load_learner
from rl_triad.agents.td import ETD, TD, TreeBackupTD, TrueOnlineTD, VTrace
from rl_triad.approximation import Decay

__all__ = [
    "DQN",
    "ETD",
    "GTD2",
    "HTD",
    "LSPI",
    "LSTD",
    "QRC",
    "TD",
    "TDC",
    "TDRC",
    "ActionValueAgent",
    "ActorCritic",
    "AfterstateTD",
    "Agent",
    "Decay",
    "DifferentialQLearning",
    "DifferentialSarsa",
    "DoubleQLearning",
    "DynaQ",
    "DynaQPlus",
    "ExpectedSarsa",
    "GradientMonteCarlo",
    "GreedyGQ",
    "IntraOptionQLearning",
    "Learner",
    "MonteCarlo",
    "NStepSarsa",
    "NStepTD",
    "PredictionAgent",
    "PrioritizedSweeping",
    "ProximalGTD2",
    "QLearning",
    "Reinforce",
    "ResidualGradient",
    "Retrace",
    "Rule",
    "SMDPQLearning",
    "Sarsa",
    "Step",
    "Traced",
    "TreeBackup",
    "TreeBackupTD",
    "TrueOnlineSarsa",
    "TrueOnlineTD",
    "UCBQLearning",
    "VTrace",
    "load_learner",
    "parse",
    "sweep",
]
