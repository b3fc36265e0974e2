"""From what the user asked for to checked settings, in groups that can run together."""

import hashlib
import os
import shutil
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np

from rl_triad.agents.assignment import Assignment
from rl_triad.agents.base import Agent
from rl_triad.agents.loop import TALLIES, episode_cap
from rl_triad.agents.parts import Parts
from rl_triad.agents.plain import PlainAgent
from rl_triad.agents.registry import as_agents
from rl_triad.compiled import LANES, Ints, fingerprint
from rl_triad.compiled.kernels import is_ours
from rl_triad.problems import Problem
from rl_triad.problems.plugins import describe_failure
from rl_triad.results.records import METRICS, Experiment, Setting
from rl_triad.runner.metrics import Meter, tallies
from rl_triad.runner.plain_metrics import plain_metrics
from rl_triad.settings import checks
from rl_triad.settings.names import lookup
from rl_triad.settings.notation import write

DEFAULT_SEEDS = 100
MAX_POINTS = 1_000_000
BYTES_PER_RUN = 100
"""Besides its curves."""


@dataclass(frozen=True, eq=False)
class Group:
    """One setting, or up to `LANES` that see the same experience."""

    agents: tuple[Any, ...]
    settings: tuple[Setting, ...]
    family: str
    """The same for settings that differ only in numbers such as the step size."""


class Plan:
    def __init__(
        self,
        problem: Problem,
        agents: Any,
        episodes: int | None,
        steps: int | None,
        seeds: Any,
        points: int | None,
        metrics: Any,
        folder: Path = Path(),
    ) -> None:
        self.problem = problem
        self.experiment = _experiment(problem, episodes, steps, points)
        self._seeds = _check_seeds(seeds)
        self._asked = _check_metrics(problem, metrics)
        self._context = fingerprint(
            self.experiment.digest, self.experiment.unit, np.array(self.experiment.x)
        )
        self._codes: dict[type, str] = {}
        self._families: dict[Any, tuple[list[str], bool]] = {}
        self.failures: dict[str, str] = {}
        self.settings: list[Setting] = []
        self.groups: list[Group] = []
        self._add_all(_labelled(agents, folder))

    @property
    def seeds(self) -> Ints:
        return np.array(self._seeds, np.int64)

    @property
    def runs(self) -> int:
        return len(self._seeds) * len(self.settings)

    @property
    def size(self) -> int:
        """The bytes that all results take."""
        numbers = len(self.experiment.x) * sum(len(setting.metrics) for setting in self.settings)
        return 8 * numbers * len(self._seeds) + BYTES_PER_RUN * self.runs

    def check_memory(self, share: float) -> None:
        if not hasattr(os, "sysconf"):
            return
        # Half is left for reading the results, which copies one metric at a time.
        memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / 2
        self._check_room(self.size * share, memory, "half of this machine's memory")

    def check_disk(self, out: Path, share: float) -> None:
        existing = next(path for path in (out.resolve(), *out.resolve().parents) if path.exists())
        self._check_room(self.size * share, shutil.disk_usage(existing).free, "the free disk space")

    def _check_room(self, needed: float, room: float, what: str) -> None:
        if needed > room:
            raise ValueError(
                f"these {self.runs:,} runs need {needed / 1e9:,.1f} GB, and {what} is "
                f"{room / 1e9:,.1f} GB; ask for fewer points, metrics, seeds or settings"
            )

    def _add_all(self, agents: dict[str, Any]) -> None:
        open_groups: dict[str, list[tuple[Any, Setting]]] = {}
        members = []
        for label, agent in agents.items():
            try:
                family, metrics, in_lanes = self._examine(agent)
            except Exception as error:
                if isinstance(agent, Agent) and is_ours(type(agent)):
                    raise ValueError(f"{label}: {error}") from None
                self.failures[label] = describe_failure(error)
                continue
            setting = self._setting(label, agent, metrics)
            self.settings.append(setting)
            if len(open_groups.get(family, ())) in (0, LANES) or not in_lanes:
                open_groups[family] = []
                members.append((open_groups[family], family))
            open_groups[family].append((agent, setting))
        for group, family in members:
            alike, settings = zip(*group, strict=True)
            self.groups.append(Group(alike, settings, family))

    def _examine(self, agent: Any) -> tuple[str, list[str], bool]:
        """The agent's family, its metrics, and whether it runs in lanes. Mistakes surface here."""
        if isinstance(agent, PlainAgent):
            return "", plain_metrics(agent, self.problem, self._asked), False
        # Settings that differ only in a plain number are alike in all that is checked here.
        numbers = {"alpha", "epsilon", *agent.lane_settings}
        fields = vars(agent).items()
        kinds = [
            bool(v) if k in numbers and type(v) is float else write(v, fingerprint)
            for k, v in fields
        ]
        family = repr((id(type(agent)), kinds, self._asked))
        if family not in self._families:
            problem = self.problem.for_seed(self._seeds[0])
            in_lanes = Parts(agent, problem).fits_lanes and problem.model is not None
            meter = Meter(Assignment(agent, problem))
            metrics = self._asked or meter.defaults()
            for metric in set(metrics) - set(TALLIES):
                meter.gauge(metric)
            in_lanes &= (
                bool(agent.lane_settings)
                and is_ours(type(agent))
                and "largest_value" not in metrics
            )
            self._families[family] = metrics, in_lanes
        return family, *self._families[family]

    def _setting(self, label: str, agent: Any, metrics: list[str]) -> Setting:
        call = agent.as_call()
        if call.target not in self._codes:
            own = None if is_ours(call.target) else call.target
            self._codes[call.target] = fingerprint(code_digest(), own)
        code = self._codes[call.target]
        is_plain = isinstance(agent, PlainAgent)
        content = fingerprint(agent.source, agent.settings) if is_plain else _content(agent)
        # The runner's log holds tallies and then snapshots, so stored curves do too.
        stored = [m for m in TALLIES if m in metrics] + [m for m in metrics if m not in TALLIES]
        identity = self._context, code, call.target.__qualname__, content, stored
        return Setting(
            label=label,
            agent=call.target.__name__,
            values={name: _plain(value) for name, value in call.kwargs.items()},
            metrics=stored,
            headline=metrics[0],
            code=code,
            key=hashlib.sha256(repr(identity).encode()).hexdigest()[:24],
        )


@cache
def code_digest() -> str:
    """Of all our code that a run's numbers can depend on."""
    package = Path(__file__).parents[1]
    files = sorted(package.rglob("*.py"))
    relevant = [f for f in files if f.parent.name not in ("cli", "gallery", "plots", "results")]
    return fingerprint([file.read_text(encoding="utf-8") for file in relevant])


def _content(agent: Agent) -> str:
    return write(tuple(vars(agent).values()), fingerprint)


def _plain(value: Any) -> Any:
    value = value.item() if isinstance(value, np.generic) else value
    return value if value is None or isinstance(value, str | int | float) else write(value)


def _labelled(agents: Any, folder: Path) -> dict[str, Any]:
    labelled: dict[str, Any] = {}
    for name, source in agents.items() if isinstance(agents, Mapping) else [(None, agents)]:
        found = as_agents(source, folder)
        for agent in found:
            text = write(agent).removesuffix("()")
            label = text if name is None else str(name) if len(found) == 1 else f"{name}: {text}"
            unique, count = label, 1
            while unique in labelled and labelled[unique] != agent:
                count += 1
                unique = f"{label} #{count}"
            labelled[unique] = agent
    if not labelled:
        raise ValueError("give at least one agent")
    return labelled


def _experiment(problem: Problem, episodes: Any, steps: Any, points: Any) -> Experiment:
    if (episodes is None) == (steps is None):
        raise ValueError("give either episodes or steps")
    unit, amount = ("step", steps) if episodes is None else ("episode", episodes)
    amount = checks.checked(f"{unit}s", checks.whole(1, 10**15), amount)
    episode_cap(problem, unit == "episode")
    if points is None:
        points = amount if unit == "episode" and amount <= 1000 else 200
    points = min(amount, checks.checked("points", checks.whole(1, MAX_POINTS), points))
    # Someone else's environment may behave differently in another release of Gymnasium.
    digest = fingerprint(problem.digest, problem.model is None and gym.__version__)
    x = [amount * k // points for k in range(1, points + 1)]
    return Experiment(problem=problem.name, digest=digest, unit=unit, x=x)


def _check_seeds(seeds: Any) -> Any:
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


def _check_metrics(problem: Problem, metrics: Any) -> list[str]:
    names = metrics.split(",") if isinstance(metrics, str) else () if metrics is None else metrics
    if not isinstance(names, list | tuple | set):
        raise ValueError(f"metrics must be a list of names, not {metrics!r:.60}")
    asked = list(dict.fromkeys(lookup(name, METRICS, "metric") for name in names))
    for metric in set(asked) & set(TALLIES) - set(tallies(problem)):
        raise ValueError(
            f"{metric} is per episode, and those of {problem.name} never end; try reward"
        )
    return asked
