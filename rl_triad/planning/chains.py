"""The Markov chain that a policy makes of a model: where it goes, and where it stays."""

from collections.abc import Callable

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from rl_triad.compiled import Flags, Floats, Ints
from rl_triad.mdp import FiniteMDP
from rl_triad.planning.linear import solve_chain


def selector(policy: Floats | Ints) -> sparse.csr_array:
    """The sparse matrix (state, state × action) that averages over a policy's actions."""
    pairs = np.flatnonzero(policy)
    parts = policy.ravel()[pairs], (pairs // policy.shape[1], pairs)
    return sparse.csr_array(parts, shape=(len(policy), policy.size))


def reaching(P: sparse.sparray, targets: Flags) -> Flags:
    """The states from which some path leads to a target. With `P.T`, those that are led to."""
    distance = csgraph.dijkstra(
        P.T, indices=np.flatnonzero(targets), min_only=True, unweighted=True
    )
    return np.isfinite(distance) if targets.any() else targets


def recurrent_classes(P: sparse.sparray, leaks: Flags | None = None) -> Ints:
    """For each state, the number of its closed class, or −1 if it is transient."""
    count, component = csgraph.connected_components(P, connection="strong")
    links = P.tocoo()
    is_closed = np.ones(count, bool)
    is_closed[component[links.row[component[links.row] != component[links.col]]]] = False
    if leaks is not None:
        is_closed[component[leaks]] = False
    return np.where(is_closed, np.cumsum(is_closed) - 1, -1)[component]


def discounted_sum(
    P: sparse.sparray, discount: Floats, b: Floats, leaks: Flags, name: Callable[[int], str]
) -> Floats:
    """(I − P diag(discount))⁻¹b. An undiscounted loop adds nothing, provided b is zero on it."""
    if not discount.any():
        return b
    P = sparse.csr_array(P, copy=True)
    P.data *= discount[P.indices]
    if discount.max() < 1:
        return solve_chain(P, b)
    P.eliminate_zeros()
    loops = recurrent_classes(P, leaks | (P.sum(1) < 1 - 1e-12)) >= 0
    paying = loops & (np.abs(b).reshape(len(b), -1).max(1) > 1e-14 * np.abs(b).max())
    if paying.any():
        raise ValueError(
            f"the policy never ends from state {name(int(paying.argmax()))}, so with gamma = 1 its "
            "values are not finite; use a gamma below 1"
        )
    result = np.zeros(b.shape)
    result[~loops] = solve_chain(P[~loops][:, ~loops], b[~loops])
    return result


def anchors(P: sparse.sparray, classes: Ints) -> Ints:
    """One often-visited state of each closed class, which keeps the systems well conditioned."""
    mass, backward = (classes >= 0) * 1.0, P.T
    for _ in range(min(50, len(mass))):
        mass = (mass + backward @ mass) / 2
    members = np.flatnonzero(classes >= 0)
    members = members[np.argsort(-mass[members], kind="stable")]
    return members[np.unique(classes[members], return_index=True)[1]]


def stationary(P: sparse.sparray, classes: Ints) -> Floats:
    """Each closed class's stationary distribution, from the visits between returns to a state."""
    pinned = anchors(P, classes)
    rest = classes >= 0
    rest[pinned] = False
    visits = np.zeros(len(classes))
    visits[pinned] = 1
    visits[rest] = solve_chain(P[rest][:, rest].T, (P.T @ visits)[rest])
    totals = np.bincount(classes[classes >= 0], visits[classes >= 0])
    return np.maximum(visits, 0) / totals[classes]


def state_distribution(mdp: FiniteMDP, policy: Floats, limit: int | None = None) -> Floats:
    """The long-run share of steps taken in each state, with a restart after every episode."""
    P = selector(policy) @ mdp.transitions
    if limit is not None:
        here = mdp.start
        visits: Floats = np.zeros(mdp.states)
        for _ in range(limit):
            visits += here
            here = P.T @ here
            if here.sum() < 1e-16:
                break
        return visits / visits.sum()

    reached = reaching(P.T, mdp.start > 0)
    P, start = P[reached][:, reached], mdp.start[reached]
    classes = recurrent_classes(P, leaks=(policy * mdp.ending).sum(1)[reached] > 0)
    transient = classes < 0
    visits = np.zeros(len(start))
    visits[transient] = solve_chain(P[transient][:, transient].T, start[transient])
    if not transient.all():  # Sooner or later some episode enters a closed class, for good.
        arrivals = np.bincount(classes[~transient], (start + P.T @ visits)[~transient])
        visits = stationary(P, classes) * arrivals[classes]
    distribution = np.zeros(mdp.states)
    distribution[reached] = np.maximum(visits, 0) / visits.sum()
    return distribution
