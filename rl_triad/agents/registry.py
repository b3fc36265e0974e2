"""Agents from text, and sweeps over their settings."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from rl_triad import approximation
from rl_triad.agents.base import Agent
from rl_triad.agents.plain import PlainAgent
from rl_triad.problems.plugins import is_plugin, load_plugin
from rl_triad.settings.base import Part, make
from rl_triad.settings.names import lookup
from rl_triad.settings.notation import Call, expand, parse_call, parse_value


def built_in_agents() -> dict[str, type[Agent]]:
    from rl_triad import agents

    return {
        name: value
        for name, value in vars(agents).items()
        if isinstance(value, type) and issubclass(value, Agent) and value.rule is not Agent.rule
    }


def sweep(agent: Any, **settings: Any) -> list[Any]:
    """One agent for each combination of the lists in `settings`. A tuple is a single value.

    `agent` is a class, or an agent whose other settings are kept.
    """
    if isinstance(agent, Agent):
        agent, settings = type(agent), agent.as_call().kwargs | settings
    return _expand(Call(agent, (), settings))


def parse(
    text: str,
    folder: Path = Path(),
    known: Mapping[str, Any] | None = None,
    arrays: Mapping[str, Any] | None = None,
) -> list[Any]:
    """The agents that text such as `Sarsa(alpha=[0.1, 0.5])` or `my.py:MyTD` stands for.

    Given `known` agents, the text can name no others, and so no file to run.
    """
    call = parse_call(text, arrays)
    return _expand(Call(find_agent(call.target, folder, known), call.args, call.kwargs))


def as_agents(source: Any, folder: Path = Path()) -> list[Agent | PlainAgent]:
    """Agents from an agent, a class, text, or lists of those at any depth."""
    if isinstance(source, Agent | PlainAgent):
        return [source]
    if isinstance(source, str):
        return parse(source, folder)
    if isinstance(source, list | tuple | Iterator):
        return [agent for item in source for agent in as_agents(item, folder)]
    return _expand(source if isinstance(source, Call) else Call(source))


def parse_setting(text: str) -> Any:
    """One value, such as a policy or `Tiles(4)`. Here a list does not sweep."""
    value = _resolved(parse_value(text))
    return make(value.target, value) if isinstance(value, Call) else value


def find_agent(name: str, folder: Path = Path(), known: Mapping[str, Any] | None = None) -> Any:
    if known is None and is_plugin(name):
        return load_plugin(name, folder)
    known = known or built_in_agents()
    return known[lookup(name, known, "agent")]


def _expand(call: Call) -> list[Any]:
    return expand(_resolved(call), _make)


def _make(call: Call) -> Any:
    is_ours = isinstance(call.target, type) and issubclass(call.target, Agent | Part)
    if is_ours:
        return make(call.target, call)
    return call.target if isinstance(call.target, Agent) else PlainAgent.from_call(call)


def _resolved(value: Any) -> Any:
    """`value` with the names of features and schedules replaced by their classes."""
    if isinstance(value, list):
        return list(map(_resolved, value))
    if not isinstance(value, Call):
        return value
    target, settings = value.target, {name: _resolved(v) for name, v in value.kwargs.items()}
    if isinstance(target, str):
        names = [name for name in approximation.__all__ if name != "Features"]
        target = getattr(approximation, lookup(target, names, "feature or schedule"))
    if isinstance(target, type) and issubclass(target, Part):
        settings = target.with_tuples(settings)
    return Call(target, value.args, settings)
