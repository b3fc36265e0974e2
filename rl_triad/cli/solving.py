"""The `solve` command."""

import os
import re
from functools import partial
from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

from rl_triad.cli.output import Json, Style, show, show_json

COMPARED = ("value-iteration", "modified-policy-iteration", "policy-iteration")


def solve(
    problem: str,
    /,
    *,
    gamma: float | None = None,
    method: str = "auto",
    objective: Literal["discounted", "total", "average"] | None = None,
    horizon: int | None = None,
    minimize: bool = False,
    tol: float | None = None,
    stop_after: int | None = None,
    history: bool = False,
    out: Annotated[list[Path] | None, Parameter(name=("--out", "-o"), alias="--plot")] = None,
    convergence: Path | None = None,
    style: Style = "paper",
    json: Json = False,
) -> None:
    """Print the optimal values and policy of a finite problem.

    Parameters
    ----------
    problem
        A name, a Gymnasium id, or a maze or MDP file; with settings, 'maze.txt(slip=0.2)'.
    gamma
        The discount; by default the problem's own, or 0.99.
    method
        auto, value-iteration, in-place-value-iteration, policy-iteration,
        modified-policy-iteration or asynchronous-policy-iteration.
    objective
        By default discounted, or total when gamma is 1.
    horizon
        Plan for this many steps; by default the problem's own, or no end.
    minimize
        Take the rewards for costs. A table with a cost column needs no telling.
    tol
        The largest error allowed; 1e-6 by default.
    stop_after
        Show what this many iterations have found.
    history
        Also print each iteration's residual, policy changes and time.
    out
        Also write the policy to a .csv file, or draw it to a .png, .svg or .pdf file.
    convergence
        Also draw value iteration against policy iteration, to this .png, .svg or .pdf file.
    """
    from rl_triad import planning
    from rl_triad.planning.answer_key import answer_key, as_dict, history_table
    from rl_triad.problems import as_mdp

    _check_paths(problem, out or [], convergence)
    by = partial(
        planning.solve,
        as_mdp(problem),
        gamma,
        objective=objective,
        horizon=horizon,
        minimize=minimize or None,
        tol=tol,
        stop_after=stop_after,
    )
    solution = by(method=method, history=history)
    for path in out or ():
        solution.to_csv(path) if _is_table(path) else solution.plot(path, style=style)
    if convergence:
        methods = COMPARED[::2] if objective == "average" else COMPARED
        first, *others = (by(method=name, history=True) for name in methods)
        first.plot_history(*others, path=convergence, style=style)
    if json:
        return show_json(as_dict(solution))
    show(answer_key(solution))
    if solution.history is not None:
        show(f"\n{history_table(solution.history, solution.mdp)}")


def _is_table(path: Path) -> bool:
    return path.suffix.lower() == ".csv"


def _check_paths(problem: str, outputs: list[Path], figure: Path | None) -> None:
    """Before the work, which may be long."""
    from rl_triad.settings.files import figure_format

    if figure:
        figure_format(figure)
    # The model's file is the whole text, the part before any settings, or a setting's value.
    words = (problem, problem.partition("(")[0], *re.split(r"""["'=(),]""", problem))
    sources = [word.strip() for word in words if os.path.isfile(word.strip())]
    for path in outputs:
        if path.suffix.lower() not in (".csv", ".png", ".svg", ".pdf"):
            raise ValueError(f"a solution is saved as .csv, .png, .svg or .pdf, not as {path}")
        if path.exists() and any(map(path.samefile, sources)):
            raise ValueError(f"{path} is the model itself; write the solution to another file")
