"""Stepping a continuous problem from states of our choosing, in every cell of a grid."""

import copy
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple, Protocol

import numpy as np

from rl_triad.compiled import Rng
from rl_triad.envs.dynamics import Dynamics, State
from rl_triad.mdp.bins import Bins
from rl_triad.problems import Problem

STARTS = 1000
HOLD = 5
"""Steps for which an exploring walk holds each action. That goes further than dithering does."""

Step = tuple[int, int, int, bool, float]
"""Cell, action, next cell, terminated and reward."""


class Arrival(NamedTuple):
    state: State
    seen: State
    reward: float = 0.0
    terminated: bool = False


class Simulator(Protocol):
    def start(self) -> Arrival: ...

    def step(self, state: State, action: int) -> Arrival: ...


class _OfDynamics:
    def __init__(self, dynamics: Dynamics, rng: Rng) -> None:
        self.dynamics, self.rng = copy.deepcopy(dynamics), rng

    def start(self) -> Arrival:
        state = self.dynamics.start(self.rng)
        return Arrival(state, self.dynamics.observe(state))

    def step(self, state: State, action: int) -> Arrival:
        state, reward, terminated = self.dynamics.step(state, action, self.rng)
        return Arrival(state, self.dynamics.observe(state), reward, terminated)


class _OfEnvironment:
    """For one that keeps all of its state in `state`, as Gymnasium's classic control does."""

    def __init__(self, problem: Problem, rng: Rng) -> None:
        self.env, self.first_action = problem.make_env(), int(problem.action_space.start)
        self.env.reset(seed=int(rng.integers(2**32)))
        self.fields = vars(self.env.unwrapped)
        if np.ndim(self.fields.get("state")) != 1:  # type: ignore[arg-type]
            raise ValueError(
                f"{problem.name} cannot be put in a chosen state: discretize needs a Dynamics, "
                "or an environment that keeps its state as a vector named state"
            )

    def start(self) -> Arrival:
        seen = self.env.reset()[0]
        return Arrival(tuple(self.fields["state"]), tuple(np.ravel(seen)))

    def step(self, state: State, action: int) -> Arrival:
        self.fields["state"] = np.array(state)
        seen, reward, terminated, truncated, _ = self.env.step(self.first_action + action)
        after = tuple(self.fields["state"])
        if terminated or truncated:
            self.env.reset()
        return Arrival(after, tuple(np.ravel(seen)), float(reward), bool(terminated))


class Sampler:
    def __init__(self, problem: Problem, grid: Bins, samples: int, rng: Rng) -> None:
        self.grid, self.actions, self.samples, self.rng = grid, problem.actions, samples, rng
        model = problem.model
        self.simulator: Simulator = (
            _OfDynamics(model, rng) if isinstance(model, Dynamics) else _OfEnvironment(problem, rng)
        )
        self.starts = [self.simulator.start() for _ in range(STARTS)]

    def cells(self, arrivals: Sequence[Arrival]) -> list[int]:
        return self.grid.states(np.array([arrival.seen for arrival in arrivals])).tolist()

    def steps(self) -> Iterator[Step]:
        """Every action, from up to `samples` states of each cell."""
        tried = [*self.starts, *(self.simulator.step(start.state, 0) for start in self.starts[:50])]
        states, seen = np.array([t.state for t in tried]), np.array([t.seen for t in tried])
        is_seen_whole = states.shape == seen.shape and np.allclose(states, seen)
        return self._evenly() if is_seen_whole else self._explored()

    def _from(self, cell: int, states: Sequence[State]) -> Iterator[tuple[Step, State]]:
        for action in range(self.actions):
            arrivals = [self.simulator.step(state, action) for state in states]
            for after, arrival in zip(self.cells(arrivals), arrivals, strict=True):
                yield (cell, action, after, arrival.terminated, arrival.reward), arrival.state

    def _evenly(self) -> Iterator[Step]:
        """From points spread evenly over each cell, which leave less noise than random ones."""
        from scipy.stats import qmc

        size = len(self.grid.counts)
        pattern = qmc.Halton(size, rng=self.rng).random(self.samples)
        for cell in range(math.prod(self.grid.counts)):
            points = self.grid.points(cell, (pattern + self.rng.random(size)) % 1)
            yield from (step for step, _ in self._from(cell, list(map(tuple, points.tolist()))))

    def _explored(self) -> Iterator[Step]:
        """From states that walks have met, where a cell does not tell which states it holds."""
        met: dict[int, list[State]] = {}
        queue: list[int] = []

        def note(cell: int, state: State) -> None:
            if cell not in met:
                queue.append(cell)
            met.setdefault(cell, []).append(state)

        def explore(cell: int, steps: int) -> None:
            walk = self._walk(met[cell][self.rng.integers(len(met[cell]))], steps)
            for after, arrival in zip(self.cells(walk), walk, strict=True):
                if not arrival.terminated:
                    note(after, arrival.state)

        for cell, start in zip(self.cells(self.starts), self.starts, strict=True):
            note(cell, start.state)
        for cell in self.cells(self.starts[:100]):
            explore(cell, 1000)
        for cell in queue:
            explore(cell, self.samples)
        for cell in queue:
            if (
                len(met[cell]) < self.samples
            ):  # From too few states, it may seem to have no way out.
                explore(cell, self.samples)
            chosen = [met[cell][k] for k in self.rng.permutation(len(met[cell]))[: self.samples]]
            for step, state in self._from(cell, chosen):
                yield step
                if not step[3] and step[2] not in met:
                    note(step[2], state)

    def _walk(self, state: State, steps: int) -> list[Arrival]:
        walk: list[Arrival] = []
        for action in self.rng.integers(self.actions, size=1 + steps // HOLD).repeat(HOLD).tolist():
            walk.append(self.simulator.step(state, action))
            state = walk[-1].state
            if walk[-1].terminated:
                break
        return walk
