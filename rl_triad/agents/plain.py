"""Agents written in plain Python: anything that has `act` and `update`."""

import copy
import inspect
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import gymnasium as gym
import numpy as np

from rl_triad.compiled import AGENT, stream
from rl_triad.settings.names import lookup
from rl_triad.settings.notation import Call, write

SUPPLIED = ("env", "observation_space", "action_space", "seed", "rng")
"""A constructor or `start` method that names one of these is given it."""


@dataclass(frozen=True, eq=False)
class PlainAgent:
    """A class with the settings to make it with, or an object to copy, for each run."""

    source: Any
    settings: dict[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        has_methods = hasattr(self.source, "act") and hasattr(self.source, "update")
        if not (has_methods or hasattr(self.source, "start")):
            raise ValueError(
                f"{self.source!r:.80} is not an agent: it needs act and update methods, "
                "or a start method that returns something which has them"
            )

    @staticmethod
    def from_call(call: Call) -> "PlainAgent":
        if not isinstance(call.target, type):
            if call.args or call.kwargs:
                raise ValueError(f"{call.target!r:.80} is not a class, so it takes no settings")
            return PlainAgent(call.target)
        parameters = inspect.signature(call.target).parameters
        own = [name for name in parameters if name not in SUPPLIED]
        if len(call.args) > len(own):
            raise ValueError(f"{call.target.__name__} takes at most {len(own)} settings")
        takes_any = any(p.kind is p.VAR_KEYWORD for p in parameters.values())
        what = f"setting of {call.target.__name__}"
        named = {k if takes_any else lookup(k, own, what): v for k, v in call.kwargs.items()}
        return PlainAgent(call.target, dict(zip(own, call.args, strict=False)) | named)

    def as_call(self) -> Call:
        if isinstance(self.source, type):
            return Call(self.source, (), self.settings)
        own = inspect.signature(type(self.source)).parameters.keys() - set(SUPPLIED)
        attributes = getattr(self.source, "__dict__", {}).items()
        shown = {k: v for k, v in attributes if k in own and isinstance(v, str | int | float)}
        return Call(type(self.source), (), shown)

    def __repr__(self) -> str:
        return write(self)

    def start(self, env: gym.Env[Any, Any], seed: int) -> Any:
        values = env, env.observation_space, env.action_space, seed, stream(seed, AGENT)
        supplied = dict(zip(SUPPLIED, values, strict=True))
        if isinstance(self.source, type):
            agent = _call_with(self.source, supplied, copy.deepcopy(self.settings))
        else:
            agent = copy.deepcopy(self.source)
            for name, value in getattr(agent, "__dict__", {}).items():
                if isinstance(value, np.random.Generator):  # Or every run would draw the same.
                    vars(agent)[name] = supplied["rng"]
        learner = _call_with(agent.start, supplied, {}) if hasattr(agent, "start") else None
        return agent if learner is None else learner


def accepts(function: Callable[..., Any], name: str) -> bool:
    parameters = inspect.signature(function).parameters
    return name in parameters or any(p.kind is p.VAR_KEYWORD for p in parameters.values())


def _call_with(function: Any, supplied: dict[str, Any], settings: dict[str, Any]) -> Any:
    wanted = inspect.signature(function).parameters
    return function(**{name: supplied[name] for name in supplied if name in wanted} | settings)
