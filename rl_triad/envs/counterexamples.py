"""Problems built to break a method. "The Book" is Sutton & Barto 2018."""

import dataclasses

import numpy as np

from rl_triad.approximation import Spiral
from rl_triad.envs.listing import END, listed
from rl_triad.mdp import FiniteMDP
from rl_triad.settings.checks import checked, fraction, number, whole


def baird(start: int | None = None) -> FiniteMDP:
    """Seven states on which off-policy TD and Q-learning diverge (Baird 1995; Book, Figure 11.1).

    Runs start anywhere, or in `start`, from 0 to 6.
    """
    states = range(1, 8)
    rows = [(s, "dashed", after, 1 / 6, 0) for s in states for after in range(1, 7)]
    features = np.zeros((7, 8))
    features[:6, :6], features[:6, 7] = 2 * np.eye(6), 1
    features[6, 6:] = 1, 2
    initial = np.array([1, 1, 1, 1, 1, 1, 10, 1])
    return listed(
        states,
        ("dashed", "solid"),
        rows + [(s, "solid", 7, 1, 0) for s in states],
        start=np.full(7, 1 / 7) if start is None else checked("start", whole(0, 6), start),
        gamma=0.99,
        features=features,
        behavior=(6 / 7, 1 / 7),
        target=(0, 1),
        initial=initial,
        initial_q=np.column_stack([np.ones(8), initial]),
    )


def theta_two_theta() -> FiniteMDP:
    """Two states valued θ and 2θ, and a target that always goes to the second (Book, 11.2)."""
    states = ("θ", "2θ")
    moves = {"left": "θ", "right": "2θ"}
    return listed(
        states,
        tuple(moves),
        [(s, action, after, 1, 0) for s in states for action, after in moves.items()],
        gamma=0.9,
        features=[[1], [2]],
        behavior=(0.5, 0.5),
        target=(0, 1),
        initial=1,
    )


def tsitsiklis_van_roy(epsilon: float = 0.01) -> FiniteMDP:
    """θ leads to 2θ, which ends with chance `epsilon`; least squares diverges (Book, Ex. 11.1).

    The behaviour also goes back to θ, just often enough to visit both states equally.
    """
    onward = 1 / (2 - checked("epsilon", fraction, epsilon))
    rows = [
        ("θ", "on", "2θ", 1, 0),
        ("2θ", "on", "2θ", 1 - epsilon, 0),
        ("2θ", "on", END, epsilon, 0),
    ]
    return listed(
        ("θ", "2θ"),
        ("on", "back"),
        [*rows, ("θ", "back", "θ", 1, 0), ("2θ", "back", "θ", 1, 0)],
        gamma=0.99,
        features=[[1], [2]],
        behavior=(onward, 1 - onward),
        target=(1, 0),
        initial=1,
    )


def kolter(p: float = 0.7, epsilon: float = 0.001) -> FiniteMDP:
    """An off-policy fixed point that grows arbitrarily bad as `p` nears 0.7114 (Kolter 2011)."""
    rewards = {1: -0.01475, 2: 0.03525}
    return listed(
        (1, 2),
        ("to 1", "to 2"),
        [(s, f"to {after}", after, 1, rewards[s]) for s in rewards for after in rewards],
        gamma=0.99,
        features=[[1], [1.05 + checked("epsilon", number, epsilon)]],
        behavior=(checked("p", fraction, p), 1 - p),
        target=(0.5, 0.5),
    )


def gordon() -> FiniteMDP:
    """Two states share a weight, so that Sarsa's greedy action never settles (Gordon 1996)."""
    rows = [
        ("start", "up", "upper", 1, 0),
        ("start", "down", "lower", 1, 0),
        ("upper", "up", END, 1, -2),
        ("lower", "up", END, 1, -1),
    ]
    features = np.eye(3)[[[0, 1], [2, 2], [2, 2]]]
    return listed(
        ("start", "upper", "lower"), ("up", "down"), rows, gamma=1, features=features, lenient=True
    )


_ENDINGS = [("B", "on", END, 1, 1), ("C", "on", END, 1, 0)]


def a_split() -> FiniteMDP:
    """A leads to B or C, where the naive residual gradient goes wrong (Book, Example 11.2)."""
    rows = [("A", "on", "B", 0.5, 0), ("A", "on", "C", 0.5, 0)]
    return listed("ABC", ["on"], rows + _ENDINGS, gamma=1)


def a_presplit() -> FiniteMDP:
    """A1 and A2 share a weight, and the Bellman error's minimum is wrong (Book, Example 11.3)."""
    rows = [("A1", "on", "B", 1, 0), ("A2", "on", "C", 1, 0)]
    return listed(
        ("A1", "A2", "B", "C"),
        ["on"],
        rows + _ENDINGS,
        start=(0.5, 0.5, 0, 0),
        gamma=1,
        features=np.eye(3)[[0, 0, 1, 2]],
    )


def infinite_variance() -> FiniteMDP:
    """One state, where ordinary importance sampling has infinite variance (Book, Example 5.5)."""
    rows = [("s", "left", "s", 0.9, 0), ("s", "left", END, 0.1, 1), ("s", "right", END, 1, 0)]
    return listed("s", ("left", "right"), rows, gamma=1, behavior=(0.5, 0.5), target=(1, 0))


def spiral(epsilon: float = 0.05) -> FiniteMDP:
    """Three states and a non-linear approximator, on which on-policy TD diverges."""
    rows = [(s, "on", after, 0.5, 0) for s in range(3) for after in (s, (s - 1) % 3)]
    mdp = listed(range(3), ["on"], rows, start=np.full(3, 1 / 3), gamma=0.9)
    return dataclasses.replace(mdp, features=Spiral(epsilon=epsilon))
