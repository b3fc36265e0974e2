"""Chains for prediction, each with its features and policies. "The Book" is Sutton & Barto 2018."""

from typing import Any

import numpy as np

from rl_triad.compiled import Floats, Rng
from rl_triad.envs.listing import END, listed
from rl_triad.mdp import FiniteMDP, Outcomes
from rl_triad.settings.checks import checked, one_of, switch, whole

WALK_FEATURES = ("tabular", "inverted", "dependent", "aggregated")


def random_walk(
    states: int = 5, features: str | None = None, off_policy: bool = False, jump: int | None = None
) -> FiniteMDP:
    """Step left or right from the middle, for −1 or +1 off the ends (Book, Examples 6.2, 7.1, 9.1).

    As in the Book, 5 states pay 0 on the left and start their estimates at ½, and 1,000 states
    jump by up to 100 and are aggregated in ten groups. `off_policy` is the walk of Ghiassian et al.
    2020: −1 on the left, estimates from 0, and a target that goes right with chance 0.6.
    """
    states = checked("states", whole(2, 10_000), states)
    is_long = states == 1000
    jump = checked("jump", whole(1, 1000), jump if jump is not None else 100 if is_long else 1)
    kind = features or ("aggregated" if is_long else "tabular")
    is_first_example = not checked("off_policy", switch, off_policy) and states == 5
    state, action = np.arange(states)[:, None, None], np.arange(2)[:, None]
    after = state + (2 * action - 1) * np.arange(1, jump + 1)
    reward = 1.0 * (after >= states) - (after < 0) * (not is_first_example)
    ends = (after < 0) | (after >= states)
    return FiniteMDP.from_outcomes(
        states,
        2,
        Outcomes(state, action, np.clip(after, 0, states - 1), 1 / jump, reward, ends),
        start=(states - 1) // 2,
        action_names=("left", "right"),
        gamma=1,
        features=_walk_features(checked("features", one_of(*WALK_FEATURES), kind), states),
        behavior=(0.5, 0.5),
        target=(0.4, 0.6) if off_policy else None,
        initial=0.5 if is_first_example and kind == "tabular" else None,
    )


def _walk_features(kind: str, states: int) -> Floats | None:
    state = np.arange(states)[:, None]
    if kind == "tabular":
        return None
    if kind == "aggregated":
        groups = min(10, (states + 1) // 2)
        return np.eye(groups)[state[:, 0] * groups // states]
    if states > 1000:
        raise ValueError(f"{kind} features are for at most 1,000 states")
    width = (states + 1) // 2
    lag = state - np.arange(width)
    ones = 1 - np.eye(states) if kind == "inverted" else (lag >= 0) & (lag <= states - width)
    return ones / np.sqrt(ones.sum(1, keepdims=True))


def boyan() -> FiniteMDP:
    """Count down from 12 by one or two; four features can hold its values exactly (Boyan 2002)."""
    rows = [(s, "on", s - drop, 0.5, -3) for s in range(2, 13) for drop in (1, 2)]
    features = np.maximum(0, 1 - np.abs(np.arange(13)[:, None] - [12, 8, 4, 0]) / 4)
    return listed(
        range(13),
        ["on"],
        [*rows, (1, "on", 0, 1, -2)],
        start=12,
        terminal=[0],
        gamma=1,
        features=features,
    )


def _draw_collision_features(rng: Rng) -> dict[str, Any]:
    return {"features": rng.permuted(np.tile([1.0, 1, 1, 0, 0, 0], (8, 1)), axis=1)}


def collision() -> FiniteMDP:
    """Drive at a wall or turn away, with features drawn for each run (Ghiassian & Sutton 2021)."""
    rows = [(s, "forward", s + 1, 1, 0) for s in range(1, 8)] + [(8, "forward", END, 1, 1)]
    mdp = listed(
        range(1, 9),
        ("forward", "turn"),
        rows + [(s, "turn", END, 1, 0) for s in range(1, 9)],
        start=[0.25] * 4 + [0] * 4,
        gamma=0.9,
        target=(1, 0),
        behavior=[(1, 0)] * 4 + [(0.5, 0.5)] * 4,
    )
    return mdp.drawing(_draw_collision_features)
