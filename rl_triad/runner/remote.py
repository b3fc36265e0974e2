"""What another process runs, here or elsewhere. All that it needs travels with the task."""

import contextlib
import os
import pickle
import signal
import threading
import time
from functools import lru_cache

import cloudpickle

from rl_triad.compiled import Ints
from rl_triad.problems import Problem
from rl_triad.problems.plugins import describe_failure
from rl_triad.results.records import Experiment, Runs
from rl_triad.runner.execution import PYTHON_WORK, Compiled, prepare, timed
from rl_triad.runner.plan import Group, Plan, code_digest


def pack(plan: Plan) -> bytes:
    return cloudpickle.dumps((code_digest(), plan.problem, plan.experiment))


def pack_group(group: Group) -> bytes:
    return cloudpickle.dumps(group)


@lru_cache(maxsize=2)
def _unpack(context: bytes) -> tuple[Problem, Experiment]:
    digest, problem, experiment = pickle.loads(context)
    if digest != code_digest():
        raise ValueError(
            "a worker has another version of rl_triad; install the same one everywhere"
        )
    return problem, experiment


def warm_up(context: bytes) -> None:
    _unpack(context)


def execute(context: bytes, group: bytes, seeds: Ints) -> tuple[list[Runs], float]:
    try:
        with PYTHON_WORK:
            execution = prepare(*_unpack(context), pickle.loads(group))
        with contextlib.nullcontext() if isinstance(execution, Compiled) else PYTHON_WORK:
            return timed(execution, seeds, lambda done: None)
    except (Exception, SystemExit) as error:  # The user's line is known only here.
        raise ValueError(describe_failure(error)) from None


def become_helper(parent: int) -> None:
    """Leave Ctrl-C to the parent, and do not outlive it."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
