"""A finite model of a continuous problem, from steps sampled in each cell of a grid."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from rl_triad.approximation.observations import Vectors
from rl_triad.mdp import FiniteMDP, Outcomes
from rl_triad.mdp.bins import Bins
from rl_triad.planning.sampling import Sampler
from rl_triad.problems import Problem, as_problem
from rl_triad.settings import checks

MAX_STEPS = 20_000_000


def discretize(
    problem: object,
    bins: int | Sequence[int] = 10,
    *,
    low: ArrayLike | None = None,
    high: ArrayLike | None = None,
    samples: int = 100,
    seed: int = 0,
) -> FiniteMDP:
    """A model whose states are cells of the observations. Its solution can act in `problem`.

    Each dimension is cut into `bins` from `low` to `high`, by default the problem's usual range.
    Each action is tried from `samples` states in each cell. A cell that is never met is terminal.
    """
    source = as_problem(problem)
    grid = bins_of(source, bins, low, high)
    samples = checks.checked("samples", checks.whole(1), samples)
    if math.prod(grid.counts) * source.actions * samples > MAX_STEPS:
        raise ValueError(f"cells × actions × samples is at most {MAX_STEPS:,}; ask for fewer")
    rng = np.random.default_rng(checks.checked("seed", checks.whole(0), seed))
    sampler = Sampler(source, grid, samples, rng)

    # Steps that differ only in their reward become one outcome, which pays their mean.
    times: Counter[tuple[int, int, int, bool]] = Counter()
    paid: dict[tuple[int, int, int, bool], float] = defaultdict(float)
    for step in sampler.steps():
        times[step[:4]] += 1
        paid[step[:4]] += step[4]
    cell, action, after, ends = np.array(list(times)).T
    count, cells = np.array(list(times.values())), grid.cells()
    tries = np.bincount(cell, count, len(cells)) / source.actions
    starts = sampler.cells(sampler.starts)
    return FiniteMDP.from_outcomes(
        len(cells),
        source.actions,
        Outcomes(cell, action, after, count / tries[cell], list(paid.values()) / count, ends),
        start=np.bincount(starts, minlength=len(cells)) / len(starts),
        terminal=tries == 0,
        state_names=cells,
        state_keys=cells,
        observer=grid,
        gamma=source.default("gamma"),
    )


def bins_of(
    problem: Problem, bins: int | Sequence[int], low: ArrayLike | None, high: ArrayLike | None
) -> Bins:
    if not isinstance(space := problem.observations, Vectors):
        raise ValueError(f"{problem.name} has finite states already")
    if np.shape(bins) not in ((), (space.dimensions,)):
        raise ValueError(f"bins needs one number, or one for each of {space.dimensions} dimensions")
    counts = np.broadcast_to(bins, space.dimensions).tolist()
    try:
        lowest, highest = space.bounds(low, high, "")
    except ValueError as error:
        raise ValueError(str(error).replace("features=(", "discretize(..., ")) from None
    names = tuple(getattr(problem.model, "observation_names", ()))
    return Bins(
        tuple(checks.checked("bins", checks.whole(1), count) for count in counts),
        tuple(lowest.tolist()),
        tuple(highest.tolist()),
        names if len(names) == space.dimensions else (),
    )
