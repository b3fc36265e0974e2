"""Stating a small model as a list of outcomes between named states."""

from collections.abc import Hashable, Iterable, Sequence
from typing import Any

from rl_triad.mdp import FiniteMDP, Outcomes

END = None
"""As a next state: the episode ends."""


def listed(
    states: Sequence[Hashable],
    actions: Sequence[Hashable],
    rows: Iterable[tuple[Any, ...]],
    **details: Any,
) -> FiniteMDP:
    """Each row is (state, action, next state, probability, reward), and perhaps its s.d."""
    state_number = {name: k for k, name in enumerate(states)}
    action_number = {name: k for k, name in enumerate(actions)}
    entries = [
        (
            state_number[state],
            action_number[action],
            state_number[state if after is END else after],
            chance,
            reward,
            after is END,
            sum(sd),
        )
        for state, action, after, chance, reward, *sd in rows
    ]
    outcomes = Outcomes(*zip(*entries, strict=True))
    return FiniteMDP.from_outcomes(
        len(states), len(actions), outcomes, state_names=states, action_names=actions, **details
    )
