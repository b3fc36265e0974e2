"""To and from other people's tables: arrays, SciPy's sparse matrices and Gymnasium's `P`."""

from collections import defaultdict
from typing import Any

import gymnasium as gym
import numpy as np

from rl_triad.mdp.finite import FiniteMDP, Outcomes
from rl_triad.mdp.maze import Grid

# These wrappers leave what an agent sees as it is, apart from a time limit.
TRANSPARENT = (gym.wrappers.OrderEnforcing, gym.wrappers.PassiveEnvChecker, gym.wrappers.TimeLimit)


def array_outcomes(P: Any, R: Any) -> tuple[int, int, Outcomes]:
    if hasattr(P, "tocoo"):
        states = P.shape[-1]
        if P.ndim != 2 or not states or P.shape[0] % states:
            raise ValueError(
                f"a sparse P must have shape (states × actions, states), not {P.shape}"
            )
        actions = P.shape[0] // states
        entries = P.tocoo()
        row, next_state, probability = entries.row, entries.col, entries.data
    else:
        P = np.asarray(P, float)
        if P.ndim != 3 or P.shape[0] != P.shape[2] or not P.size:
            raise ValueError(f"P must have shape (states, actions, states), not {P.shape}")
        states, actions = P.shape[:2]
        row, next_state = np.nonzero(P.reshape(-1, states))
        probability = P.reshape(-1, states)[row, next_state]

    R = R.tocsr() if hasattr(R, "tocsr") else np.asarray(R, float)
    if R.shape in ((states, actions), (states * actions,)):
        reward = (R.toarray() if hasattr(R, "toarray") else R).reshape(-1)[row]
    elif R.shape in ((states, actions, states), (states * actions, states)):
        reward = np.asarray(R.reshape(states * actions, states)[row, next_state]).reshape(-1)
    else:
        raise ValueError(
            f"R must have shape {(states, actions)} or {(states, actions, states)}, not {R.shape}"
        )
    return states, actions, Outcomes(row // actions, row % actions, next_state, probability, reward)


def wrappers(env: gym.Env[Any, Any]) -> list[gym.Env[Any, Any]]:
    layers: list[gym.Env[Any, Any]] = []
    while isinstance(env, gym.Wrapper):
        layers.append(env)
        env = env.env
    return layers


def opaque_wrapper(env: gym.Env[Any, Any]) -> str | None:
    """The name of a wrapper that could change what an agent sees, if there is one."""
    kinds = (type(layer) for layer in wrappers(env))
    return next((kind.__name__ for kind in kinds if kind not in TRANSPARENT), None)


def from_env(env: gym.Env[Any, Any], allowed: Any = None) -> FiniteMDP:
    core: Any = env.unwrapped
    name = env.spec.id if env.spec else type(core).__name__
    if wrapper := opaque_wrapper(env):
        raise ValueError(
            f"{name} is wrapped in {wrapper}, so its table may not be what an agent sees; "
            "pass env.unwrapped for the table as it is"
        )
    if isinstance(getattr(core, "mdp", None), FiniteMDP):
        return core.mdp
    spaces = (core.observation_space, core.action_space)
    if not hasattr(core, "P") or not all(isinstance(s, gym.spaces.Discrete) for s in spaces):
        raise ValueError(f"{name} has no finite model: it needs Discrete spaces and a table P")
    if getattr(core, "fickle_passenger", False):
        raise ValueError(
            f"{name} with fickle_passenger changes destination on a hidden flag, "
            "so its step does not follow its table P"
        )
    states, actions = (int(space.n) for space in spaces)
    first_state, first_action = (int(space.start) for space in spaces)
    entries = [
        (state - first_state, action - first_action, after - first_state, chance, reward, ends)
        for state, row in _items(core.P)
        for action, outcomes in _items(row)
        for chance, after, reward, ends in outcomes
    ]
    return FiniteMDP.from_outcomes(
        states,
        actions,
        Outcomes(*zip(*entries, strict=True)),
        start=getattr(core, "initial_state_distrib", None),
        allowed=allowed,
        **_lake(core),
    )


def _lake(core: Any) -> dict[str, Any]:
    if type(core).__module__ != "gymnasium.envs.toy_text.frozen_lake":
        return {}
    cells = np.where(np.isin(core.desc, [b"S", b"G", b"H"]), core.desc, b".").astype("S1")
    return {"grid": Grid(cells), "action_names": ("left", "down", "right", "up")}


def _items(table: Any) -> Any:
    return table.items() if hasattr(table, "items") else enumerate(table)


def toy_text_table(mdp: FiniteMDP) -> dict[int, dict[int, list[tuple[float, int, float, bool]]]]:
    merged: list[dict[Any, float]] = [defaultdict(float) for _ in range(mdp.allowed.size)]
    columns = (mdp.row, mdp.probability, mdp.next_state, mdp.reward, mdp.terminated)
    for row, chance, *outcome in zip(*(column.tolist() for column in columns), strict=True):
        merged[row][tuple(outcome)] += chance
    rows = iter(merged)
    return {
        state: {
            action: [
                (chance, int(after), reward, bool(ends))
                for (after, reward, ends), chance in next(rows).items()
            ]
            for action in range(mdp.actions)
        }
        for state in range(mdp.states)
    }
