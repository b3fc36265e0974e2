"""Approximation."""

from typing import Any

import numpy as np

from rl_triad.agents import TD, GradientMonteCarlo, Sarsa, TrueOnlineTD, sweep
from rl_triad.approximation import Tiles
from rl_triad.diagnosis.api import diagnose
from rl_triad.gallery.exhibit import BOOK, EXACT, TUTORIAL, Exhibit, mean
from rl_triad.planning import evaluate
from rl_triad.problems import as_mdp
from rl_triad.runner import run


def mountain_car(
    exhibit: Exhibit, seeds: int = 100, epsilon: float = 0.0, lam: float = 0.0
) -> None:
    """What does Sarsa with tile coding learn about rocking a car up a hill?"""
    from rl_triad.plots.style import heading
    from rl_triad.plots.values import value_surface

    agents = {f"α = {a}/8": Sarsa(alpha=a / 8, epsilon=epsilon, lam=lam) for a in (0.1, 0.2, 0.5)}
    results = run("MountainCar", agents, episodes=500, seeds=seeds)
    curves, *surfaces = exhibit.panels("aaa;bcd", (10.5, 7.2), height_ratios=(1.2, 1))
    exhibit.curves(curves, "Mountain car", results, "length", log=True)
    learner = agents["α = 0.5/8"].start("MountainCar")
    for ax, more, total in zip(surfaces, (12, 92, 896), (12, 104, 1000), strict=True):
        image = value_surface(ax, learner.learn(episodes=more), ("Position", "Velocity"), sign=-1)
        heading(ax, "", f"cost to go after {total:,} episodes")
        exhibit.figure.colorbar(image, ax=ax)
        costs = np.asarray(image.get_array()).ravel()
        exhibit.record(
            f"cost to go, {total}", "by velocity, then position", range(len(costs)), costs
        )
    for name, published in zip(agents, (135, 125, 118), strict=True):
        measured = mean(results, name, "length", slice(450, None))
        exhibit.near(f"{name}: steps, episodes 451 to 500", measured, published, 5, BOOK)


def acrobot(exhibit: Exhibit, seeds: int = 100, lam: float = 0.9, epsilon: float = 0.0) -> None:
    """Does Sarsa(λ) learn to swing the acrobot up, and do traces help?"""
    agents = {
        f"λ = {value:g}": Sarsa(alpha=0.2 / 120, lam=value, epsilon=epsilon) for value in (lam, 0)
    }
    results = run("Acrobot", agents, episodes=100, seeds=seeds)
    exhibit.curves(exhibit.panels(), "Acrobot", results, "length")
    finals = [mean(results, name, "length", slice(90, None)) for name in agents]
    claim = "steps to swing up, episodes 91 to 100 (random play: 500)"
    exhibit.below(claim, finals[0], 150, TUTORIAL)
    exhibit.below("the same, beside that with no traces", finals[0], finals[-1], TUTORIAL)


def random_walk(exhibit: Exhibit, seeds: int = 100) -> None:
    """Which λ learns a random walk fastest, and where does TD settle when states are grouped?"""
    ordinary, online, grouped = exhibit.panels("abc", (14, 4.6))
    grid = {"alpha": [k / 20 for k in range(1, 21)], "lam": [0, 0.4, 0.8, 0.9, 0.95]}
    for ax, kind, name, published in (
        (ordinary, TD, "TD(λ)", 0.265),
        (online, TrueOnlineTD, "True online TD(λ)", 0.259),
    ):
        results = run(
            "RandomWalk(states=19)", sweep(kind, **grid), episodes=10, seeds=seeds, metrics="rmse"
        )
        exhibit.sensitivity(ax, f"19 states: {name}", results, "rmse", by="lam", log=False)
        ax.set_ylim(0.23, 0.56)
        least = min(mean(results, label, "rmse") for label in results.labels)
        exhibit.near(f"{name}: the least error", least, published, 0.015, BOOK)

    walk = as_mdp("RandomWalk(states=1000)")
    values = {"true values": evaluate(walk)}
    for name, agent, exact in (
        ("Monte Carlo", GradientMonteCarlo(alpha=2e-5), 0.054377),
        ("TD(0)", TD(alpha=2e-4), 0.116735),
    ):
        learner = agent.start(walk).learn(episodes=100_000)
        values[name] = walk.features @ learner.weights
        measured = diagnose(walk).task.error(learner.weights)
        exhibit.near(f"{name} on 1,000 states: RMSVE", measured, exact, 0.01, EXACT)
    method = "one run of 100,000 episodes"
    exhibit.label(grouped, "1,000 states in ten groups", method, "State", "Value")
    exhibit.lines(grouped, np.arange(1, 1001), values)


def lambda_(exhibit: Exhibit, seeds: int = 100) -> None:
    """Is bootstrapping worth its dangers? λ = 1 does without it."""
    lams = [0, 0.4, 0.7, 0.8, 0.9, 0.95, 1]
    both = ["replacing", "accumulating"]
    steps = [0.02, 0.05, 0.1, 0.2, 0.4, 0.8, 1.3]
    car = sweep(Sarsa(epsilon=0), alpha=[a / 8 for a in steps], lam=lams, trace=both)
    walk = sweep(TD, alpha=[*steps[:-2], 0.3, 0.6, 0.8, 1], lam=lams, trace=both)
    coarse = Sarsa(epsilon=0, features=Tiles(tilings=5, tiles=5), trace="replacing")
    puddle = sweep(coarse, alpha=[a / 5 for a in steps[1:-1]], lam=lams)
    coarser = Sarsa(epsilon=0, features=Tiles(tilings=4, tiles=3), trace="accumulating")
    pole = sweep(coarser, alpha=[a / 4 for a in steps[:-2]], lam=lams)
    axes = exhibit.panels("ab;cd")

    def panel(title: str, problem: str, agents: object, metric: str, **budget: Any) -> None:
        results = run(problem, agents, seeds=seeds, metrics=metric, **budget)
        exhibit.sensitivity(axes.pop(0), title, results, metric, x="lam", by="trace", log=False)
        best = results.settings[results.best(metric, holdout=False).label].values["lam"]
        exhibit.below(f"{title}: the best λ", best, 1, TUTORIAL)

    panel("Mountain car", "MountainCar(max_episode_steps=2000)", car, "length", episodes=20)
    panel("Random walk", "RandomWalk(states=19)", walk, "rmse", episodes=10)
    panel("Puddle world", "PuddleWorld(max_episode_steps=1000)", puddle, "return", episodes=40)
    panel("Cart and pole", "CartPole(sutton_barto_reward=True)", pole, "reward", steps=10_000)
    exhibit.notes.append("The published figure gives no protocol, so only its shape is checked.")


def error_bound(exhibit: Exhibit, problems: int = 100, gamma: float = 0.9) -> None:
    """On-policy, how much worse than the best possible can TD's values be?"""
    lams = np.linspace(0, 1, 11)
    ratios = np.zeros((problems, len(lams)))
    for seed in range(problems):
        features = np.random.default_rng(seed).normal(size=(6, 2))
        chain = f"RandomMDP(states=6, actions=1, successors=2, seed={seed})"
        report = diagnose(chain, features=features, gamma=gamma)
        if report["TD"].best_error > 1e-6:
            ratios[seed] = [report.td_at(lam=lam).error / report["TD"].best_error for lam in lams]
    ratios = ratios[ratios.any(1)]
    kappa = gamma * (1 - lams) / (1 - gamma * lams)
    series = {
        "the tutorial's bound": (1 - kappa) ** -0.5,
        "the sharper bound": (1 - kappa**2) ** -0.5,
        "the worst problem": ratios.max(0),
        "the median problem": np.median(ratios, axis=0),
    }
    method = f"{len(ratios)} random chains that two features cannot fit exactly, γ = {gamma:g}"
    ax = exhibit.panels()
    exhibit.label(ax, "The Tsitsiklis-Van Roy bound", method, "λ", "TD's RMSVE / the least")
    exhibit.lines(ax, lams, series, marker="o")
    measured = (ratios / series["the sharper bound"]).max()
    exhibit.below("largest error as a share of the sharper bound", measured, 1.001, EXACT)
    exhibit.near("the worst problem at λ = 1", ratios[:, -1].max(), 1, 1e-6, EXACT)
