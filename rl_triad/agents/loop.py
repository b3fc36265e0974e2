"""The interaction loop. It compiles when world and agent are kernels, and runs as Python if not."""

import time
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from rl_triad.compiled import Fixed, Ints, Real, Reals, any_finite, kernel
from rl_triad.problems import Problem

EPISODE_CAP = 100_000
"""With a budget in episodes, an episode is cut after this many steps, so that every run ends."""

TALLIES = ("return", "length", "reward")
"""Means since the last checkpoint. The probe's readings follow them in the log."""


@kernel
class Probe:
    """Measures an actor at checkpoints."""

    actor: Any
    gauges: Any
    count: Fixed
    readings: Reals
    """One for each gauge, and a spare."""
    peak: Real = 0.0

    def watch(self, now: Any, action: int) -> None:
        self.gauges.watch(self.actor.values, now, action)

    def read(self) -> None:
        values = self.actor.values
        self.gauges.read(values, self.readings, 0)
        self.peak = values.peak()


@kernel
class Run:
    world: Any
    agent: Any
    probe: Any
    by_episode: bool
    marks: Ints
    """The step or episode counts at which to take checkpoints."""
    log: Reals
    """(checkpoint, metric). It starts as NaN, which stays where there is nothing to record."""
    point: int = 0
    steps: int = 0
    episodes: int = 0
    cut: int = 0
    """How many episodes reached the cap."""
    in_episode: bool = False
    episode_return: float = 0.0
    window_steps: int = 0
    window_reward: float = 0.0
    window_episodes: int = 0
    window_return: float = 0.0
    window_length: int = 0

    def is_done(self) -> bool:
        return self.point >= len(self.marks)

    def advance(self, fuel: int) -> int:
        """Take at most `fuel` steps, and return how many are left over."""
        while fuel > 0 and not self.is_done():
            mark = self.marks[self.point]
            fuel -= self.interact(fuel if self.by_episode else min(fuel, mark - self.steps))
            if (self.episodes if self.by_episode else self.steps) >= mark:
                self.checkpoint()
        return fuel

    def interact(self, most: int) -> int:
        """Go on to the end of the episode, or for `most` steps. Returns the steps taken."""
        world, agent = self.world, self.agent
        if not self.in_episode:
            world.reset()
        now = agent.look(world.observation(), world.allowed(), world.masked)
        episode_return, window_reward = self.episode_return, self.window_reward
        taken, terminated, truncated = 0, False, False
        while taken < most and not (terminated or truncated):
            action = agent.choose(now)
            self.probe.watch(now, action)
            reward, terminated, truncated = world.step(action)
            after = agent.look(world.observation(), world.allowed(), world.masked)
            agent.learn(now, action, reward, after, terminated, truncated)
            now = after
            episode_return += reward
            window_reward += reward
            taken += 1
        self.steps += taken
        self.window_steps += taken
        self.episode_return, self.window_reward = episode_return, window_reward
        self.in_episode = not (terminated or truncated)
        if not self.in_episode:
            self.episodes += 1
            self.cut += self.by_episode and world.elapsed >= world.cap and not terminated
            self.window_episodes += 1
            self.window_return += episode_return
            self.window_length += world.elapsed
            self.episode_return = 0.0
        return taken

    def checkpoint(self) -> None:
        probe, log = self.probe, self.log
        probe.read()
        lost = probe.peak - probe.peak  # NaN once the weights have overflowed, and 0 until then.
        at = self.point * (3 + probe.count)
        if self.window_episodes:
            log[at] = lost + self.window_return / self.window_episodes
            log[at + 1] = lost + self.window_length / self.window_episodes
        log[at + 2] = lost + self.window_reward / self.window_steps
        for k in range(probe.count):
            log[at + 3 + k] = lost + probe.readings[k]
        self.window_steps = self.window_episodes = self.window_length = 0
        self.window_reward = self.window_return = 0.0
        self.point = self.point + 1 if any_finite(lost) else len(self.marks)


def make_run(world: Any, agent: Any, probe: Any, by_episode: bool, marks: Ints) -> Run:
    log = np.full(len(marks) * (len(TALLIES) + probe.count), np.nan)
    return Run(world, agent, probe, by_episode, marks, log)


def episode_cap(problem: Problem, by_episode: bool) -> int | None:
    if by_episode and not problem.ends:
        raise ValueError(
            f"episodes of {problem.name} never end; give steps instead, or set max_episode_steps"
        )
    return EPISODE_CAP if by_episode and problem.limit is None else None


def slices(advance: Callable[[int], Any], first: int = 1000) -> Iterator[Any]:
    """Call `advance(fuel)` for ever, each call lasting some tens of milliseconds.

    Compiled code does not see Ctrl-C, so it has to come up for air.
    """
    fuel = first
    while True:
        began = time.perf_counter()
        result = advance(fuel)
        seconds = time.perf_counter() - began
        fuel = max(1, min(8 * fuel, int(fuel * 0.05 / max(seconds, 1e-6))))
        yield result
