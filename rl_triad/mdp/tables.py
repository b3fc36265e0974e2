"""To and from other people's tables: arrays, SciPy's sparse matrices and Gymnasium's `P`."""

from collections import defaultdict
from typing import Any

import numpy as np

from rl_triad.mdp.finite import FiniteMDP, Outcomes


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
