"""The results of some agents on one problem."""

from collections.abc import Callable, Iterable, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from rl_triad.compiled import Flags, Floats, Ints
from rl_triad.metrics import METRICS, About
from rl_triad.results import export, reports
from rl_triad.results.learners import Learners
from rl_triad.results.records import (
    CUT,
    DIVERGED,
    FORBIDDEN,
    KEPT,
    OUTSIDE,
    STEPS,
    Experiment,
    Runs,
    Setting,
)
from rl_triad.results.statistics import carried_forward
from rl_triad.results.table import Table
from rl_triad.settings.characters import for_stdout
from rl_triad.settings.files import PathLike
from rl_triad.settings.names import lookup
from rl_triad.settings.text import counted

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class Results:
    """Every seed's curves. Dictionaries are by label, in the order that the agents were given."""

    def __init__(
        self,
        experiment: Experiment,
        settings: list[Setting],
        runs: Mapping[str, list[Runs]],
        optima: Mapping[str, float] | Callable[[], Mapping[str, float]],
        notes: Iterable[str] = (),
        failures: Mapping[str, str] | None = None,
        learners: Learners | None = None,
    ) -> None:
        self.experiment = experiment
        self.problem, self.unit = experiment.problem, experiment.unit
        self.x: Ints = np.array(experiment.x)
        """The episode or step count at each checkpoint."""
        self.notes = list(notes)
        self.failures = dict(failures or {})
        """Why a setting stopped, for those that did."""
        self._optima, self._learners = optima, learners
        self._runs = {s.label: _in_order(runs[s.key]) for s in settings if runs.get(s.key)}
        self.settings = {s.label: s for s in settings if s.label in self._runs}

    @property
    def labels(self) -> list[str]:
        return list(self.settings)

    @property
    def metrics(self) -> list[str]:
        return list(dict.fromkeys(m for setting in self.settings.values() for m in setting.metrics))

    @cached_property
    def optima(self) -> Mapping[str, float]:
        """By metric, what the optimal policy scores, where the model tells."""
        return self._optima() if callable(self._optima) else self._optima

    @cached_property
    def seeds(self) -> dict[str, Ints]:
        return {
            label: np.concatenate([p.seeds for p in parts]) for label, parts in self._runs.items()
        }

    @cached_property
    def diverged(self) -> dict[str, Flags]:
        return {label: flags > 0 for label, flags in self._outcome(DIVERGED).items()}

    @cached_property
    def steps(self) -> dict[str, Ints]:
        """How many steps each run took."""
        return self._outcome(STEPS)

    @cached_property
    def cut(self) -> dict[str, Ints]:
        """How many of each run's episodes were cut at the runner's cap."""
        return self._outcome(CUT)

    @cached_property
    def outside(self) -> dict[str, Ints]:
        """How many of each run's observations lay beyond the range of its features."""
        return self._outcome(OUTSIDE)

    @cached_property
    def forbidden(self) -> dict[str, Ints]:
        """How many of each run's actions were taken against the environment's mask."""
        return self._outcome(FORBIDDEN)

    def about(self, metric: str) -> About:
        own = (s.own_metrics[metric] for s in self.settings.values() if metric in s.own_metrics)
        return METRICS[metric].about if metric in METRICS else next(own)

    def learner(
        self, label: str | None = None, seed: int = 0, problem: object = None, agent: object = None
    ) -> Any:
        """The final learner of one run, from a study with `keep="learners"`.

        Results that were loaded from a folder need any `problem` or `agent` that is not built in.
        """
        if label is None and len(self.settings) > 1:
            raise ValueError(f"name a label: {', '.join(self.settings):.300}")
        setting = self.settings[
            lookup(self.labels[0] if label is None else label, self.settings, "label")
        ]
        if seed not in self.seeds[setting.label]:
            raise ValueError(f"{setting.label} has no run with the seed {seed!r}")
        if self._learners is None:
            raise ValueError('no learners were kept; run the study with keep="learners"')
        return self._learners.open(setting, int(seed), problem, agent)

    def curves(self, metric: str | None = None) -> dict[str, Floats]:
        """Arrays (seeds, points), for the settings that recorded `metric`.

        `return` and `length` are NaN where no episode ended since the last checkpoint. Once a run's
        weights have overflowed, its errors are infinite and its other metrics NaN.
        """
        metric = self.metric(metric)
        return {label: self._curve(label, metric) for label in self.having(metric)}

    def filled(self, label: str, metric: str) -> Floats:
        """Curves for statistics: gaps hold the last value, and an overflow is infinitely bad."""
        curves = self._curve(label, metric)
        if self.about(metric).span in ("episode", "total"):
            curves = carried_forward(curves)
        if self.diverged[label].any():
            curves[self._lost(label)] = -np.inf if self.about(metric).higher_is_better else np.inf
        return curves

    def having(self, metric: str) -> list[str]:
        return [label for label, setting in self.settings.items() if metric in setting.metrics]

    def metric(self, name: str | None = None) -> str:
        """The recorded metric of that name or, by default, the most telling one."""
        if not self.settings:
            raise ValueError("; ".join(["there are no finished runs", *self.notes]))
        if name is None:
            return self._headline
        metric = lookup(name, [*self.metrics, *METRICS], "metric")
        if metric not in self.metrics:
            raise ValueError(
                f"{metric} was not recorded, only {', '.join(self.metrics)}; "
                "ask for it with metrics= when running"
            )
        return metric

    def select(self, labels: Iterable[str], seeds: ArrayLike | None = None) -> Results:
        """Only these settings and, if given, only these seeds."""
        chosen = [self.settings[lookup(label, self.settings, "label")] for label in labels]
        runs = {}
        for setting in chosen:
            parts = self._runs[setting.label]
            if seeds is not None:
                parts = [part.only(np.isin(part.seeds, seeds)) for part in parts]
            runs[setting.key] = [part for part in parts if len(part.seeds)]
        return Results(
            self.experiment, chosen, runs, self._optima, self.notes, self.failures, self._learners
        )

    def summary(self, metric: str | None = None, window: float = 0.1) -> Table:
        """Each setting's mean over all checkpoints and over the final `window` of them."""
        return reports.summary(self, self.metric(metric), window)

    def best(
        self,
        metric: str | None = None,
        score: str = "auc",
        window: float = 0.1,
        holdout: bool = True,
    ) -> reports.Best:
        """The best setting, chosen on half of the seeds and scored on the other half.

        `score` is "auc", the mean over all checkpoints, or "final", that over the last `window`.
        """
        return reports.best(self, self.metric(metric), score, window, holdout)

    def best_of_each(
        self,
        metric: str | None = None,
        score: str = "auc",
        window: float = 0.1,
        holdout: bool = True,
    ) -> Results:
        """The best setting of each agent, on the seeds that had no say in choosing it."""
        return reports.best_of_each(self, self.metric(metric), score, window, holdout)

    def compare(
        self,
        metric: str | None = None,
        baseline: str | None = None,
        score: str = "auc",
        window: float = 0.1,
    ) -> Table:
        """Differences, paired by seed, between all settings or from a `baseline`."""
        return reports.compare(self, self.metric(metric), baseline, score, window)

    def plot(self, metric: str | None = None, path: PathLike | None = None, **options: Any) -> Axes:
        """Draw learning curves, or another `kind`; see `rl_triad.plots.plot` for the options."""
        from rl_triad import plots

        return plots.plot(self, metric, path, **options)

    def to_pandas(self) -> Any:
        """One row for each run and checkpoint."""
        return export.to_pandas({self.problem: self})

    def to_csv(self, path: PathLike) -> None:
        export.to_csv({self.problem: self}, path)

    def __repr__(self) -> str:
        runs = counted(sum(map(len, self.seeds.values())), "run")
        return for_stdout(
            f"<Results of {counted(len(self.settings), 'setting')} on {self.problem}: {runs}>"
        )

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"_optima": self.optima}

    @cached_property
    def _headline(self) -> str:
        settings = self.settings.values()
        wishes = [setting.headline for setting in settings] + self.metrics
        shared = [m for m in dict.fromkeys(wishes) if all(m in s.metrics for s in settings)]
        metric = (shared or wishes)[0]
        if metric == "return" and "length" in shared:  # In a maze, every episode may return 1.
            label = self.labels[0]
            sample = self.select([label], self.seeds[label][: 1 + 10_000 // len(self.x)])
            returns = sample._curve(label, metric)
            if len(np.unique(returns[~np.isnan(returns)])) == 1:
                lengths = self._curve(label, "length")
                return "length" if np.nanmin(lengths) < np.nanmax(lengths) else metric
        return metric

    def _outcome(self, column: int) -> dict[str, Ints]:
        return {label: self._outcome_of(label, column) for label in self._runs}

    def _outcome_of(self, label: str, column: int) -> Ints:
        return np.concatenate([part.outcomes[:, column] for part in self._runs[label]])

    def _lost(self, label: str) -> Flags:
        return np.arange(len(self.x)) >= self._outcome_of(label, KEPT)[:, None]

    def _curve(self, label: str, metric: str) -> Floats:
        column = self.settings[label].metrics.index(metric)
        curves = np.concatenate([part.curves[:, :, column] for part in self._runs[label]])
        if self.about(metric).is_error and self.diverged[label].any():
            curves[self._lost(label)] = np.inf
        return curves


def _in_order(parts: list[Runs]) -> list[Runs]:
    """Parts whose seeds, read through, rise and do not repeat. They are copied only if need be."""
    parts = sorted(parts, key=lambda part: part.seeds[0])
    seeds = np.concatenate([part.seeds for part in parts])
    if (seeds[1:] > seeds[:-1]).all():
        return parts
    seeds, rows = np.unique(seeds, return_index=True)
    curves = np.concatenate([part.curves for part in parts])[rows]
    return [Runs(parts[0].key, seeds, curves, np.concatenate([p.outcomes for p in parts])[rows])]
