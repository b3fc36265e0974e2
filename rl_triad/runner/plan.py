"""From what the user asked for to checked settings, in groups that can run together."""

import contextlib
import itertools
import shutil
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from rl_triad.agents import labelled_agents
from rl_triad.compiled import Ints, kernels_under
from rl_triad.identity import fingerprint, is_ours, reach
from rl_triad.identity.inputs import watching
from rl_triad.learning.naming import AnyAgent
from rl_triad.learning.plain import PlainAgent
from rl_triad.learning.plain_metrics import plain_defaults, plain_gauge
from rl_triad.learning.training import isolated
from rl_triad.metrics import METRICS, TALLIES, Metric, default_metrics
from rl_triad.metrics.catalog import JUDGING, tally_of
from rl_triad.problems import DEFAULT_GAMMA, Problem
from rl_triad.problems.plugins import describe_failure
from rl_triad.results.records import Setting
from rl_triad.rules.builder import build, fits_lanes
from rl_triad.rules.setup import Setup
from rl_triad.runner import identification, resources
from rl_triad.runner.asked_metrics import check_metrics
from rl_triad.runner.budget import check_seeds, experiment_of
from rl_triad.runner.groups import Group
from rl_triad.settings import checks
from rl_triad.settings.base import exactly
from rl_triad.settings.notation import write

BYTES_PER_RUN = 100
"""Besides its curves."""


LANES = {64: 32, 9: 16, 0: 8}
"""From so many settings, so many advance together in SIMD lanes, and share a step's other costs."""
_NOT_IN_LANES = ("gamma", "initial")


class _Family(NamedTuple):
    """What settings that differ only in plain numbers have in common."""

    metrics: tuple[Metric, ...]
    """With the one to show first."""
    is_fused: bool
    in_lanes: bool
    classes: set[type]


class Plan:
    def __init__(
        self,
        problem: Problem,
        agents: object,
        episodes: object,
        steps: object,
        seeds: object,
        points: object,
        metrics: object,
        folder: Path = Path(),
        keep: object = None,
        masks: object = True,
    ) -> None:
        self.problem = (
            problem if checks.checked("masks", checks.switch, masks) else problem.unmasked()
        )
        self.keeps = bool(checks.checked("keep", checks.optional(checks.one_of("learners")), keep))
        self.experiment = experiment_of(problem, episodes, steps, points)
        self._seeds = check_seeds(seeds)
        self._asked = check_metrics(problem, metrics, folder)
        self._families: dict[str, _Family] = {}
        self.failures: dict[str, str] = {}
        self.groups: list[Group] = []
        self.our_code: dict[str, str] = {}
        self.unread: list[tuple[object, ...]] = []
        labelled = labelled_agents(agents, folder)
        if problem.default("gamma") is None and any(m.name in JUDGING for m in self._asked):
            self.problem = replace(self.problem, scoring_gamma=_shared_gamma(labelled.values()))
        self._add_all(labelled)

    @property
    def settings(self) -> list[Setting]:
        by_label = {setting.label: setting for group in self.groups for setting in group.settings}
        return [by_label[label] for label in self._labels if label in by_label]

    @property
    def notes(self) -> list[str]:
        parts = ", ".join("/".join(map(str, path)) for path in self.unread)
        unread = (
            f"built-in agents do not see the part of the observation that is no number: {parts}"
        )
        notes = [*self.problem.notes, *[unread] * bool(parts)]
        if (gamma := self.problem.scoring_gamma) is not None:
            judged = " and ".join(metric.name for metric in self._asked if metric.name in JUDGING)
            notes.append(
                f"{self.problem.name} has no γ of its own, so {judged} is by γ = {gamma:g}"
            )
        return notes

    @property
    def is_all_ours(self) -> bool:
        """Whether no code but ours takes part, so that keys tell all there is to know."""
        everything = [(group.agents, group.metrics) for group in self.groups]
        is_plain = any(isinstance(group.agents[0], PlainAgent) for group in self.groups)
        if is_plain or self.problem.model is None:
            return False
        return not reach(everything, self.problem.model, passing=is_ours).definitions

    def identify(self) -> None:
        """Give each setting a key that stands for its work in any process, to store it by."""
        self.experiment = self.experiment.model_copy(update={"digest": self.problem.digest})
        budget = fingerprint(self.experiment.x)[:8]
        shared: dict[str, tuple[str, str]] = {}
        for number, group in enumerate(self.groups):
            if group.family not in shared:
                pieces = identification.our_code(
                    self._families[group.family].classes, group.metrics
                )
                self.our_code |= {k: v for k, v in pieces.items() if k.startswith("rl_triad.")}
                context = fingerprint(
                    self.problem.digest, self.experiment.unit, sorted(pieces.values())
                )
                shared[group.family] = context, identification.code_of(group.agents[0])
            context, code = shared[group.family]
            settings = []
            for agent, setting in zip(group.agents, group.settings, strict=True):
                lineage = fingerprint(
                    context, code, identification.content_of(agent), setting.metrics
                )
                settings.append(
                    setting.model_copy(update={"code": code, "key": f"{lineage}-{budget}"})
                )
            self.groups[number] = replace(group, settings=tuple(settings))

    @property
    def seeds(self) -> Ints:
        return np.array(self._seeds, np.int64)

    @property
    def runs(self) -> int:
        return len(self._seeds) * sum(len(group.agents) for group in self.groups)

    @property
    def size(self) -> int:
        """The bytes that all results take."""
        numbers = len(self.experiment.x) * sum(len(setting.metrics) for setting in self.settings)
        return 8 * numbers * len(self._seeds) + BYTES_PER_RUN * self.runs

    def check_memory(self, share: float) -> None:
        # Half is left for reading the results, which copies one metric at a time.
        self._check_room(self.size * share, resources.memory() / 2, "half of this machine's memory")

    def check_disk(self, out: Path, share: float) -> None:
        existing = next(path for path in (out.resolve(), *out.resolve().parents) if path.exists())
        self._check_room(self.size * share, shutil.disk_usage(existing).free, "the free disk space")

    def _check_room(self, needed: float, room: float, what: str) -> None:
        if needed > room:
            raise ValueError(
                f"these {self.runs:,} runs need {needed / 1e9:,.1f} GB, and {what} is "
                f"{room / 1e9:,.1f} GB; ask for fewer points, metrics, seeds or settings"
            )

    def _add_all(self, agents: dict[str, AnyAgent]) -> None:
        self._labels = list(agents)
        members: dict[str, list[tuple[AnyAgent, Setting]]] = {}
        with watching(not self._is_built_in(agents.values())) as self.inputs:
            for number, (label, agent) in enumerate(agents.items()):
                family = _family(agent)
                try:
                    if family not in self._families:
                        self._families[family] = self._examine(agent)
                except Exception as error:
                    if self._is_built_in([agent]):
                        raise ValueError(f"{label}: {error}") from None
                    self.failures[label] = describe_failure(error)
                    continue
                setting = _setting(label, agent, self._families[family].metrics, number)
                members.setdefault(family, []).append((agent, setting))
        for family, pairs in members.items():
            found = self._families[family]
            width = next(width for fewest, width in LANES.items() if len(pairs) >= fewest)
            lanes = width if found.in_lanes else 1
            for batch in itertools.batched(pairs, lanes, strict=False):
                alike, settings = zip(*batch, strict=True)
                metrics = _as_stored(found.metrics)
                self.groups.append(Group(alike, settings, metrics, family, found.is_fused, lanes))

    def _is_built_in(self, agents: Iterable[AnyAgent]) -> bool:
        """Whether a mistake can only be in a setting, and not in someone's code."""
        values = (value for agent in agents for value in (type(agent), *vars(agent).values()))
        return all(is_ours(v) and v is not PlainAgent for v in values if callable(v))

    def _examine(self, agent: AnyAgent) -> _Family:
        """Mistakes surface here."""
        problem, seed = self.problem.for_seed(self._seeds[0]), self._seeds[0]
        if isinstance(agent, PlainAgent):
            lasting = reach(
                agent.source if isinstance(agent.source, type) else type(agent.source)
            ).generators
            with isolated(seed, lasting), contextlib.closing(problem.make_env()) as env:
                learner = agent.start(env, seed)
            metrics = self._asked or tuple(
                METRICS[name] for name in plain_defaults(learner, problem)
            )
            gauges = [plain_gauge(metric, learner, problem) for metric in metrics]
            return _Family(metrics, False, False, {type(gauge) for gauge in gauges if gauge})
        setup = Setup(agent, problem)
        actor = build(setup).actor
        metrics = self._asked or tuple(METRICS[name] for name in default_metrics(setup))
        if setup.copies > 1 and problem.is_wrapped and METRICS["raw_return"] in metrics:
            raise ValueError("raw_return needs envs=1; use Evaluation(raw=True)")
        gauges = [
            metric.gauge(setup, actor) for metric in metrics if tally_of(metric, problem) is None
        ]
        is_fused = problem.model is not None and all(gauges) and not self.keeps
        parts = [part for root in (actor, *filter(None, gauges)) for part in kernels_under(root)]
        in_lanes = is_fused and setup.behavior is not None and fits_lanes(parts)
        chosen = setup.features, setup.optimizer, setup.alpha, setup.epsilon, setup.temperature
        classes = {type(part) for part in (*parts, *chosen) if not isinstance(part, float | None)}
        self.unread = getattr(setup.problem.observations, "unread", [])
        return _Family(metrics, is_fused, in_lanes, classes)


def _shared_gamma(agents: Iterable[AnyAgent]) -> float:
    """The agents' γ if they agree on one, or else the usual one."""
    given = [agent.as_call().kwargs.get("gamma") for agent in agents]
    gammas = {float(g) if isinstance(g, int | float) else DEFAULT_GAMMA for g in given}
    return gammas.pop() if len(gammas) == 1 else DEFAULT_GAMMA


def _family(agent: AnyAgent) -> str:
    if isinstance(agent, PlainAgent):
        return repr((id(agent.source), exactly(tuple(agent.settings.items()))))
    kinds = [
        bool(value) if type(value) is float and name not in _NOT_IN_LANES else exactly(value)
        for name, value in vars(agent).items()
    ]
    return repr((id(type(agent)), kinds))


def _as_stored(metrics: tuple[Metric, ...]) -> tuple[Metric, ...]:
    """The loop's log holds its tallies and then the rest, so stored curves do too."""
    return tuple(
        sorted(metrics, key=lambda m: TALLIES.index(m.name) if m.name in TALLIES else len(TALLIES))
    )


def _setting(label: str, agent: AnyAgent, metrics: tuple[Metric, ...], number: int) -> Setting:
    call = agent.as_call()
    return Setting(
        label=label,
        agent=getattr(call.target, "__name__", call.target),
        values={name: _plain(value) for name, value in call.kwargs.items()},
        metrics=[metric.name for metric in _as_stored(metrics)],
        own_metrics={m.name: m.about for m in metrics if m.name not in METRICS},
        headline=metrics[0].name,
        code="",
        key=str(number),
    )


def _plain(value: object) -> object:
    value = value.item() if isinstance(value, np.generic) else value
    return value if value is None or isinstance(value, str | int | float) else write(value)
