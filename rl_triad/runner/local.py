"""Using this machine's cores: threads for compiled runs, and processes for those in Python."""

import concurrent.futures
import contextlib
import queue
import threading
import time
from collections.abc import Callable
from typing import Any

from rl_triad.compiled import Ints
from rl_triad.identity.inputs import unwatched
from rl_triad.learning.plain import PlainAgent
from rl_triad.problems.plugins import describe_failure
from rl_triad.results.records import Runs
from rl_triad.runner import remote
from rl_triad.runner.backlog import Backlog, Work
from rl_triad.runner.collector import Collector
from rl_triad.runner.execution import Execution, prepare, timed
from rl_triad.runner.groups import Group, Job

BATCH_SECONDS = 0.3
HEAD_START = 0.002
"""Seconds that the first thread, once set up, works alone. More would only slow less work."""
WORTH_PROCESSES = 2.0
"""Seconds of work left, below which processes would hardly have started before the end."""


class _Stopped(BaseException):
    pass


def run_locally(job: Job, work: list[Work], workers: int, collector: Collector) -> None:
    def in_python(item: Work) -> bool:
        is_plain = isinstance(item.group.agents[0], PlainAgent)
        return job.problem.model is None or is_plain

    for needs_processes in (False, True):
        if chosen := [item for item in work if in_python(item) == needs_processes]:
            backlog = Backlog(chosen, len(job.experiment.x), BATCH_SECONDS)
            team = _Workers(job, backlog, min(workers, backlog.left), needs_processes)
            (team.run_here if needs_processes and team.size == 1 else team.run)(collector)


class _Workers:
    """Threads that empty a backlog. If runs hold the GIL, all but one hand theirs to a process."""

    def __init__(self, job: Job, backlog: Backlog, size: int, needs_processes: bool) -> None:
        self.job, self.backlog, self.size = job, backlog, size
        self.needs_processes = needs_processes
        self.events: queue.SimpleQueue[Any] = queue.SimpleQueue()
        self.stop, self.is_set_up = threading.Event(), threading.Event()
        self.under_way = [0.0] * size
        self.sample = backlog.first.group
        self.attend: Callable[[], None] = lambda: None

    def run_here(self, collector: Collector) -> None:
        """On the caller's thread. PyTorch's speed halves once two threads have used OpenMP."""

        def attend() -> None:
            try:
                with unwatched():
                    while not self.events.empty():
                        _hand_over(self.events.get(), collector)
                    collector.tick(self.under_way[0])
            except Exception as error:  # It is no fault of the setting that is running.
                raise _Stopped(error) from None

        self.attend = attend
        try:
            self._empty_backlog(0, None)
        except _Stopped as stopped:
            raise stopped.args[0] from None

    def run(self, collector: Collector) -> None:
        threads = [
            threading.Thread(target=self._serve, args=(k,), daemon=True) for k in range(self.size)
        ]
        try:
            threads[0].start()
            self.is_set_up.wait()
            threads[0].join(HEAD_START)
            helpers = threads[1:] if self.backlog.left else []
            for thread in helpers:
                thread.start()
            active = 1 + len(helpers)
            while active:
                with contextlib.suppress(queue.Empty):
                    if (event := self.events.get(timeout=0.1)) is None:
                        active -= 1
                    else:
                        _hand_over(event, collector)
                collector.tick(sum(self.under_way))
        finally:
            self.stop.set()
            deadline = time.monotonic() + 0.5  # A thread that is compiling cannot be hurried.
            for thread in filter(threading.Thread.is_alive, threads):
                thread.join(max(0.0, deadline - time.monotonic()))

    def _serve(self, k: int) -> None:
        try:
            with contextlib.suppress(_Stopped), contextlib.ExitStack() as cleanup:
                if k and self.needs_processes:
                    helper = _Process(self)
                    cleanup.callback(helper.close)
                    if helper.start():
                        self._empty_backlog(k, helper)
                else:
                    self._empty_backlog(k, None)
        finally:
            self.is_set_up.set()
            self.events.put(None)

    def _empty_backlog(self, k: int, helper: _Process | None) -> None:
        last: Work | None = None
        execution: Execution | None = None
        while not self.stop.is_set() and (batch := self.backlog.take(self.size, last)):
            work, seeds = batch

            def report(done: float, width: int = len(work.group.agents)) -> None:
                self.under_way[k] = done * width
                self.attend()
                if self.stop.is_set():
                    raise _Stopped

            try:
                if helper:
                    parts, seconds = helper.run(work, seeds)
                else:
                    if execution is None or work is not last:
                        began = time.thread_time()
                        execution = prepare(self.job, work.group)
                        work.seconds_to_prepare = min(time.thread_time() - began, BATCH_SECONDS)
                        self.is_set_up.set()
                    parts, seconds = timed(execution, seeds, report)
                self.backlog.finished(work, len(seeds), seconds)
                self.events.put((work.group, parts))
            except (Exception, SystemExit) as error:
                self.backlog.abandon(work)
                self.events.put((work.group, describe_failure(error)))
            last, self.under_way[k] = work, 0.0
            self.attend()


def _hand_over(event: tuple[Group, str | list[Runs]], collector: Collector) -> None:
    group, outcome = event
    if isinstance(outcome, str):
        collector.fail(group, outcome)
    else:
        collector.add(outcome)


class _Process:
    """A process of one thread's own, so that its death costs one batch."""

    def __init__(self, workers: _Workers) -> None:
        self.workers = workers
        self.pool: Any = None

    def start(self) -> bool:
        """Start once the work left looks worth it. Returns whether there is any left by then."""
        workers, began = self.workers, time.monotonic()
        while workers.backlog.left:
            left = (
                workers.backlog.seconds_left() or (time.monotonic() - began) * workers.backlog.left
            )
            if left > WORTH_PROCESSES:
                break
            if workers.stop.wait(0.005):
                raise _Stopped
        else:
            return False
        try:
            self.context = remote.pack(workers.job)
            self._open()
            first = remote.pack_group(workers.sample)
            self._wait(self.pool.submit(remote.warm_up, self.context, first), only_if_needed=True)
        except Exception:  # What cannot be sent to a process still runs in this one.
            return False
        return True

    def run(self, work: Work, seeds: Ints) -> tuple[list[Runs], float]:
        task = remote.execute, self.context, remote.pack_group(work.group), seeds
        try:
            return self._wait(self.pool.submit(*task))
        except concurrent.futures.BrokenExecutor:
            self.close()
            self._open()
            return self._wait(self.pool.submit(*task))

    def close(self) -> None:
        if self.pool is not None:
            self.pool.shutdown(kill_workers=True)

    def _open(self) -> None:
        self.pool = remote.helpers(1)

    def _wait(self, future: Any, only_if_needed: bool = False) -> Any:
        while not concurrent.futures.wait([future], timeout=0.02).done:
            if self.workers.stop.is_set() or (only_if_needed and not self.workers.backlog.left):
                raise _Stopped
        return future.result()
