"""The figure of a diagnosis."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.patches import Patch

from rl_triad.analysis.diagnosis import CHEAP_SCAN, Diagnosis
from rl_triad.plots.style import BLACK, figure, heading, legend, look
from rl_triad.settings.files import PathLike

_UNSTABLE, _STABLE = "#f6d5bd", "#cfe6f5"


def diagnosis_figure(
    report: Diagnosis, path: PathLike | None = None, *, style: str = "paper"
) -> Sequence[Axes]:
    """The spectrum of the mean updates and, unless the problem is large, stability over γ and λ."""
    entries = np.prod(report.task.X.shape)
    panels = 2 if entries <= CHEAP_SCAN else 1
    with figure(path, style, (5.2 * panels, 4.4)) as made:
        axes = made.subplots(1, panels, squeeze=False)[0]
        spectrum(axes[0], report)
        if panels > 1:
            stability_map(axes[1], report, 41 if entries <= 2000 else 11)
    return axes


def spectrum(ax: Axes, report: Diagnosis) -> None:
    names = [name for name in ("TD", "TDC", "ETD") if name in report]
    handles = []
    for k, (name, marker) in enumerate(zip(names, "ox+", strict=True)):
        values = report[name].eigenvalues
        values = values / (np.abs(values).max() or 1)
        color = look(k)["color"]
        handles += ax.plot(values.real, values.imag, marker, color=color, fillstyle="none")
    ax.set_xscale("symlog", linthresh=1e-3)
    ax.axvspan(-2, 0, color=_UNSTABLE, zorder=0)
    reach = max(0.1, *np.abs(ax.get_ylim()))
    ax.set(xlim=(-2, 2), ylim=(-reach, reach), xlabel="Real part", ylabel="Imaginary part")
    ax.set_xticks([-1, -1e-2, 0, 1e-2, 1], ["−1", "−0.01", "0", "0.01", "1"])
    heading(
        ax, f"{report.problem}: eigenvalues of A", "scaled so that each method's largest has size 1"
    )
    legend(ax, [*handles, Patch(color=_UNSTABLE)], [*names, "diverges"])


def stability_map(ax: Axes, report: Diagnosis, size: int) -> None:
    # Trouble lies near γ = 1 and ends near λ = 1, so the grid is finer there.
    grid = 1 - np.linspace(1, 0, size) ** 2
    gammas = np.minimum(grid, 0.9999)
    stable = [[report.td_at(gamma=g, lam=lam).stable for g in gammas] for lam in grid]
    colors = ListedColormap([_UNSTABLE, _STABLE])
    ax.pcolormesh(gammas, grid, stable, cmap=colors, vmin=0, vmax=1, shading="nearest")
    here = ax.plot(
        report.task.gamma.mean(), report.task.lam.mean(), "*", color=BLACK, clip_on=False
    )
    ax.set(xlim=(0, 1), ylim=(0, 1), xlabel="γ", ylabel="λ")
    heading(ax, "Where TD is stable", "in expectation")
    patches = [Patch(color=_STABLE), Patch(color=_UNSTABLE)]
    legend(ax, [*patches, *here], ["stable", "diverges", "these settings"])
