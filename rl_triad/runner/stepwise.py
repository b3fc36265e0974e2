"""Runs that Python takes part in: as the environment, the agent or a metric, or to save them."""

import contextlib
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from types import CodeType, FunctionType

import numpy as np

from rl_triad.compiled import Ints
from rl_triad.identity import is_ours, reach
from rl_triad.identity.copies import wrappers
from rl_triad.identity.inputs import are_unchanged, note_earlier_reads, unwatched, watching
from rl_triad.learning import saving
from rl_triad.learning.naming import AnyAgent
from rl_triad.learning.plain import PlainAgent
from rl_triad.learning.training import Training, isolated
from rl_triad.metrics.history import History
from rl_triad.results.learners import Learners
from rl_triad.results.records import Runs
from rl_triad.runner.groups import PYTHON_WORK, Group, Job

SAVE_SECONDS = 2.0
SAVE_SPACING = 50
"""A run is saved this often, or after so many times as long as saving took, if that is later."""


class Stepwise:
    def __init__(self, job: Job, group: Group, starts: Mapping[int, list[bytes]]) -> None:
        self.job, self.group, self.starts = job, group, starts
        (self.agent,), (self.setting,) = group.agents, group.settings
        self.kept = Learners(job.folder, job.problem)
        self.is_in_python = isinstance(self.agent, PlainAgent) or job.problem.model is None
        self.lasting = list(job.problem.lasting_generators)
        if isinstance(self.agent, PlainAgent):
            source = self.agent.source
            self.lasting += reach(source if isinstance(source, type) else type(source)).generators
        self.codes = _codes_of(self.agent, group, job) if job.watches else []

    def run(self, seeds: Ints, report: Callable[[float], None]) -> list[Runs]:
        curves, outcomes, learners = [], [], {}
        marks = self.job.experiment.x
        with watching(self.job.watches) as inputs:
            for k, seed in enumerate(seeds.tolist()):
                with self._started(seed, inputs) as training:
                    due = time.monotonic() + SAVE_SECONDS
                    for share in training.advance(f"{self.job.experiment.unit}s", marks):
                        if self.job.keeps and self.job.folder and (now := time.monotonic()) > due:
                            self._save(training, inputs)
                            due = now + max(SAVE_SECONDS, SAVE_SPACING * (time.monotonic() - now))
                        report(k + share)
                    curves.append(training.history.curves(marks))
                    steps, cut, diverged, *counts = training.outcome()
                    reached = np.isin(training.history.marks, marks).sum()
                    outcomes.append([steps, cut, diverged, reached, *counts])
                    note_earlier_reads(self.codes)
                    if self.job.keeps:
                        learners[seed] = training.saved(self.job.experiment.unit, dict(inputs))
        return [
            Runs(
                self.setting.key,
                seeds,
                np.array(curves),
                np.array(outcomes, np.int64),
                dict(inputs),
                {},
                learners,
            )
        ]

    @contextlib.contextmanager
    def _started(self, seed: int, inputs: dict[str, str]) -> Iterator[Training]:
        """From the furthest kept learner that serves, or else from the beginning."""
        job, start = self.job, self._furthest(seed, inputs)
        while True:
            had_torch = "torch" in sys.modules
            with contextlib.ExitStack() as stack:
                if self.is_in_python:
                    stack.enter_context(isolated(seed, self.lasting))
                    stack.enter_context(_torch_threads(job.threads))
                with PYTHON_WORK:
                    made = self.agent, job.problem, seed, self.group.metrics, self.lasting
                    training = stack.enter_context(contextlib.closing(Training(*made, job.keeps)))
                # If it has only now imported PyTorch, that one's generator is yet to be seeded.
                if had_torch != ("torch" in sys.modules):
                    continue
                if start is None or training.restore(start):
                    yield training
                    return
            start = None

    def _furthest(self, seed: int, inputs: dict[str, str]) -> bytes | None:
        if not self.job.keeps:
            return None
        with unwatched():
            stored = [
                path.read_bytes() for path in self.kept.of_lineage(self.setting.lineage, seed)
            ]
        usable = []
        for content in [*stored, *self.starts.get(seed, ())]:
            with contextlib.suppress(ValueError):  # A damaged one is made again.
                header, arrays = saving.read(content)
                history = History(())
                history.load(arrays)
                if history.serves(self.job.experiment.x, header["done"]) and are_unchanged(
                    header["inputs"]
                ):
                    usable.append((header["done"], content, header["inputs"]))
        _, content, read = max(usable, key=lambda found: found[0], default=(0, None, {}))
        inputs |= read
        return content

    def _save(self, training: Training, inputs: dict[str, str]) -> None:
        note_earlier_reads(self.codes)
        with unwatched():
            self.kept.put(
                f"{self.setting.key}_unfinished",
                training.seed,
                training.saved(self.job.experiment.unit, dict(inputs)),
            )


def _codes_of(agent: AnyAgent, group: Group, job: Job) -> list[CodeType]:
    """The user's functions that a run may call."""
    env = job.problem.env
    classes = [type(layer) for layer in (*wrappers(env), env.unwrapped)] if env else []
    found = reach(agent, group.metrics, classes, passing=is_ours).definitions
    return [item.__code__ for item in found if isinstance(item, FunctionType)]


@contextlib.contextmanager
def _torch_threads(count: int | None) -> Iterator[None]:
    """Or each of several runs would try to use every core."""
    with contextlib.ExitStack() as stack:
        if count and (torch := sys.modules.get("torch")):
            stack.callback(torch.set_num_threads, torch.get_num_threads())
            torch.set_num_threads(count)
        yield
