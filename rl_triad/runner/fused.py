"""World, agent and loop as one piece of machine code, which goes from seed to seed."""

import copy
import math
import time
from collections.abc import Callable
from typing import Any

import numpy as np

from rl_triad.compiled import Array, Block, Floats, Ints, constant, copy_words, restore_fields
from rl_triad.envs.arms import Arms
from rl_triad.learning.learner import has_diverged
from rl_triad.learning.loop import Monitor, episode_cap, slices
from rl_triad.learning.rounds import loop_for
from rl_triad.metrics import TALLIES
from rl_triad.metrics.catalog import tally_of
from rl_triad.metrics.gauges import Gauge, LargestValue, Regret, WeightNorm
from rl_triad.problems import Problem
from rl_triad.results.records import COLUMNS, CUT, DIVERGED, KEPT, OUTSIDE, STEPS, Runs
from rl_triad.rules.actor import Actor
from rl_triad.rules.builder import build
from rl_triad.rules.settings import AgentSettings
from rl_triad.rules.setup import Setup
from rl_triad.runner.groups import Group, Job

_REWARD = TALLIES.index("reward")


def _run_seeds(
    run: Any,
    seeds: Ints,
    curves: Floats,
    ends: Floats,
    counts: Floats,
    cursor: Ints,
    fuel: int,
    fresh_fields: Ints,
    arrays: Ints,
    fresh_arrays: Ints,
    log: Floats,
    columns: Ints,
) -> int:
    """Run seed after seed until the fuel is gone. `cursor` is (the seed's place, if it began)."""
    while cursor[0] < len(seeds) and fuel > 0:
        k = cursor[0]
        if not cursor[1]:
            restore_fields(run, fresh_fields[min(k, len(fresh_fields) - 1)])
            copy_words(arrays, fresh_arrays)
            run.world.seed(seeds[k])
            run.agent.seed(seeds[k])
            run.monitor.seed = seeds[k]
            cursor[1] = 1
            fuel -= min(fuel - 1, len(arrays) >> 8)
        fuel = run.advance(fuel)
        if run.is_done():
            _copy_out(log, columns, curves[k], ends[k, 1])
            run.monitor.readings[0] = run.monitor.peak
            copy_words(ends[k, 0], run.monitor.readings)
            counts[k, 0], counts[k, 1] = run.steps, run.cut
            counts[k, 2], counts[k, 3] = run.agent.outside, run.agent.reward_scale
            cursor[0], cursor[1] = k + 1, 0
    return run.point


def _copy_out(log: Floats, columns: Ints, curves: Floats, kept: Floats) -> None:
    """From (checkpoint, metric, lane) to (lane, column, checkpoint), counting checkpoints kept."""
    for lane in range(len(curves)):
        for column in range(len(columns)):
            source, target = log[:, columns[column], lane], curves[lane, column]
            for point in range(len(source)):
                target[point] = source[point]
        count = len(log)
        while count and math.isnan(log[count - 1, _REWARD, lane]):
            count -= 1
        kept[lane] = count


class Fused:
    def __init__(self, job: Job, group: Group) -> None:
        self.problem, self.group = job.problem, group
        self.by_episode = job.experiment.unit == "episode"
        self.marks = constant(job.experiment.x, np.int64)
        self.cap = episode_cap(job.problem, self.by_episode)
        places = [tally_of(metric, job.problem) for metric in group.metrics]
        self.gauged = [m for m, k in zip(group.metrics, places, strict=True) if k is None]
        after = iter(range(len(TALLIES), len(TALLIES) + len(self.gauged)))
        self.columns = np.array([next(after) if k is None else k for k in places], np.int64)
        self.lanes = group.lanes if len(group.agents) > 1 else 1
        self.fuel = 1000
        self._build(job.problem.for_seed(0))

    def _gauges(self, setup: Setup, actor: Actor | None) -> list[Gauge]:
        return [gauge for metric in self.gauged if (gauge := metric.gauge(setup, actor))]

    def _build(self, problem: Problem) -> None:
        runs = []
        for agent in self.group.agents:
            time.sleep(0)  # A thread that is back from compiled code would wait 5 ms for the GIL.
            setup = Setup(agent, problem)  # type: ignore[arg-type]
            actor, depends_on_draws = build(setup)
            gauges = self._gauges(setup, actor)
            monitor = Monitor.of(actor.values, gauges)
            runs.append(loop_for(setup, actor, monitor, self.by_episode, self.marks, self.cap))
            if len(runs) == 1:
                dynamics = getattr(runs[0].world, "dynamics", None)
                self.setup, self.drawn = setup, [dynamics, actor.coder, *gauges]
                is_bound = depends_on_draws or any(gauge.depends_on_draws for gauge in gauges)
                is_bound |= bool(
                    getattr(problem.model, "drift", None)
                )  # Its tables are written to.
                self.can_redraw = setup.features.is_linear and not is_bound
        self.block = Block(*runs, *runs[:1] * (self.lanes - len(runs)))
        self.fields, self.arrays = self.block.restorable()
        self.fresh = self.fields[None].copy(), self.arrays, self.arrays.copy()
        log = self.block.view(runs[0], "log").reshape(len(self.marks), -1, self.lanes)
        self.source = log, self.columns
        numbers = np.zeros(1, np.int64)
        example = numbers, *self._outputs(1), numbers, 0, *self.fresh, *self.source
        self.advance = self.block.bind(_run_seeds, *example, long=True, trying=self.lanes > 1)

    def _outputs(self, seeds: int) -> list[Floats]:
        """By seed: the curves; each lane's peak and checkpoints kept; and what lanes share."""
        curves = len(self.group.agents), len(self.columns), len(self.marks)
        return [np.empty((seeds, *curves)), np.zeros((seeds, 2, self.lanes)), np.zeros((seeds, 4))]

    def run(self, seeds: Ints, report: Callable[[float], None]) -> list[Runs]:
        curves, ends, counts = outputs = self._outputs(len(seeds))
        if self.problem.draws and (tables := self._drawn_tables(seeds)):
            fields = self.block.fields_by_row(self.fresh[0][0], tables)
            self._run([seeds, *outputs], report, 0, fields)
        elif self.problem.draws:
            for k, seed in enumerate(seeds.tolist()):
                self._redraw(self.problem.for_seed(seed))
                self._run([array[k : k + 1] for array in (seeds, *outputs)], report, k)
        else:
            self._run([seeds, *outputs], report, 0)
        outcomes = np.zeros((self.lanes, len(seeds), len(COLUMNS)), np.int64)
        outcomes[..., [STEPS, CUT, OUTSIDE]] = counts[:, :3]
        outcomes[..., DIVERGED] = has_diverged(
            ends[:, 0], self.setup.initial_scale, counts[:, 3:]
        ).T
        outcomes[..., KEPT] = ends[:, 1].T
        return [
            Runs(setting.key, seeds, curves[:, k].mT, outcomes[k])
            for k, setting in enumerate(self.group.settings)
        ]

    def _drawn_tables(self, seeds: Ints) -> list[tuple[object, str, Floats]]:
        """Each seed's rewards and gaps, where those are all that could differ between the runs."""
        draw, cls = getattr(self.problem.model, "draw", None), type(self.setup.agent)
        dynamics, _, *gauges = self.drawn
        is_blind = cls.defaults is AgentSettings.defaults and cls.adapt is AgentSettings.adapt
        are_known = all(isinstance(gauge, WeightNorm | LargestValue | Regret) for gauge in gauges)
        if not (isinstance(draw, Arms) and self.can_redraw and is_blind and are_known):
            return []
        means = draw.rewards(seeds)
        gaps = means.max(1, keepdims=True) - means
        judges = [gauge for gauge in gauges if isinstance(gauge, Regret)]
        return [(dynamics, "reward", means), *((gauge, "gaps", gaps) for gauge in judges)]

    def _redraw(self, problem: Problem) -> None:
        """Take on a run's own rewards or features: in place, if nothing else depends on them."""

        def pack() -> tuple[Setup, list[Block]]:
            setup = Setup(self.setup.agent, problem)
            parts = setup.problem.world().dynamics, setup.coding.coder, *self._gauges(setup, None)
            return setup, [
                Block(part, is_checked=self.block.is_checked(old))
                for part, old in zip(parts, self.drawn, strict=True)
            ]

        if self.can_redraw:
            setup, twins = problem.remember(self.group.family, pack)
            if self._starts_alike(setup):
                self.fields[:] = self.fresh[0][0]
                for part, twin in zip(self.drawn, twins, strict=True):
                    self.block.load(part, twin)
                self.fresh[0][:] = self.fields
                return
        self._build(problem)

    def _starts_alike(self, other: Setup) -> bool:
        own = self.setup
        has_same_step = own.agent.alpha is not None or (
            own.coding.squared_norm == other.coding.squared_norm
            and own.defaults.step_share == other.defaults.step_share
        )
        pairs = (
            (getattr(own, name), getattr(other, name))
            for name in ("initial", "target", "behavior", "gamma")
        )
        return has_same_step and all(a is b or np.array_equal(a, b) for a, b in pairs)

    def _replay(self, seed: int) -> None:
        """Compiled code does not say on which line an index was wrong, but Python does."""
        run = copy.deepcopy(self.block.root)
        run.world.seed(seed)
        run.agent.seed(seed)
        with np.errstate(all="ignore"):
            run.advance(50_000)

    def _run(
        self,
        arrays: list[Array],
        report: Callable[[float], None],
        before: int,
        fields: Array | None = None,
    ) -> None:
        cursor = np.zeros(2, np.int64)
        fresh = self.fresh if fields is None else (fields, *self.fresh[1:])

        def advance(fuel: int) -> int:
            self.fuel = fuel
            try:
                return self.advance(*arrays, cursor, fuel, *fresh, *self.source)
            except IndexError:
                self._replay(int(arrays[0][cursor[0]]))
                raise

        for point in slices(advance, min(self.fuel, 10**6)):
            report(before + cursor[0] + cursor[1] * point / len(self.marks))
            if cursor[0] == len(arrays[0]):
                return
