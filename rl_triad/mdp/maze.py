"""Grid worlds: from a map and its settings to a model. State = row × columns + column."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np
from numpy.typing import NDArray

from rl_triad.compiled import Flags, Ints
from rl_triad.mdp.finite import FiniteMDP, Outcomes
from rl_triad.mdp.maze_text import SLIPS, checked_settings, read_map
from rl_triad.settings import checks

MOVES = {
    "up": (-1, 0),
    "right": (0, 1),
    "down": (1, 0),
    "left": (0, -1),
    "up-right": (-1, 1),
    "down-right": (1, 1),
    "down-left": (1, -1),
    "up-left": (-1, -1),
}
COMPASS = tuple(MOVES)[:4]


@dataclass(frozen=True, eq=False)
class Grid:
    cells: NDArray[np.bytes_]
    """(row, column), each one of `S G # . C H`."""

    @property
    def columns(self) -> int:
        return self.cells.shape[1]

    def state(self, row: int, column: int) -> int:
        for name, at, size in zip(("row", "column"), (row, column), self.cells.shape, strict=True):
            checks.checked(f"a cell's {name}", checks.whole(0, size - 1), at)
        return int(row) * self.columns + int(column)

    def has(self, letters: str) -> Flags:
        """For each state, whether its cell is one of `letters`."""
        cells = self.cells.ravel().view(np.uint8)
        return reduce(np.logical_or, (cells == letter for letter in letters.encode()))

    def moved(self, down: int | Ints, right: int | Ints) -> Ints:
        """Where each state leads by a move, which stops at the edge and is blocked by a wall."""
        row, column = np.indices(self.cells.shape, np.int32)
        here = np.arange(self.cells.size, dtype=np.int32)
        there = np.clip(row + down, 0, len(self.cells) - 1) * self.columns
        there = (there + np.clip(column + right, 0, self.columns - 1)).ravel().astype(np.int32)
        return np.where(self.has("#")[there], here, there)


def maze(text: str | Sequence[str], source: str = "the map", **settings: object) -> FiniteMDP:
    """The model of a map. `settings` beat those written above the map, as in `slip = 0.2`."""
    cells, written = read_map(text if isinstance(text, str) else "\n".join(text), source)
    return grid_model(Grid(cells), **written | checked_settings(settings))


def grid_model(
    grid: Grid,
    slip: float = 0.0,
    slips: str = "sideways",
    step_reward: float = 0.0,
    goal_reward: float | None = None,
    cliff_reward: float = -100.0,
    hole_reward: float = 0.0,
    gamma: float = 0.95,
    escapable: bool | Flags = False,
) -> FiniteMDP:
    """Walls are terminal states, but for the `escapable` ones, in which an agent may be caught."""
    if goal_reward is None:
        goal_reward = step_reward or 1.0
    states = grid.cells.size
    chances = np.array([1 - slip, *(slip * share for share in SLIPS[slips])])
    turns = np.flatnonzero(chances)
    action = np.arange(4)[:, None]
    neighbours = np.stack([grid.moved(*MOVES[name]) for name in COMPASS], axis=1)
    arrival = neighbours[:, (action + turns) % 4]
    pay = np.select(
        [grid.has(letter) for letter in "GCH"],
        [goal_reward, cliff_reward, hole_reward],
        step_reward,
    )
    outcomes = Outcomes(
        np.arange(states)[:, None, None], action, arrival, chances[turns], pay[arrival]
    )
    starts = grid.has("S")
    if grid.has("C").any():
        outcomes = _send_back(outcomes, grid.has("C"), np.flatnonzero(starts))
    return FiniteMDP.from_outcomes(
        states,
        4,
        outcomes,
        start=starts / starts.sum(),
        terminal=grid.has("GH#") & ~np.asarray(escapable),
        action_names=COMPASS,
        grid=grid,
        gamma=gamma,
    )


def _send_back(outcomes: Outcomes, cliff: Flags, starts: Ints) -> Outcomes:
    """Replace each fall from the cliff with one outcome for each start."""
    columns = [column.ravel() for column in np.broadcast_arrays(*outcomes[:5])]
    falls = cliff[columns[2]]
    copies = np.where(falls, len(starts), 1)
    columns[3] = columns[3] / copies
    state, action, arrival, chance, reward = (np.repeat(column, copies) for column in columns)
    arrival[np.repeat(falls, copies)] = np.tile(starts, falls.sum())
    return Outcomes(state, action, arrival, chance, reward)
