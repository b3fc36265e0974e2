"""Trying someone's agent or problem against faults that are common, and that raise no error."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import gymnasium as gym

from rl_triad.agents import parse
from rl_triad.approximation import LayerSettings, RowLayer
from rl_triad.checking import agents as agent_cases
from rl_triad.checking import layers as layer_cases
from rl_triad.checking import problems as problem_cases
from rl_triad.checking.agents import Fault, NotApplicable
from rl_triad.envs.dynamics import Dynamics
from rl_triad.learning.naming import parse_setting
from rl_triad.mdp import FiniteMDP
from rl_triad.problems import as_problem
from rl_triad.problems.plugins import describe_failure, is_plugin, load_plugin
from rl_triad.settings.notation import parse_call

_PROBLEM_KINDS = (Dynamics, FiniteMDP, gym.Env)


class Finding(NamedTuple):
    case: str
    verdict: str
    """pass, FAIL or skipped."""
    detail: str


def check(subject: Any) -> list[Finding]:
    """Check an agent, problem or layer, given as an object or as text such as "my.py:MyAgent"."""
    named = subject
    if isinstance(subject, str) and is_plugin(name := parse_call(subject).target):
        named = load_plugin(name)
    is_class = isinstance(named, type)
    makes_problem = callable(named) and not is_class
    if makes_problem or (
        issubclass(named, _PROBLEM_KINDS) if is_class else isinstance(named, _PROBLEM_KINDS)
    ):
        return _run(
            problem_cases.CASES, as_problem(named() if is_class and named is subject else subject)
        )
    if issubclass(named, LayerSettings) if is_class else isinstance(named, LayerSettings):
        layer = parse_setting(subject) if isinstance(subject, str) else subject
        return _run(layer_cases.CASES, layer() if isinstance(layer, type) else layer)
    if is_class and issubclass(named, RowLayer):
        raise ValueError(
            f"{named.__name__} is a layer's kernel; check the LayerSettings whose build returns "
            f"site.layer({named.__name__})"
        )
    agents = parse(subject)
    if len(agents) > 1:
        raise ValueError("check takes one setting at a time")
    return _run(agent_cases.CASES, agents[0])


def _run(cases: Iterable[Callable[[Any], None]], subject: Any) -> list[Finding]:
    findings = []
    for case in cases:
        try:
            case(subject)
            verdict, detail = "pass", ""
        except NotApplicable as reason:
            verdict, detail = "skipped", str(reason)
        except Fault as fault:
            verdict, detail = "FAIL", str(fault)
        except Exception as error:
            verdict, detail = "FAIL", describe_failure(error)
        findings.append(Finding((case.__doc__ or "").rstrip("."), verdict, detail))
        if findings[0].verdict == "FAIL":  # If it cannot run at all, the rest add nothing.
            break
    return findings
