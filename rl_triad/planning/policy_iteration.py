"""Policy iteration for discounted and total reward (Puterman 1994, sections 6.4 and 7.2)."""

import contextlib
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from rl_triad.compiled import Flags, Floats, Ints
from rl_triad.mdp import FiniteMDP
from rl_triad.planning.chains import reaching, recurrent_classes, selector, stationary
from rl_triad.planning.goal import ROUNDING, Goal, magnitude
from rl_triad.planning.linear import solve_chain
from rl_triad.planning.operators import Backups, chain_of, chosen, exits


class Round(NamedTuple):
    actions: Ints
    """If the policy is random, its likeliest."""
    v: Floats
    """The policy's exact values."""
    q: Floats
    horizon: float
    """The most (discounted) steps that an error can be carried for."""
    residual: float
    """The largest change that a backup would make."""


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


def textbook_start(goal: Goal) -> Ints | Floats:
    """The first action everywhere. As that may never end, for total reward, the random policy."""
    mdp = goal.mdp
    if goal.objective != "total":
        return mdp.allowed.argmax(1)
    proper, random = proper_actions(mdp), mdp.policy(None)
    with contextlib.suppress(ValueError):
        if _evaluate(Backups(mdp, 1.0), random, exits(mdp))[1] < 1e8:
            return random
    return proper  # Random episodes last so long that their values would be noise.


def rounds(mdp: FiniteMDP, gamma: float, policy: Ints | Floats) -> Iterator[Round]:
    """Evaluate and improve until nothing gains. With γ = 1, `policy` must be proper."""
    backups, leaving = Backups(mdp, gamma), exits(mdp) if gamma == 1 else None
    policy, seen, reward_sizes = plainest(policy), set(), np.abs(mdp.mean_reward).ravel()
    while (key := hash(policy.tobytes())) not in seen:
        seen.add(key)
        v, horizon = _evaluate(backups, policy, leaving)
        q = backups.q(v)
        is_random = policy.ndim == 2
        actions, best = policy.argmax(1) if is_random else policy.astype(int), q.argmax(1)
        held_rows, best_rows = backups.firsts + actions, backups.firsts + best
        most = q.take(best_rows)
        yield Round(actions, v, q, horizon, magnitude(most - v))
        # Rounding follows the values nearby, so a huge penalty elsewhere hides no improvement.
        magnitudes = np.abs(v)
        sizes = reward_sizes + backups.P.dot(magnitudes)
        magnitudes.sort()
        noise = ROUNDING * (sizes[held_rows] + sizes[best_rows] + magnitudes[len(v) // 2])
        if gamma == 1:  # Chasing rounding errors among ties would lead to ever slower policies.
            noise *= min(horizon, 1e4)
        gains = most > q.take(held_rows) + noise
        if not is_random and not np.count_nonzero(gains):
            return
        policy = np.where(gains, best, actions)
        if leaving is not None:
            if is_random:  # Its likeliest actions may never end.
                actions = policy = proper_actions(mdp, q >= (most - noise)[:, None])
            policy = _keep_proper(mdp, policy.astype(int), actions, leaving)


def plainest(policy: Ints | Floats) -> Ints | Floats:
    """Action numbers, unless the policy is random."""
    if policy.ndim == 1:
        return policy.astype(int)
    return policy.argmax(1) if (policy.max(1) == 1).all() else policy


def _evaluate(
    backups: Backups, policy: Ints | Floats, leaving: Flags | None
) -> tuple[Floats, float]:
    mdp, (P, r) = backups.mdp, backups.chain(policy)
    if leaving is None:
        return solve_chain(P, r), 1 / (1 - backups.gamma)
    is_at_rest = chosen(leaving & (mdp.ending == 0), policy) > 0
    P = sparse.diags_array(1.0 - is_at_rest) @ P
    v, steps = solve_chain(P, np.column_stack([r, np.ones(mdp.states)])).T
    return v, float(np.abs(steps).max())


def _ends(mdp: FiniteMDP, actions: Ints, leaving: Flags) -> bool:
    return bool(reaching(chain_of(mdp, actions)[0], chosen(leaving, actions) > 0).all())


def _keep_proper(mdp: FiniteMDP, improved: Ints, actions: Ints, leaving: Flags) -> Ints:
    """A true improvement can close a loop only if the loop pays. Undo those owed to rounding."""
    while not _ends(mdp, improved, leaving):
        P, r = chain_of(mdp, improved)
        classes = recurrent_classes(P, chosen(leaving, improved) > 0)
        looping = classes >= 0
        pay = np.bincount(classes[looping], (stationary(P, classes) * r)[looping])
        if pay.max() > 1e-12 * np.abs(r[looping]).max():
            raise ValueError(
                f"a loop through state {mdp.state_name(np.argmax(classes == pay.argmax()))} pays "
                f"{pay.max():.6g} a step for ever, so total reward (gamma = 1) is infinite; "
                "use a gamma below 1, or the average objective"
            )
        improved = np.where(looping, actions, improved)
    return improved
