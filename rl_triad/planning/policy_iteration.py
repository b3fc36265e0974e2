"""Policy iteration for discounted and total reward (Puterman 1994, sections 6.4 and 7.2)."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from rl_triad.compiled import Flags, Floats, Ints
from rl_triad.mdp import FiniteMDP
from rl_triad.planning.chains import reaching, recurrent_classes, selector, stationary
from rl_triad.planning.linear import solve_chain
from rl_triad.planning.operators import backup, exits
from rl_triad.planning.solution import ROUNDING


class Round(NamedTuple):
    actions: Ints
    v: Floats
    """The exact values of `actions`."""
    q: Floats
    horizon: float
    """The most (discounted) steps that an error can be carried for."""


def toward_exits(mdp: FiniteMDP, usable: Flags) -> tuple[Ints, Flags]:
    """Usable actions that head for the nearest exit, and the states from which there is none."""
    leaving = exits(mdp) & usable
    if not leaving.any():
        return usable.argmax(1), np.ones(mdp.states, bool)
    links = selector(usable * 1.0) @ mdp.transitions
    sources = np.flatnonzero(leaving.any(1))
    distance = csgraph.dijkstra(links.T, indices=sources, min_only=True, unweighted=True)
    closer = distance[mdp.next_state] < distance[mdp.row // mdp.actions]
    progress = mdp.expectation(closer | mdp.terminated) + leaving
    return np.where(usable, progress, -1).argmax(1), np.isinf(distance)


def proper_actions(mdp: FiniteMDP, preferred: Flags | None = None) -> Ints:
    """Actions that end the episode from every state, and are `preferred` wherever they can be."""
    actions, trapped = toward_exits(mdp, mdp.allowed)
    if trapped.any():
        raise trapped_error(mdp, trapped)
    if preferred is None:
        return actions
    better, trapped = toward_exits(mdp, preferred)
    return np.where(trapped, actions, better)


def trapped_error(mdp: FiniteMDP, trapped: Flags) -> ValueError:
    state = mdp.state_name(np.argmax(trapped * (1 + mdp.start)))
    cause = "the goal is walled off" if mdp.grid and mdp.grid.has("G").any() else "nothing ends"
    return ValueError(
        f"{cause} from state {state}: no policy can reach a terminal state, so total reward "
        "(gamma = 1) has no answer there; use a gamma below 1, or the average objective"
    )


def rounds(mdp: FiniteMDP, gamma: float, actions: Ints) -> Iterator[Round]:
    """Evaluate and improve until nothing gains. With γ = 1, `actions` must be proper."""
    states = np.arange(mdp.states)
    leaving = exits(mdp) if gamma == 1 else None
    previous = None
    while True:
        v, horizon = _evaluate(mdp, gamma, actions, leaving, previous)
        q = backup(mdp, v, gamma)
        yield Round(actions, v, q, horizon)
        noise = ROUNDING * np.abs(mdp.mean_reward).max(1) + ROUNDING * np.abs(v).max()
        if gamma == 1:  # Chasing rounding errors among ties would lead to ever slower policies.
            noise *= min(horizon, 1e4)
        improved = np.where(q.max(1) > q[states, actions] + noise, q.argmax(1), actions)
        if leaving is not None:
            improved = _keep_proper(mdp, improved, actions, leaving)
        has_stalled = previous is not None and not v.sum() > previous.sum()
        if has_stalled or (improved == actions).all():
            return
        actions, previous = improved, v


def chain_of(mdp: FiniteMDP, actions: Ints) -> tuple[Any, Floats]:
    rows = np.arange(mdp.states) * mdp.actions + actions
    return mdp.transitions[rows], mdp.mean_reward.ravel()[rows]


def _evaluate(
    mdp: FiniteMDP, gamma: float, actions: Ints, leaving: Flags | None, guess: Floats | None
) -> tuple[Floats, float]:
    P, r = chain_of(mdp, actions)
    if leaving is None:
        return solve_chain(gamma * P, r, guess), 1 / (1 - gamma)
    is_at_rest = (leaving & (mdp.ending == 0))[np.arange(mdp.states), actions]
    P = sparse.diags_array(1.0 - is_at_rest) @ P
    v, steps = solve_chain(P, np.column_stack([r, np.ones(mdp.states)])).T
    return v, float(np.abs(steps).max())


def _keep_proper(mdp: FiniteMDP, improved: Ints, actions: Ints, leaving: Flags) -> Ints:
    """A true improvement can close a loop only if the loop pays. Undo those owed to rounding."""
    while True:
        P, r = chain_of(mdp, improved)
        ends = leaving[np.arange(mdp.states), improved]
        if reaching(P, ends).all():
            return improved
        classes = recurrent_classes(P, ends)
        looping = classes >= 0
        pay = np.bincount(classes[looping], (stationary(P, classes) * r)[looping])
        if pay.max() > 1e-12 * np.abs(r[looping]).max():
            raise ValueError(
                f"a loop through state {mdp.state_name(np.argmax(classes == pay.argmax()))} pays "
                f"{pay.max():.6g} a step for ever, so total reward (gamma = 1) is infinite; "
                "use a gamma below 1, or the average objective"
            )
        improved = np.where(looping, actions, improved)
