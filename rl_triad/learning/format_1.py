"""Learners of format 1, whose state is named by the paths of kernel fields as they then were."""

from collections.abc import Iterator

import numpy as np

from rl_triad.approximation import MLP, Tiles
from rl_triad.approximation.observations import Vectors
from rl_triad.compiled import Array, is_kernel
from rl_triad.compiled.kernels import assigned_fields
from rl_triad.learning import saving, schema
from rl_triad.learning.agent import Agent
from rl_triad.learning.learner import Learner
from rl_triad.problems import Problem, as_problem
from rl_triad.rules.settings import EXPLORATIONS

# By (class, field), what that step of a path was. With an empty name, the part lay in its owner.
_WAS = {
    ("Actor", "episode"): "",
    ("StrayingActor", "episode"): "",
    ("Optimized", "optimizer"): "",
    ("Experience", "states"): "sights",
    ("LearnedModel", "states"): "sights",
}
_NEW = {"outside", "cells"}
"""Fields that it lacks, which stay as a new learner has them."""


def with_old_defaults(agent: Agent, problem: Problem) -> Agent:
    """The agent with whatever it then left unset, and would now take otherwise, written out."""
    names, changes = {cls.__name__ for cls in type(agent).__mro__}, dict[str, object]()
    if "DQN" in names and agent.gamma is None:
        changes["gamma"] = min(problem.default("gamma") or 0.99, 0.99)
    if "PolicyAgent" in names and "discount_steps" not in agent.model_fields_set:
        changes["discount_steps"] = agent.alpha is not None and problem.ends
    if "QRC" in names:
        changes["separate"] = False
    seen = problem.observations
    if isinstance(seen, Vectors) and agent.features is None:
        if "DQN" in names:
            changes["features"] = MLP()
        elif "QRC" in names or (seen.is_whole and agent.defaults(problem).features is None):
            changes["features"] = problem.default("features") or Tiles()
    if "DQN" in names and isinstance(seen, Vectors) and seen.picture:
        as_on_vectors = agent.defaults(as_problem("CartPole"))
        changes |= {"updates": 1, "rewards": "raw"}
        if agent.alpha is None and as_on_vectors.alpha:
            changes["alpha"] = as_on_vectors.alpha
        if all(getattr(agent, name) is None for name in (*EXPLORATIONS, "behavior")):
            changes["epsilon"] = as_on_vectors.epsilon
    return agent.replace(**changes) if changes else agent


def migrated(
    header: saving.Header, old: dict[str, Array], learner: Learner
) -> tuple[saving.Header, dict[str, Array]]:
    """It says nothing of its world but the name, so that and the last state's number must do."""
    paths: dict[int, list[str]] = {}
    for path, part in _paths(learner.block.root, "", ()):
        for name, view in learner.block.fields(part).items():
            paths.setdefault(view.ctypes.data, []).append(path + name)
    is_same_world = header["problem"] == learner.problem.name
    states = getattr(learner.problem.observations, "count", None)
    if states and is_same_world and old.get("run.world.state", 0) >= states:
        raise schema.Misfit
    state = {"interrupted": old["updated_by_hand"]}
    for entry in schema.entries(learner.block):
        cls: type = type(entry.part)
        saved = next((old[path] for path in paths[entry.view.ctypes.data] if path in old), None)
        is_of_world = all(name.startswith("run.") for name in entry.names)
        if saved is None and entry.field in _NEW:
            saved = entry.view
        if (
            is_of_world
            and not entry.is_optional
            and getattr(saved, "shape", None) != entry.view.shape
        ):
            is_same_world = False
        is_setting = is_of_world and entry.is_optional and entry.field not in assigned_fields(cls)
        if is_setting and not np.array_equal(saved, entry.view):  # type: ignore[arg-type]
            is_same_world = False
        if saved is not None:
            state[entry.names[0]] = saved
    world = learner.problem.signature if is_same_world else None
    return header | {"spaces": saving.spaces_of(learner.problem), "world": world}, state


def _paths(part: object, path: str, above: tuple[object, ...]) -> Iterator[tuple[str, object]]:
    yield path, part
    for name, value in vars(part).items():
        was = _WAS.get((type(part).__name__, name), name)
        for number, item in enumerate(value) if isinstance(value, list) else [("", value)]:
            if is_kernel(item) and not any(item is other for other in (*above, part)):
                yield from _paths(item, f"{path}{was}{number}." if was else path, (*above, part))
