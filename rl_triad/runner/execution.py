"""Running some seeds of one group of settings, in this process."""

import contextlib
import copy
import random
import threading
import time
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from rl_triad.agents.assignment import Assignment
from rl_triad.agents.foreign import Driven, GymWorld
from rl_triad.agents.learner import Learner, has_diverged
from rl_triad.agents.loop import TALLIES, Probe, Run, episode_cap, make_run, slices
from rl_triad.agents.parts import Parts
from rl_triad.agents.plain import PlainAgent, accepts
from rl_triad.analysis.gauges import Gauge, linked
from rl_triad.compiled import (
    AGENT,
    LANES,
    Block,
    Floats,
    Ints,
    constant,
    copy_words,
    restore_fields,
    stream,
)
from rl_triad.compiled.kernels import is_ours
from rl_triad.problems import Problem
from rl_triad.results.records import Experiment, Runs
from rl_triad.runner.metrics import Meter
from rl_triad.runner.plain_metrics import PlainProbe
from rl_triad.runner.plan import Group

Report = Callable[[float], None]
"""Told now and then how many of the seeds are done. It may raise, to stop them."""

PYTHON_WORK = threading.RLock()
"""Held to import, unpickle, compile or seed the global streams, none of which threads can share."""


def prepare(problem: Problem, experiment: Experiment, group: Group) -> "Execution":
    compiles = problem.model is not None and not isinstance(group.agents[0], PlainAgent)
    with PYTHON_WORK:
        return (Compiled if compiles else Interpreted)(problem, experiment, group)


class Execution:
    def __init__(self, problem: Problem, experiment: Experiment, group: Group) -> None:
        self.problem, self.group = problem, group
        self.by_episode = experiment.unit == "episode"
        self.marks = constant(experiment.x, np.int64)
        self.cap = episode_cap(problem, self.by_episode)
        self.metrics = group.settings[0].metrics
        self.snapshots = [metric for metric in self.metrics if metric not in TALLIES]

    def run(self, seeds: Ints, report: Report) -> list[Runs]:
        raise NotImplementedError

    def gauges(self, agent: Any, problem: Problem) -> list[Any]:
        meter = Meter(Assignment(agent, problem))
        return [meter.gauge(metric) for metric in self.snapshots]

    def runs(self, k: int, seeds: Ints, logs: Floats, counts: Any, diverged: Any) -> Runs:
        """The k-th setting's runs, from logs (seed, checkpoint, column) and (steps, cut)."""
        kept = np.full(len(seeds), logs.shape[1])
        if diverged.any():
            kept = (~np.isnan(logs[:, :, TALLIES.index("reward")])).sum(1)
        columns = [(*TALLIES, *self.snapshots).index(metric) for metric in self.metrics]
        curves = logs if len(columns) == logs.shape[2] else logs[:, :, columns]
        outcomes = np.column_stack([counts, diverged, kept]).astype(np.int64)
        return Runs(self.group.settings[k].key, seeds, curves, outcomes)


def _run_seeds(
    run: Run,
    seeds: Ints,
    logs: Floats,
    peaks: Floats,
    counts: Floats,
    cursor: Ints,
    fuel: int,
    fresh_fields: Ints,
    arrays: Ints,
    fresh_arrays: Ints,
) -> int:
    """Run seed after seed until the fuel is gone. `cursor` is (the seed's place, if it began)."""
    while cursor[0] < len(seeds) and fuel > 0:
        k = cursor[0]
        if not cursor[1]:
            restore_fields(run, fresh_fields)
            copy_words(arrays, fresh_arrays)
            run.world.seed(seeds[k])
            run.agent.seed(seeds[k])
            cursor[1] = 1
            fuel -= min(fuel - 1, len(arrays) >> 8)
        fuel = run.advance(fuel)
        if run.is_done():
            copy_words(logs[k], run.log)
            run.probe.readings[0] = run.probe.peak
            copy_words(peaks[k], run.probe.readings)
            counts[k, 0], counts[k, 1], counts[k, 2] = run.steps, run.cut, run.agent.reward_scale
            cursor[0], cursor[1] = k + 1, 0
    return run.point


class Compiled(Execution):
    """World, agent and loop as one piece of machine code, which goes from seed to seed."""

    def __init__(self, problem: Problem, experiment: Experiment, group: Group) -> None:
        super().__init__(problem, experiment, group)
        self.lanes = LANES if len(group.agents) > 1 else 1
        self.fuel = 1000
        self._build(problem.for_seed(0))

    def _build(self, problem: Problem) -> None:
        runs = []
        for agent in self.group.agents:
            parts, gauges = Parts(agent, problem), self.gauges(agent, problem)
            probe = Probe(parts.actor, linked(gauges), len(gauges), np.zeros(len(gauges) + 1))
            world = parts.problem.world(self.cap)
            runs.append(make_run(world, parts.actor, probe, self.by_episode, self.marks))
            if len(runs) == 1:
                self.scale, self.drawn = parts.initial_scale, [world.dynamics, parts.coder, *gauges]
        self.block = Block(*runs, *runs[:1] * (self.lanes - len(runs)))
        self.fields, self.arrays = self.block.restorable()
        self.fresh = self.fields.copy(), self.arrays, self.arrays.copy()
        grid, numbers = np.zeros((1, 1)), np.zeros(1, np.int64)
        example = numbers, grid, grid, grid, numbers, 0, *self.fresh
        self.advance = self.block.bind(_run_seeds, *example, long=True)

    def run(self, seeds: Ints, report: Report) -> list[Runs]:
        count, points = len(seeds), len(self.marks)
        logs: Floats = np.empty((count, points * (len(TALLIES) + len(self.snapshots)) * self.lanes))
        peaks, counts = np.empty((count, self.lanes)), np.empty((count, 3))
        if self.problem.draws:
            for k, seed in enumerate(seeds.tolist()):
                self._redraw(self.problem.for_seed(seed))
                self._run([array[k : k + 1] for array in (seeds, logs, peaks, counts)], report, k)
        else:
            self._run([seeds, logs, peaks, counts], report, 0)
        logs = logs.reshape(count, points, -1, self.lanes)
        diverged = has_diverged(peaks, self.scale, counts[:, 2:])
        return [
            self.runs(k, seeds, logs[..., k], counts[:, :2], diverged[:, k])
            for k in range(len(self.group.agents))
        ]

    def _redraw(self, problem: Problem) -> None:
        """Take on a run's own rewards or features: in place, unless the rule has tables of them."""
        agent = self.group.agents[0]
        has_tables = getattr(agent, "expected", False) or getattr(agent, "double_sampled", False)
        is_plain = is_ours(type(agent)) and getattr(agent.features, "is_linear", True)
        if has_tables or not is_plain or "greedy_value" in self.snapshots:
            self._build(problem)
            return

        def pack() -> list[Block]:
            task = Assignment(agent, problem)
            parts = task.problem.world().dynamics, task.coding.coder, *self.gauges(agent, problem)
            return [Block(part) for part in parts]

        self.fields[:] = self.fresh[0]
        for part, twin in zip(self.drawn, problem.remember(self.group.family, pack), strict=True):
            self.block.load(part, twin)
        self.fresh[0][:] = self.fields

    def _replay(self, seed: int) -> None:
        """Compiled code does not say on which line an index was wrong, but Python does."""
        run = copy.deepcopy(self.block.root)
        run.world.seed(seed)
        run.agent.seed(seed)
        with np.errstate(all="ignore"):
            run.advance(50_000)

    def _run(self, arrays: list[Any], report: Report, before: int) -> None:
        cursor = np.zeros(2, np.int64)

        def advance(fuel: int) -> int:
            self.fuel = fuel
            try:
                return self.advance(*arrays, cursor, fuel, *self.fresh)
            except IndexError:
                self._replay(int(arrays[0][cursor[0]]))
                raise

        for point in slices(advance, min(self.fuel, 10**6)):
            report(before + cursor[0] + cursor[1] * point / len(self.marks))
            if cursor[0] == len(arrays[0]):
                return


class Interpreted(Execution):
    """The loop runs as Python, because the environment or the agent is Python."""

    def run(self, seeds: Ints, report: Report) -> list[Runs]:
        logs, counts, diverged = [], [], []
        for k, seed in enumerate(seeds.tolist()):
            with _global_streams(seed), np.errstate(over="ignore", invalid="ignore"):
                run, initial_scale = self._start(seed)
                with contextlib.closing(run.world.env):
                    for _ in slices(run.advance, 20):
                        report(k + run.point / len(self.marks))
                        if run.is_done():
                            break
            logs.append(run.log.reshape(len(self.marks), -1))
            counts.append((run.steps, run.cut))
            diverged.append(has_diverged(run.probe.peak, initial_scale, run.world.reward_scale))
        return [self.runs(0, seeds, np.array(logs), counts, np.array(diverged))]

    def _start(self, seed: int) -> tuple[Run, float]:
        agent, env = self.group.agents[0], self.problem.make_env()
        env.action_space.seed(int(stream(seed, AGENT).spawn(1)[0].integers(2**63)))
        problem = self.problem.for_seed(seed)
        probe: Any
        if isinstance(agent, PlainAgent):
            if self.problem.draws:  # So that the agent finds this run's features when it starts.
                env.reset(seed=seed)
            learner = agent.start(env, seed)
            driven = Driven(
                learner, (accepts(learner.act, "mask"), accepts(learner.update, "next_mask"))
            )
            probe = PlainProbe(learner, problem, self.snapshots)
        else:
            gauges = self.gauges(agent, problem)
            learner = Learner(agent, problem, seed, gauges)
            driven, probe = Driven(learner), _LearnerProbe(learner, gauges)
        world = GymWorld(env, seed, self.cap)
        return make_run(world, driven, probe, self.by_episode, self.marks), probe.initial_scale


class _LearnerProbe:
    """Reaches a compiled learner's probe from Python."""

    def __init__(self, learner: Learner, gauges: list[Any]) -> None:
        block, probe = learner.block, learner.probe
        self.count = len(gauges)
        self.readings, self._peak = block.view(probe, "readings"), block.view(probe, "peak")
        self.read = block.bind(Probe.read, part=probe)
        self.initial_scale = learner.parts.initial_scale
        watches = any(type(gauge).watch is not Gauge.watch for gauge in gauges)
        self.watch = learner.watcher() if watches else lambda now, action: None

    @property
    def peak(self) -> float:
        return float(self._peak)


@contextlib.contextmanager
def _global_streams(seed: int) -> Iterator[None]:
    """Seed the streams that Python code may draw from unasked, and put them back afterwards."""
    states = random.getstate(), np.random.get_state()
    words = stream(seed, AGENT).spawn(2)[1].integers(2**32, size=4)
    random.seed(words.tobytes())
    np.random.seed(words)
    try:
        yield
    finally:
        random.setstate(states[0])
        np.random.set_state(states[1])


def timed(execution: Execution, seeds: Ints, report: Report) -> tuple[list[Runs], float]:
    began = time.perf_counter()
    return execution.run(seeds, report), time.perf_counter() - began
