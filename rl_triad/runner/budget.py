"""From the episodes or steps, points and seeds that a user gives to checked ones."""

from collections.abc import Sequence

from rl_triad.learning.loop import episode_cap
from rl_triad.problems import Problem
from rl_triad.results.records import Experiment
from rl_triad.settings import checks

DEFAULT_SEEDS = 100
MAX_POINTS = 1_000_000


def experiment_of(problem: Problem, episodes: object, steps: object, points: object) -> Experiment:
    if (episodes is None) == (steps is None):
        raise ValueError("give either episodes or steps")
    unit, amount = ("step", steps) if episodes is None else ("episode", episodes)
    amount = checks.checked(f"{unit}s", checks.whole(1, 10**15), amount)
    episode_cap(problem, unit == "episode")
    if points is None:
        points = amount if unit == "episode" and amount <= 1000 else 200
    points = min(amount, checks.checked("points", checks.whole(1, MAX_POINTS), points))
    x = [amount * k // points for k in range(1, points + 1)]
    return Experiment(problem=problem.name, digest="", unit=unit, x=x)


def check_seeds(seeds: object) -> Sequence[int]:
    if (
        isinstance(seeds, range)
        and len(seeds)
        and seeds.step > 0
        and 0 <= seeds[0] <= seeds[-1] < 2**63
    ):
        return seeds
    if isinstance(seeds, str) or not hasattr(seeds, "__iter__"):
        return range(checks.checked("seeds", checks.whole(1), seeds))
    chosen = sorted({checks.checked("each seed", checks.whole(0), seed) for seed in seeds})
    if not chosen:
        raise ValueError("give at least one seed")
    return chosen
