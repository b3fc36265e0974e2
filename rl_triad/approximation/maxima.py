"""The largest of some action values, among the allowed actions."""

import math

from rl_triad.approximation.observations import AgentState
from rl_triad.compiled import Floats, Rng, below, select


def largest(values: Floats, count: int, s: AgentState) -> float:
    best = select(s.allows(0), values[0], -math.inf)
    for action in range(1, count):
        value = select(s.allows(action), values[action], -math.inf)
        best = select(value > best, value, best)
    return best


def first_largest(values: Floats, count: int, s: AgentState) -> int:
    chosen = -1
    for action in range(count):
        if s.allows(action) and (chosen < 0 or values[action] > values[chosen]):
            chosen = action
    return chosen


def any_largest(values: Floats, count: int, s: AgentState, rng: Rng) -> int:
    """Ties are broken at random. A NaN, in a run that has diverged, ties with anything."""
    best = largest(values, count, s)
    ties, chosen = 0, 0
    for action in range(count):
        is_best = s.allows(action) & (not values[action] < best)
        ties += is_best
        chosen = select(is_best, action, chosen)
    if ties > 1:
        skip = below(rng, ties)
        for action in range(count):
            is_best = s.allows(action) & (not values[action] < best)
            chosen = select(is_best & (skip == 0), action, chosen)
            skip -= is_best
    return chosen
