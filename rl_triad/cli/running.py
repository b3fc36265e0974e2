"""The command that runs agents."""

import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from cyclopts import Parameter

from rl_triad.cli.output import Json, complain, show, show_json
from rl_triad.cli.reporting import show_tables, summary_of
from rl_triad.settings.text import counted

if TYPE_CHECKING:
    from rl_triad.runner.api import Estimate


def run(
    problem: str,
    /,
    *,
    agent: Annotated[list[str] | None, Parameter(name=("--agent", "-a"), json_list=False)] = None,
    episodes: int | None = None,
    steps: int | None = None,
    seeds: int | None = None,
    points: int | None = None,
    metrics: str | None = None,
    keep: Literal["learners"] | None = None,
    masks: Annotated[bool | None, Parameter(negative="--no-masks")] = None,
    out: Annotated[Path | None, Parameter(name=("--out", "-o"))] = None,
    plot: Path | None = None,
    workers: int | None = None,
    shard: str | None = None,
    scheduler: str | None = None,
    dry_run: bool = False,
    json: Json = False,
) -> int:
    """Run agents on a problem, or run a study file.

    Parameters
    ----------
    problem
        A name from `rl-triad list`, a Gymnasium id, a maze or MDP file, or a study file.
    agent
        Such as Sarsa, 'QLearning(alpha=[0.1, 0.5])' or my.py:MyAgent. A list sweeps, and
        'TD(alpha=log_uniform(0.001, 1), draws=50)' searches at random. Repeatable.
    episodes
        Episodes in each run.
    steps
        Steps in each run.
    seeds
        Runs of each setting; 100 by default.
    points
        Checkpoints in each run; 200 by default, or every episode up to 1,000.
    metrics
        What to record, separated by commas: names, 'evaluation(episodes=10)' or my.py:function.
        The first is the one shown.
    keep
        Store each run's learner too, so that a killed run or a longer budget carries on from it.
    masks
        Whether agents are told which actions the environment forbids; they are by default.
    out
        A folder to store the runs in. Running again does only what is missing.
    plot
        Also draw the learning curves to this .png, .svg or .pdf file.
    workers
        How many cores to use; all by default.
    shard
        i/n: do the i-th of n shares of the work, as in a job array.
    scheduler
        The address of a dask scheduler to run on.
    dry_run
        Only tell how many runs, how long and how much disk.
    """
    from rl_triad.problems import as_problem
    from rl_triad.runner.api import Session, run_all
    from rl_triad.runner.budget import DEFAULT_SEEDS
    from rl_triad.runner.plan import Plan
    from rl_triad.runner.study_file import is_study, read_study
    from rl_triad.settings.files import figure_format

    if plot:
        figure_format(plot)
    if is_study(problem):
        budget = {"episodes": episodes, "steps": steps, "seeds": seeds, "points": points}
        changes = {"agents": agent, "metrics": metrics, "keep": keep, "masks": masks, **budget}
        sessions = read_study(problem, out, workers, shard, changes)
    else:
        if shard and not out:
            raise ValueError("a shard needs -o, the folder in which all shards store their runs")
        if keep and not out:
            raise ValueError("--keep needs -o, the folder to keep them in")
        resolved = as_problem(problem)
        if not agent:
            raise ValueError("name an agent with -a, as in -a Sarsa; `rl-triad list` shows them")
        count = DEFAULT_SEEDS if seeds is None else seeds
        plan = Plan(
            resolved,
            agent,
            episodes,
            steps,
            count,
            points,
            metrics,
            keep=keep,
            masks=masks is not False,
        )
        sessions = [Session(plan, out, workers, shard)]
    if dry_run:
        _show_estimates([session.estimate() for session in sessions], json)
        return 0

    tables, has_failed = [], False
    finished = run_all(sessions, scheduler)
    for k, session in enumerate(sessions, 1):
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # The table has them.
            results = next(finished)
        has_failed |= bool(results.failures)
        if session.store:
            complain(f"stored {counted(session.runs_to_do, 'new run')} in {session.store.folder}")
        if not results.labels:
            continue
        tables.append(summary_of(results, None, 0.1, json or bool(shard), False))
        if not json:
            show(f"{tables[-1]}\n" if k < len(sessions) else tables[-1])
        if plot:
            results.plot(path=plot.with_stem(f"{plot.stem}-{k}") if len(sessions) > 1 else plot)
    if json:
        show_tables(tables, json)
    return int(has_failed)


def _show_estimates(estimates: list[Estimate], json: bool) -> None:
    if json:
        found = [estimate._asdict() for estimate in estimates]
        show_json(found[0] if len(found) == 1 else found)
        return
    for e in estimates:
        minutes = e.seconds / 60
        time = f"{e.seconds:.1f} s" if minutes < 2 else f"{minutes:,.0f} min"
        show(
            f"{e.problem}: {e.settings:,} settings, {e.runs:,} runs, of which {e.runs_to_do:,} to "
            f"do: about {time} on {counted(e.workers, 'core')}, and "
            f"{e.disk_bytes / 1e6:,.1f} MB of disk"
        )
