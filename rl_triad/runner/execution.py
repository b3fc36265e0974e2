"""Running some seeds of one group of settings, in this process."""

import time
from collections.abc import Callable, Mapping
from typing import Protocol

from rl_triad.compiled import Ints
from rl_triad.results.records import Runs
from rl_triad.runner.fused import Fused
from rl_triad.runner.groups import PYTHON_WORK, Group, Job
from rl_triad.runner.stepwise import Stepwise

Report = Callable[[float], None]
"""Told now and then how many of the seeds are done. It may raise, to stop them."""


class Execution(Protocol):
    def run(self, seeds: Ints, report: Report) -> list[Runs]: ...


def prepare(job: Job, group: Group, starts: Mapping[int, list[bytes]] | None = None) -> Execution:
    """`starts` are kept learners by seed, for a worker that cannot see the folder."""
    with PYTHON_WORK:
        if not group.is_fused:
            return Stepwise(job, group, starts or {})
        try:
            return Fused(job, group)
        except ValueError:  # The rule branches on what differs between its settings.
            if len(group.agents) == 1:
                raise
        return _OneByOne([Fused(job, group.only([k])) for k in range(len(group.agents))])


class _OneByOne:
    def __init__(self, executions: list[Fused]) -> None:
        self.executions = executions

    def run(self, seeds: Ints, report: Report) -> list[Runs]:
        parts, count = [], len(self.executions)
        for k, execution in enumerate(self.executions):
            parts += execution.run(seeds, lambda done, k=k: report((k * len(seeds) + done) / count))  # type: ignore[misc]
        return parts


def timed(execution: Execution, seeds: Ints, report: Report) -> tuple[list[Runs], float]:
    began = time.perf_counter()
    return execution.run(seeds, report), time.perf_counter() - began
