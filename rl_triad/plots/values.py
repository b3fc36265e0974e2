"""Figures of values and policies."""

from typing import TYPE_CHECKING, Any

import matplotlib as mpl
import numpy as np
from gymnasium.spaces import Box
from matplotlib.axes import Axes
from matplotlib.image import AxesImage

from rl_triad.compiled import Flags, Floats
from rl_triad.mdp import FiniteMDP
from rl_triad.mdp.maze import MOVES
from rl_triad.planning import Solution
from rl_triad.plots.style import axes, heading, literal
from rl_triad.settings.files import PathLike

if TYPE_CHECKING:
    from rl_triad.agents import Learner

_CENTRED: dict[str, Any] = {"ha": "center", "va": "center"}
_CELL_COLORS = {"#": "#444444", "C": "#d9d9d9", "H": "#d9d9d9", "G": "#ffffff"}


def solution_map(
    solution: Solution,
    path: PathLike | None = None,
    *,
    ax: Axes | None = None,
    style: str = "paper",
) -> Axes:
    """A heat map: of values with arrows for a maze, and of action values otherwise."""
    mdp = solution.mdp
    objective = f"γ = {solution.gamma:g}" if solution.gain is None else "average reward"
    name = "v*" if solution.gain is None else "bias"
    if mdp.grid is not None:
        rows, columns = mdp.grid.cells.shape
        size = 7.0, float(np.clip(1.0 + 5.8 * rows / columns, 2.2, 7.0))
    else:
        size = 6.4, 4.4
    with axes(ax, path, style, size) as ax:
        if mdp.grid is not None:
            image = grid_map(ax, mdp, solution.v, solution.optimal_actions)
            heading(ax, "Optimal values and actions", objective)
        else:
            image, name = _action_map(ax, solution), "q*"
            heading(ax, "Optimal action values", f"{objective}; dots mark the optimal actions")
        ax.figure.colorbar(image, ax=ax, label=name, shrink=0.8)
    return ax


def grid_map(
    ax: Axes,
    mdp: FiniteMDP,
    v: Floats,
    actions: Flags | None = None,
    limits: tuple[float, float] | None = None,
    numbers: bool | None = None,
) -> AxesImage:
    """Values as colours, and `actions` as arrows where there is room. Returns the image."""
    grid = mdp.grid
    assert grid is not None
    shape, special = grid.cells.shape, grid.has("#CHG")
    backdrop = np.zeros((mdp.states, 4), np.float32)
    for letter, color in _CELL_COLORS.items():
        backdrop[grid.has(letter)] = mpl.colors.to_rgba(color)
    ax.imshow(backdrop.reshape(*shape, 4), interpolation="nearest")
    shown = np.ma.masked_array(v, special | np.isnan(v)).reshape(shape)
    image = ax.imshow(shown, cmap="viridis", interpolation="nearest")
    if limits is not None:
        image.set_clim(*limits)
    ax.set(xticks=[], yticks=[])
    ax.spines[:].set_visible(True)
    if max(shape) > 45:
        return image

    row, column = np.divmod(np.arange(mdp.states), grid.columns)
    inks = np.where(np.asarray(image.norm(v)) <= 0.6, "white", "black")
    inks[np.isnan(v)] = "black"
    type_size = "xx-small" if max(shape) > 8 else "x-small" if max(shape) > 4 else "medium"
    numbers = max(shape) <= 13 if numbers is None else numbers
    if actions is not None and mdp.action_names is not None:
        origin, action = np.nonzero(actions & ~special[:, None])
        down, right = np.array([MOVES[name] for name in mdp.action_names], float)[action].T
        gap, length = (0.22, 0.24) if numbers else (0.0, 0.42)
        ax.quiver(
            column[origin] + gap * right * (1 + 0.15 * numbers), row[origin] + gap * down,
            length * right * (1 - 0.15 * numbers), length * down,
            color=inks[origin], angles="xy", scale_units="xy", scale=1, units="xy", width=0.045,
            headwidth=3.5, headlength=3, headaxislength=2.8,
        )  # fmt: skip
    for state in np.flatnonzero(~grid.has("#") & (special | numbers | grid.has("S"))).tolist():
        place, letter = (column[state], row[state]), grid.cells.flat[state].decode()
        if special[state]:
            ax.text(*place, letter, size="small", weight="bold", **_CENTRED)
        elif numbers:
            text = f"{v[state]:.3g}" if abs(v[state]) >= 1 else f"{v[state]:.2f}"
            ax.text(*place, text, size=type_size, color=inks[state], **_CENTRED)
        if letter == "S" and grid.has("S").sum() < 10:
            corner = place[0] - 0.33, place[1] - 0.3
            ax.text(*corner, "S", size="x-small", color=inks[state], weight="bold", **_CENTRED)
    return image


def _action_map(ax: Axes, solution: Solution) -> AxesImage:
    mdp = solution.mdp
    hidden = ~mdp.allowed | mdp.terminal[:, None]
    shown = np.ma.masked_array(solution.q, hidden).T
    image = ax.imshow(shown, cmap="viridis", aspect="auto", origin="lower", interpolation="nearest")
    if mdp.states <= 300:
        dots = np.nonzero(solution.optimal_actions & ~hidden)
        size = min(40, 1500 / max(mdp.allowed.shape))
        ax.scatter(dots[0], dots[1], size, "white", edgecolors="black", linewidths=0.5)
    if max(mdp.allowed.shape) <= 8:
        for state, action in np.argwhere(~hidden):
            value = solution.q[state, action]
            ink = "white" if np.asarray(image.norm(value)) <= 0.6 else "black"
            ax.text(state, action - 0.25, f"{value:.4g}", size="small", color=ink, **_CENTRED)
    for axis, count, name in (
        (ax.xaxis, mdp.states, mdp.state_name),
        (ax.yaxis, mdp.actions, mdp.action_name),
    ):
        places = range(0, count, -(-count // 12))
        axis.set_ticks(places, [literal(name(k), 20) for k in places])
    if max(len(label.get_text()) for label in ax.get_xticklabels()) > 5:
        ax.tick_params("x", labelrotation=90, labelsize="small")
    ax.set(xlabel="State", ylabel="Action")
    return image


def value_surface(ax: Axes, learner: "Learner", names: tuple[str, str], sign: int = 1) -> AxesImage:
    """A learner's values, times `sign`, over a two-dimensional observation. Returns the image."""
    space = learner.problem.observations.space
    assert isinstance(space, Box)
    xs, ys = np.linspace(space.low, space.high, 60).T
    values = [[sign * learner.v(np.array([x, y])) + 0.0 for x in xs] for y in ys]
    extent = xs[0], xs[-1], ys[0], ys[-1]
    ax.set(xlabel=names[0], ylabel=names[1])
    return ax.imshow(values, cmap="viridis", origin="lower", aspect="auto", extent=extent)
