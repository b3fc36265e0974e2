"""Running on a dask.distributed cluster. Its workers need rl_triad, and nothing else of ours."""

import contextlib
import threading
from typing import Any

from rl_triad.runner import remote
from rl_triad.runner.backlog import Backlog, Work
from rl_triad.runner.collector import Collector
from rl_triad.runner.plan import Plan

BATCH_SECONDS = 1.0


def run_on_cluster(plan: Plan, work: list[Work], scheduler: Any, collector: Collector) -> None:
    """`scheduler` is an address, or a `Client` that is left open."""
    try:
        import distributed
    except ImportError:
        raise ValueError('a scheduler needs dask: pip install ".[cluster]" in the clone') from None

    with contextlib.ExitStack() as cleanup:
        client = scheduler
        if isinstance(scheduler, str):
            client = distributed.Client(scheduler, timeout=10, set_as_default=False)
            cleanup.enter_context(client)
        # As a task's result, unlike scattered data, this is made again if its worker is lost.
        context = client.submit(bytes, remote.pack(plan), pure=False)
        backlog = Backlog(work, len(plan.experiment.x), BATCH_SECONDS)
        running: dict[Any, tuple[Work, int]] = {}
        some_done = threading.Event()
        cleanup.callback(lambda: client.cancel(list(running)))
        while backlog.left or running:
            threads = max(1, sum(client.nthreads().values()))
            while len(running) < 2 * threads and (batch := backlog.take(threads, None)):
                item, seeds = batch
                group = remote.pack_group(item.group)
                future = client.submit(remote.execute, context, group, seeds, pure=False)
                future.add_done_callback(lambda _: some_done.set())
                running[future] = item, len(seeds)
            some_done.wait(0.2)
            some_done.clear()
            for future in [future for future in running if future.done()]:
                item, count = running.pop(future)
                try:
                    parts, seconds = future.result()
                except Exception as error:
                    backlog.abandon(item)
                    collector.fail(item.group, str(error))
                else:
                    backlog.finished(item, count, seconds)
                    collector.add(parts)
            collector.tick()
