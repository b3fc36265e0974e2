"""A solution in the user's own names: as text, and as plain data."""

from typing import Any

import numpy as np

from rl_triad.planning.solution import Solution
from rl_triad.settings.text import aligned, counted

MAX_ROWS = 1000
MAX_COLUMNS = 60

_ARROWS = dict(zip(("up", "right", "down", "left"), "↑→↓←", strict=True))
_ARROWS |= dict(zip(("up-right", "down-right", "down-left", "up-left"), "↗↘↙↖", strict=True))


def answer_key(solution: Solution) -> str:
    mdp = solution.mdp
    what = {"discounted": f"Discounted reward, γ = {solution.gamma:g}", "total": "Total reward"}
    score = "Value" if solution.gain is None else "Gain"
    head = (
        f"{what.get(solution.objective, 'Average reward')}: {solution.method}, "
        f"{counted(solution.iterations, 'iteration')}, error at most {solution.error_bound:.1g}\n"
        f"{score} from the start: {solution.start_value:.7g}"
    )
    if mdp.switch:
        head += f"\nThis is the problem until it changes, after {counted(mdp.switch[0], 'step')}."
    if mdp.grid is not None and mdp.grid.columns <= MAX_COLUMNS and len(mdp.grid.cells) <= MAX_ROWS:
        return "\n\n".join([head, *_maps(solution)])
    if mdp.grid is None and mdp.states <= MAX_ROWS:
        return f"{head}\n\n{_table(solution)}"
    return f"{head}\n\n{mdp.states:,} states are too many to print; ask for JSON or a figure."


def as_dict(solution: Solution) -> dict[str, Any]:
    mdp = solution.mdp
    states = [mdp.state_name(state) for state in range(mdp.states)]
    return {
        "objective": solution.objective,
        "gamma": solution.gamma,
        "method": solution.method,
        "iterations": solution.iterations,
        "error_bound": solution.error_bound,
        "start_value": solution.start_value,
        "states": states,
        "actions": [mdp.action_name(action) for action in range(mdp.actions)],
        "v": solution.v,
        "q": solution.q,
        "gain": solution.gain,
        "policy": [mdp.action_name(action) for action in solution.actions],
        "optimal_actions": [_optimal(solution, state) for state in range(mdp.states)],
    }


def _optimal(solution: Solution, state: int) -> list[str]:
    if solution.mdp.terminal[state]:
        return []
    return list(map(solution.mdp.action_name, np.flatnonzero(solution.optimal_actions[state])))


def _maps(solution: Solution) -> list[str]:
    grid = solution.mdp.grid
    assert grid is not None
    letters, special = grid.cells.ravel().astype(str), grid.has("#CHG")
    values = [f"{value:.4g}" for value in solution.v]
    arrows = ["".join(_ARROWS[a] for a in _optimal(solution, s)) for s in range(len(values))]
    maps = {"Values" if solution.gain is None else "Bias": values, "Optimal actions": arrows}
    return [
        f"{title}\n"
        + aligned(np.where(special, letters, cells).reshape(grid.cells.shape).tolist(), rule=False)
        for title, cells in maps.items()
    ]


def _table(solution: Solution) -> str:
    mdp = solution.mdp
    columns = {"value": solution.v}
    if solution.gain is not None:
        columns = {"gain": solution.gain, "bias": solution.v}
    rows = [
        [
            mdp.state_name(state),
            *(f"{values[state]:.7g}" for values in columns.values()),
            ", ".join(_optimal(solution, state)) or "(terminal)",
        ]
        for state in range(mdp.states)
    ]
    return aligned([["state", *columns, "optimal actions"], *rows], left=(0, len(columns) + 1))
