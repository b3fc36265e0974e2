"""Policy iteration for average reward, on any chains (Puterman 1994, section 9.2).

An episode that has ended earns 0 a step from then on.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from rl_triad.compiled import Floats, Ints
from rl_triad.mdp import FiniteMDP
from rl_triad.planning.chains import anchors, recurrent_classes, stationary
from rl_triad.planning.goal import ROUNDING
from rl_triad.planning.linear import solve_chain
from rl_triad.planning.operators import backup, chain_of, chosen
from rl_triad.planning.policy_iteration import plainest

TIE, MAX_SLACK = 1e-12, 1e-7
"""Relative losses of gain: one that passes for a tie, and the most that is ever left standing."""


class Round(NamedTuple):
    actions: Ints
    gain: Floats
    bias: Floats
    q: Floats
    residual: float


def gain_and_bias(mdp: FiniteMDP, policy: Ints | Floats) -> tuple[Floats, Floats]:
    """g = Pg and h = r − g + Ph, with h averaging 0 over each closed class."""
    P, r = chain_of(mdp, policy)
    classes = recurrent_classes(P, chosen(mdp.ending, policy) > 0)
    closed, transient = classes >= 0, classes < 0
    gain, bias = np.zeros(mdp.states), np.zeros(mdp.states)
    if closed.any():
        share = stationary(P, classes)

        def class_mean(values: Floats) -> Floats:
            sums = np.bincount(classes[closed], (share * values)[closed])
            return np.asarray(sums[classes[closed]], float)

        gain[closed] = class_mean(r)
        free = closed.copy()
        free[anchors(P, classes)] = False
        bias[free] = solve_chain(P[free][:, free], (r - gain)[free])
        bias[closed] -= class_mean(bias)
    inner = P[transient][:, transient]
    if classes.max() == 0 and not mdp.ending.any():
        gain[:] = gain[closed][0]
    else:
        gain[transient] = solve_chain(inner, (P @ gain)[transient])
    bias[transient] = solve_chain(inner, (r - gain + P @ bias)[transient])
    return gain, bias


def rounds(mdp: FiniteMDP, policy: Ints | Floats) -> Iterator[Round]:
    states = np.arange(mdp.states)
    best_size = np.abs(np.where(mdp.allowed, mdp.mean_reward, -np.inf).max(1)).max()
    policy = plainest(policy)
    seen: set[int] = set()
    slack, highest = TIE, np.full(mdp.states, -np.inf)
    for _ in range(200 + 2 * mdp.states):  # Only rounding can keep them changing for so long.
        if (key := hash(policy.tobytes())) in seen:
            # Losses of gain that each passed for a tie have added up, been undone, and come back.
            if (slack := 10 * slack) > MAX_SLACK:
                return
            seen.clear()
        seen.add(key)
        gain, bias = gain_and_bias(mdp, policy)
        highest = gain if slack == TIE else np.maximum(highest, gain)
        actions = policy.argmax(1) if policy.ndim == 2 else policy.astype(int)
        scale = best_size + np.abs(gain).max()
        next_gain = np.where(
            mdp.allowed, (mdp.transitions @ gain).reshape(-1, mdp.actions), -np.inf
        )
        held, most = next_gain[states, actions], next_gain.max(1)
        worse = held < most - slack * scale
        keeps_gain = (
            next_gain >= np.where(worse | (slack == TIE), most, held)[:, None] - TIE * scale
        )
        q = backup(mdp, bias, 1.0) - gain[:, None]
        candidates = np.where(keeps_gain, q, -np.inf)
        residual = np.abs(candidates.max(1) - bias).max() + np.abs(most - gain).max()
        yield Round(actions, gain, bias, q, residual + (highest - gain).max())
        # Raise the gain first; only where that is done can the bias be compared.
        if not worse.any():
            worse = candidates.max(1) > q[states, actions] + ROUNDING * (scale + np.abs(bias).max())
        if policy.ndim == 1 and not worse.any():
            return
        policy = np.where(worse, candidates.argmax(1), actions)
