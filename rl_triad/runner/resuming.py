"""Deciding whether stored runs still stand for the work that is asked for.

A key cannot tell of a file that a run reads, nor of an environment variable or a library's
behaviour. So stored runs count only if their files are as they were, and if a little of one of
them comes out the same again. Otherwise the setting moves on to its next revision.
"""

import contextlib
import time
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from rl_triad.compiled import Floats
from rl_triad.identity.inputs import are_unchanged
from rl_triad.learning import saving
from rl_triad.metrics.catalog import spans_of
from rl_triad.metrics.history import History
from rl_triad.results.learners import Learners
from rl_triad.results.records import Runs, Setting
from rl_triad.results.store import versions
from rl_triad.runner.execution import prepare
from rl_triad.runner.groups import Group, Job

TRIAL_SECONDS = 1.0
"""No longer stretch is begun after this long."""


class _Sample(NamedTuple):
    seed: int
    marks: list[int]
    curves: Floats


class _Enough(Exception):
    pass


class Audit:
    def __init__(
        self, job: Job, stored: dict[str, list[Runs]], kept: Learners, is_all_ours: bool
    ) -> None:
        self.job, self.stored, self.kept, self.is_all_ours = job, stored, kept, is_all_ours
        self.notes: list[str] = []
        self._repeats: dict[tuple[str, int], bool] = {}

    def current(self, group: Group) -> Group:
        """The group, with each setting at its first revision that has no stale runs."""
        settings = []
        for k, setting in enumerate(group.settings):
            while not self._stands(replace(group.only([k]), settings=(setting,))):
                setting = setting.revised()
            settings.append(setting)
        return replace(group, settings=tuple(settings))

    def _stands(self, alone: Group) -> bool:
        (setting,) = alone.settings
        parts = self.stored.get(setting.key, [])
        if not all(map(are_unchanged, {tuple(p.inputs.items()): p.inputs for p in parts}.values())):
            return False
        if parts:
            made_on, here = parts[0].platform, versions()
            if made_on.get("processor") != here["processor"] or (
                self.is_all_ours and made_on == here
            ):
                return True
        # One setting speaks for its family, so that a large sweep resumes quickly.
        family = alone.family, setting.revision
        if family not in self._repeats:
            if (sample := self._sample(setting, alone)) is None:
                return True
            self._repeats[family] = self._repeats_itself(alone, sample)
        return self._repeats[family]

    def _sample(self, setting: Setting, alone: Group) -> _Sample | None:
        for part in self.stored.get(setting.key, []):
            return _Sample(int(part.seeds[0]), self.job.experiment.x, part.curves[0])
        for path in self.kept.of_lineage(setting.lineage)[:1]:
            with contextlib.suppress(ValueError):
                history = History(spans_of(alone.metrics, self.job.problem))
                history.load(saving.read(path)[1])
                if history.marks:
                    return _Sample(
                        int(path.parent.name), history.marks, history.curves(history.marks)
                    )
        return None

    def _repeats_itself(self, alone: Group, sample: _Sample) -> bool:
        fresh = self._beginning(alone, sample)
        if _agree(fresh, sample.curves):
            return True
        if _agree(fresh, self._beginning(alone, sample)):
            return False
        self.notes.append(
            f"{alone.settings[0].label} does not repeat from its seed, "
            "so its stored runs are taken on trust"
        )
        return True

    def _beginning(self, alone: Group, sample: _Sample) -> Floats:
        """As many of the run's first checkpoints as a moment allows."""
        curves, points, seconds = sample.curves[:0], 1, 0.0
        while len(curves) < len(sample.marks) and 4 * seconds < TRIAL_SECONDS:
            experiment = self.job.experiment.model_copy(update={"x": sample.marks[:points]})
            job = replace(self.job, experiment=experiment, keeps=False, folder=None, watches=False)
            times: list[float] = []

            def report(done: float, times: list[float] = times) -> None:
                times.append(time.monotonic())  # The first comes after any compiling.
                if times[-1] - times[0] > 3 * TRIAL_SECONDS:
                    raise _Enough

            try:
                (part,) = prepare(job, alone).run(np.array([sample.seed]), report)
            except _Enough:
                break
            except Exception:  # It failed to repeat, and the run itself will say why.
                return np.full_like(sample.curves[:1], np.inf)
            curves, points, seconds = part.curves[0], 8 * points, times[-1] - times[0]
        return curves


def _agree(first: Floats, second: Floats) -> bool:
    points = min(len(first), len(second))
    return np.allclose(first[:points], second[:points], rtol=1e-9, atol=0, equal_nan=True)
