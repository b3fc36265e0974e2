"""Exact methods."""

import string

import numpy as np

from rl_triad.agents import Decay, QLearning
from rl_triad.compiled import Floats
from rl_triad.gallery.exhibit import BOOK, EXACT, TUTORIAL, Exhibit, mean
from rl_triad.planning import bellman, policy_iteration_rounds, solve
from rl_triad.problems import as_mdp
from rl_triad.runner import run


def howard(
    exhibit: Exhibit, gamma: float = 0.9, power: float = 0.7, steps: int = 10_000_000
) -> None:
    """Does Q-learning find the optimal values of Howard's problem while acting at random?"""
    exact = solve("Howard", gamma).q.ravel()
    learner = QLearning(
        alpha=Decay(start=1, power=power, by="visit"), epsilon=1, gamma=gamma
    ).start("Howard")
    x = np.unique(np.geomspace(1, steps, 120).astype(int))
    learned = np.array([learner.learn(steps=n).weights.ravel() for n in np.diff(x, prepend=0)])
    names = ["A, 1", "A, 2", "B, 1", "B, 2"]
    ax = exhibit.panels()
    series = {f"q({name})": values for name, values in zip(names, learned.T, strict=True)}
    method = f"one run, α = visits^−{power:g}; dotted: q*"
    exhibit.label(ax, "Howard's problem", method, "Steps", "Action value")
    exhibit.lines(ax, x, series)
    ax.set(xscale="log")
    for line, value in zip(ax.get_lines(), exact, strict=False):
        ax.axhline(value, color=line.get_color(), linestyle=":", linewidth=1)
    for name, value, published in zip(names, exact, (130.39, 133.77, 166.23, 146.23), strict=True):
        exhibit.near(f"q*({name})", value, published, 0.005, TUTORIAL)
    exhibit.below("Q-learning's largest error", np.abs(learned[-1] - exact).max(), 0.5, EXACT)


def policy_iteration(exhibit: Exhibit, gamma: float = 0.9) -> None:
    """How do values and policy improve each other, starting from "always up"?"""
    mdp = as_mdp("JumpGrid")
    rounds = list(policy_iteration_rounds(mdp, gamma, initial_policy=np.zeros(25, int)))
    letters = string.ascii_letters[: len(rounds)].ljust(-(-len(rounds) // 3) * 3, ".")
    rows = [letters[k : k + 3] for k in range(0, len(letters), 3)]
    axes = exhibit.panels(";".join(rows), (9.6, 3.2 * len(rows)))
    limits = rounds[0].v.min(), rounds[-1].v.max()
    for number, (ax, found) in enumerate(zip(np.atleast_1d(axes), rounds, strict=True), 1):
        actions = found.actions[:, None] == np.arange(4)
        image = exhibit.grid(
            ax, f"policy {number} and its values", mdp, found.v, actions, limits=limits
        )
    exhibit.figure.colorbar(image, ax=axes, label="Value", shrink=0.6)
    losses = -np.diff([found.v for found in rounds], axis=0)
    measured = max(0, losses.max(initial=0))
    exhibit.below("largest loss of any state in any round", measured, 1e-9, TUTORIAL)
    exhibit.near("final value of the best cell", rounds[-1].v.max(), 24.4, 0.05, BOOK)


def contraction(exhibit: Exhibit, sweeps: int = 60) -> None:
    """How fast does value iteration close in? Each sweep leaves at most γ of the error."""
    mdp, errors = as_mdp("JumpGrid"), {}
    for gamma in (0.7, 0.9, 0.99):
        best = solve(mdp, gamma).v
        v: list[Floats] = [np.zeros(25)]
        for _ in range(sweeps):
            v.append(bellman(mdp, v[-1], gamma=gamma))
        errors[f"γ = {gamma}"] = error = np.abs(v - best).max(1)
        shrinking = (error[1:] / error[:-1])[error[1:] > 1e-8].max()
        claim = f"worst ratio of successive errors, γ = {gamma}"
        exhibit.below(claim, shrinking, gamma + 1e-4, EXACT)
    ax, x = exhibit.panels(), np.arange(sweeps + 1)
    method = "on the 5×5 grid, where each sweep leaves all of the γ that it may"
    exhibit.label(ax, "Value iteration", method, "Sweeps", "Largest error")
    exhibit.lines(ax, x, errors)
    ax.set(yscale="log")


def gridworld(exhibit: Exhibit, seeds: int = 100, alpha: float = 0.5, epsilon: float = 1.0) -> None:
    """Can an agent that behaves at random learn the optimal policy?"""
    agent = QLearning(alpha=alpha, epsilon=epsilon)
    results = run(
        "GridWorld", {"greedy policy": agent}, steps=30_000, seeds=seeds, metrics="greedy_value"
    )
    curves, maze = exhibit.panels("ab", (11, 4))
    exhibit.curves(curves, "Q-learning on the Dyna maze", results)
    q = agent.start("GridWorld").learn(steps=30_000).weights
    best = q >= q.max(1, keepdims=True) - 1e-3
    exhibit.grid(maze, "what one run has learned", as_mdp("GridWorld"), q.max(1), best)
    final = mean(results, "greedy policy", "greedy_value", -1)
    exhibit.near("the greedy policy's true value at the end", final, 0.513342, 1e-4, EXACT)
