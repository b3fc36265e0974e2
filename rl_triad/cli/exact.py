"""Commands that work answers out from the model."""

from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

from rl_triad.cli.output import Json, show, show_json

Figure = Annotated[Path | None, Parameter(name=("--out", "-o"), alias="--plot")]


def solve(
    problem: str,
    /,
    *,
    gamma: float | None = None,
    method: str = "auto",
    objective: Literal["discounted", "total", "average"] | None = None,
    tol: float | None = None,
    out: Figure = None,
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
    tol
        The largest error allowed; 1e-6 by default.
    out
        Also draw a heat map to this .png, .svg or .pdf file.
    """
    from rl_triad import planning
    from rl_triad.planning.answer_key import answer_key, as_dict

    solution = planning.solve(problem, gamma, method=method, objective=objective, tol=tol)
    if out:
        from rl_triad.plots import solution_map

        solution_map(solution, out)
    show_json(as_dict(solution)) if json else show(answer_key(solution))
