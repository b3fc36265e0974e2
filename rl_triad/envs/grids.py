"""Grid worlds. "The Book" is Sutton & Barto, Reinforcement Learning: An Introduction, 2018."""

import dataclasses
import os
from pathlib import Path
from typing import Any

import numpy as np

from rl_triad.mdp import FiniteMDP, Grid, Outcomes, maze
from rl_triad.mdp.maze import COMPASS, MOVES, grid_model
from rl_triad.settings import checks
from rl_triad.settings.names import find, unknown


def _gap_maze(wall: str) -> str:
    return f"........G ......... ......... {wall} ......... ...S....."


LAYOUTS = {
    "dyna": ".......#G ..#....#. S.#....#. ..#...... .....#... .........",
    "gap-right": _gap_maze("########."),
    "gap-left": _gap_maze(".########"),
    "both-gaps": _gap_maze(".#######."),
    "cliff": "............ ............ ............ SCCCCCCCCCCG",
    "frozen-lake": "SFFF FHFH FFFH HFFG",
    "four-rooms": """
        #############
        #S....#.....#
        #.....#.....#
        #...........#
        #.....#.....#
        #.....#.....#
        ##.####.....#
        #.....###G###
        #.....#.....#
        #.....#.....#
        #...........#
        #.....#.....#
        #############
    """,
}


def _grid(rows: str) -> Grid:
    return Grid(np.array([list(row) for row in rows.split()], "S1"))


def grid_world(
    layout: Any = "dyna",
    slip: float | None = None,
    slips: str | None = None,
    step_reward: float | None = None,
    goal_reward: float | None = None,
    cliff_reward: float | None = None,
    hole_reward: float | None = None,
    gamma: float | None = None,
) -> FiniteMDP:
    """Any maze: a named layout (the Dyna maze by default), map text, or a file."""
    settings = {name: value for name, value in locals().items() if name != "layout"}
    if isinstance(layout, tuple | list) and all(isinstance(row, str) for row in layout):
        return maze(layout, **settings)
    if not isinstance(layout, str | os.PathLike):
        raise ValueError(f"layout must be a name, map text or a file, not {layout!r:.60}")
    if isinstance(layout, str):
        if name := find(layout, LAYOUTS):
            return maze(LAYOUTS[name].split(), **settings)
        if "\n" in layout or set(layout.upper()) <= set("SG#.CFH "):
            return maze(layout, **settings)
    if not Path(layout).is_file():
        raise ValueError(unknown(str(layout), LAYOUTS, "file or layout"))
    return FiniteMDP.load(layout, **settings)


def cliff_walking(slip: float = 0.0) -> FiniteMDP:
    """Walk round a cliff for −1 a step; a fall costs 100 and leads back (Book, Example 6.6)."""
    return grid_world("cliff", slip=slip, step_reward=-1, gamma=1)


def four_rooms(goal: tuple[int, int] = (7, 9), slip: float = 1 / 3) -> FiniteMDP:
    """Four rooms joined by hallways, +1 at the goal (Sutton, Precup & Singh 1999)."""
    grid = _grid(LAYOUTS["four-rooms"].replace("G", "."))
    open_cells = [tuple(cell) for cell in np.argwhere(grid.cells == b".").tolist()]
    if not isinstance(goal, tuple | list) or tuple(goal) not in open_cells:
        raise ValueError(f"goal must be an open cell (row, column), such as (9, 9), not {goal!r}")
    grid.cells[int(goal[0]), int(goal[1])] = b"G"
    return grid_model(grid, checks.checked("slip", checks.fraction, slip), "anywhere", gamma=0.9)


def _changing(before: str, after: str, switch_at: int) -> FiniteMDP:
    old, new = _grid(LAYOUTS[before]), _grid(LAYOUTS[after])
    steps = checks.checked("switch_at", checks.whole(0), switch_at)
    later = grid_model(new, escapable=new.has("#") & ~old.has("#"))
    return dataclasses.replace(grid_model(old), switch=(steps, later))


def blocking_maze(switch_at: int = 1000) -> FiniteMDP:
    """A maze whose short path closes while a longer one opens (Book, Figure 8.4)."""
    return _changing("gap-right", "gap-left", switch_at)


def shortcut_maze(switch_at: int = 3000) -> FiniteMDP:
    """A maze in which a shortcut opens (Book, Figure 8.5)."""
    return _changing("gap-left", "both-gaps", switch_at)


def _on_grid(
    grid: Grid, outcomes: Outcomes, gamma: float, names: tuple[str, ...] = COMPASS
) -> FiniteMDP:
    starts = grid.has("S") if grid.has("S").any() else ~grid.has("G")
    return FiniteMDP.from_outcomes(
        grid.cells.size,
        len(names),
        outcomes,
        start=starts / starts.sum(),
        terminal=grid.has("G"),
        action_names=names,
        grid=grid,
        gamma=gamma,
    )


def jump_grid() -> FiniteMDP:
    """The 5×5 grid in which two cells pay +10 and +5 and jump elsewhere (Book, Figure 3.2)."""
    grid = _grid("..... " * 5)
    state = np.arange(25)[:, None]
    arrival = np.stack([grid.moved(*MOVES[name]) for name in COMPASS], axis=1)
    reward = np.where(arrival == state, -1.0, 0.0)
    arrival[1], reward[1] = 21, 10
    arrival[3], reward[3] = 13, 5
    return _on_grid(grid, Outcomes(state, np.arange(4), arrival, reward=reward), gamma=0.9)


def corner_grid() -> FiniteMDP:
    """The 4×4 grid with two terminal corners and −1 a step (Book, Figure 4.1)."""
    grid = _grid("G... .... .... ...G")
    arrival = np.stack([grid.moved(*MOVES[name]) for name in COMPASS], axis=1)
    return _on_grid(grid, Outcomes(np.arange(16)[:, None], np.arange(4), arrival, reward=-1), 1)


def windy(diagonal: bool = False, gusts: bool = False) -> FiniteMDP:
    """Cross an upward wind for −1 a step (Book, Example 6.5). With `gusts` it varies by ±1."""
    grid = _grid(".......... " * 3 + "S......G.. " + ".......... " * 3)
    wind = np.array([0, 0, 0, 1, 1, 1, 2, 2, 1, 0])
    names = tuple(MOVES) if checks.checked("diagonal", checks.switch, diagonal) else COMPASS
    changes = (-1, 0, 1) if checks.checked("gusts", checks.switch, gusts) else (0,)
    arrival = [
        [grid.moved(down - wind - change * (wind > 0), right) for change in changes]
        for down, right in map(MOVES.__getitem__, names)
    ]
    action = np.arange(len(names))[:, None, None]
    outcomes = Outcomes(np.arange(70), action, arrival, 1 / len(changes), -1)
    return _on_grid(grid, outcomes, gamma=1, names=names)
