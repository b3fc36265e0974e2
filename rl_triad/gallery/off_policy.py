"""On- and off-policy."""

import numpy as np

from rl_triad.agents import (
    Decay,
    DoubleQLearning,
    ExpectedSarsa,
    MonteCarlo,
    QLearning,
    Sarsa,
    sweep,
)
from rl_triad.compiled import Ints
from rl_triad.gallery.exhibit import BOOK, EXACT, INDEPENDENT, Exhibit, banded, mean
from rl_triad.mdp import FiniteMDP
from rl_triad.problems import as_mdp
from rl_triad.results import Results
from rl_triad.runner import run


def cliff(exhibit: Exhibit, seeds: int = 1000, alpha: float = 0.5, epsilon: float = 0.1) -> None:
    """Why does Sarsa earn more than Q-learning, which knows the better path?"""
    agents = {
        "Sarsa": Sarsa(alpha=alpha, epsilon=epsilon),
        "Q-learning": QLearning(alpha=alpha, epsilon=epsilon),
    }
    results = run("CliffWalking", agents, episodes=500, seeds=seeds)
    curves, paths = exhibit.panels("a;b", (6.4, 6.4), height_ratios=(1.7, 1))
    exhibit.curves(curves, "Cliff walking", results)
    mdp = as_mdp("CliffWalking")
    exhibit.grid(
        paths, "the greedy paths that most runs agree on", mdp, np.full(48, np.nan), numbers=False
    )
    for k, (name, agent) in enumerate(agents.items()):
        votes = sum(
            np.eye(4)[agent.start("CliffWalking", seed).learn(episodes=500).weights.argmax(1)]
            for seed in range(min(seeds, 100))
        )
        path = _path(mdp, np.argmax(votes, axis=1))
        row, column = np.divmod(path, 12)
        inward = (0.2 + 0.1 * k) * (1 - column / 5.5)  # So that S and G show.
        paths.plot(column + inward, row, "o-", markersize=3, color=f"C{k}")
        exhibit.record("paths", name, column, row)
        expected = (-27.74, -49.86)[k]
        measured = mean(results, name, "return", slice(100, None))
        exhibit.near(f"{name}, episodes 101 to 500", measured, expected, 0.5, INDEPENDENT)
    exhibit.equal("steps on Q-learning's path", len(path) - 1, 13, BOOK)
    exhibit.notes.append(
        "The Book's figure gives no α, and shows about −25 and −47, a little "
        "above what α = 0.5 gives."
    )


def _path(mdp: FiniteMDP, actions: Ints) -> list[int]:
    path = [int(mdp.start.argmax())]
    while not mdp.terminal[path[-1]] and len(path) < mdp.states:
        path.append(int(mdp.next_state[mdp.offsets[path[-1] * mdp.actions + actions[path[-1]]]]))
    return path


def cliff_step_sizes(exhibit: Exhibit, seeds: int = 500, epsilon: float = 0.1) -> None:
    """How much does each of Sarsa, Q-learning and Expected Sarsa mind a large step size?"""
    alphas = [k / 10 for k in range(1, 11)]
    kinds = Sarsa, QLearning, ExpectedSarsa

    def returns(sizes: list[float], episodes: int, count: int) -> Results:
        agents = [sweep(kind, alpha=sizes, epsilon=epsilon) for kind in kinds]
        return run(
            "CliffWalking", agents, episodes=episodes, seeds=count, points=1, metrics="return"
        )

    early, late = returns(alphas, 100, seeds), returns(alphas[:8], 100_000, max(1, seeds // 100))
    left, right = exhibit.panels("ab")
    exhibit.sensitivity(left, "The first 100 episodes", early, "return")
    exhibit.sensitivity(right, "The first 100,000 episodes", late, "return")
    for results, span, values in (
        (early, "100", (-72, -80, -56)),
        (late, "100,000", (-27, -51, -21)),
    ):
        for kind, value in zip(kinds, values, strict=True):
            measured = mean(results, repr(kind(alpha=0.5, epsilon=epsilon)), "return")
            exhibit.near(f"{kind.__name__}, α = 0.5, {span} episodes", measured, value, 2, BOOK)


def maximization_bias(
    exhibit: Exhibit, seeds: int = 5000, alpha: float = 0.1, epsilon: float = 0.1
) -> None:
    """Why does Q-learning prefer a bad but noisy choice, and Double Q-learning not?"""
    kinds = {"Q-learning": QLearning, "Double Q-learning": DoubleQLearning}
    agents = {name: kind(alpha=alpha, epsilon=epsilon) for name, kind in kinds.items()}
    lengths = run("MaximizationBias", agents, episodes=300, seeds=seeds).curves("length")
    left = {name: 100 * (length - 1) for name, length in lengths.items()}
    floor = {"the least possible": 50 * epsilon}
    ax = exhibit.panels()
    exhibit.label(ax, "Maximisation bias", banded(seeds), "Episodes", "Runs that go left (%)")
    exhibit.lines(ax, np.arange(1, 301), left, floor)
    ax.set(ylim=(0, 100))
    exhibit.near("Q-learning's peak (%)", left["Q-learning"].mean(0).max(), 94, 2, INDEPENDENT)
    exhibit.near("Q-learning at episode 300 (%)", left["Q-learning"][:, -1].mean(), 12, 2, BOOK)
    measured = left["Double Q-learning"][:, -1].mean()
    exhibit.near("Double Q-learning at episode 300 (%)", measured, 7, 2, BOOK)


def importance_sampling(exhibit: Exhibit, seeds: int = 100, episodes: int = 100_000) -> None:
    """Does a Monte Carlo estimate settle when its variance is infinite?"""
    x = np.unique(np.geomspace(1, episodes, 200).astype(int))
    axes, errors = exhibit.panels("ab", sharey=True), {}
    for ax, sampling in zip(axes, ("ordinary", "weighted"), strict=True):
        agent = MonteCarlo(sampling=sampling)
        learners = [agent.start("InfiniteVariance", seed) for seed in range(min(seeds, 8))]
        runs = {
            f"_seed {one.seed}": [one.learn(episodes=n).v(0) for n in np.diff(x, prepend=0)]
            for one in learners
        }
        method = "single runs"
        exhibit.label(ax, f"{sampling.title()} importance sampling", method, "Episodes", "Estimate")
        exhibit.lines(ax, x, runs, {"true value": 1})
        ax.set(xscale="log", ylim=(-0.1, 3))
        results = run("InfiniteVariance", {"": agent}, episodes=episodes, seeds=seeds, points=1)
        errors[sampling] = results.curves("rmsve")[""]
    exhibit.below("weighted: the worst run's error", errors["weighted"].max(), 1e-12, EXACT)
    exhibit.above("ordinary: the median run's error", np.median(errors["ordinary"]), 0.05, BOOK)


def bandit(exhibit: Exhibit, seeds: int = 2000, steps: int = 1000) -> None:
    """How much should an agent explore on the ten-armed testbed?"""
    agents = {
        f"ε = {e}": QLearning(alpha=Decay(start=1, power=1, by="visit"), epsilon=e)
        for e in (0, 0.01, 0.1)
    }
    results = run(
        "Bandit", agents, steps=steps, seeds=seeds, points=200, metrics="reward,optimal_action"
    )
    left, right = exhibit.panels("ab")
    exhibit.curves(left, "The ten-armed testbed", results, "reward")
    exhibit.curves(right, "Finding the best arm", results, "optimal_action")
    for name, reward, share in zip(agents, (1.04, 1.31, 1.36), (0.35, 0.6, 0.8), strict=True):
        last = slice(-20, None)
        measured = mean(results, name, "reward", last)
        exhibit.near(f"{name}: reward, last tenth", measured, reward, 0.05, INDEPENDENT)
        measured = mean(results, name, "optimal_action", last)
        exhibit.near(f"{name}: share of best arm", measured, share, 0.04, BOOK)
