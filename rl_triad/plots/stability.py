"""The figure of a diagnosis."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.patches import Patch
from matplotlib.ticker import NullFormatter

from rl_triad.diagnosis.data import figures
from rl_triad.diagnosis.report import Diagnosis
from rl_triad.plots.style import BLACK, BLUE, GREEN, RED, figure, heading, legend, literal, look
from rl_triad.settings.files import PathLike

_UNSTABLE, _STABLE = "#f6d5bd", "#cfe6f5"
_MARKS = {
    "safe_step_size": ("stay under", "o", GREEN),
    "almost_sure_step_size": ("almost surely", "X", RED),
    "max_step_size": ("in the mean", "d", BLUE),
    "alpha": ("the agent's α", "|", BLACK),
}


def diagnosis_figure(
    report: Diagnosis, path: PathLike | None = None, *, style: str = "paper"
) -> Sequence[Axes]:
    """The spectra, stability over γ and λ unless the problem is large, and the limits on α."""
    panels = 3 if report.scans else 2
    with figure(path, style, (5.2 * panels, 4.4)) as made:
        axes = made.subplots(1, panels)
        spectrum(axes[0], report)
        if report.scans:
            stability_map(axes[1], report, 41 if np.prod(report.task.X.shape) <= 2000 else 11)
        limits(axes[-1], report)
    return axes


def limits(ax: Axes, report: Diagnosis) -> None:
    rows, handles = [figures(method) for method in report.values()], {}
    for name, (label, marker, color) in _MARKS.items():
        for k, row in enumerate(rows):
            value, error = row[name], row.get(f"{name}_error")
            if isinstance(value, float) and 0 < value < np.inf and row["stable"]:
                spread = error if isinstance(error, float) and error else None
                drawn = ax.errorbar(value, k, xerr=spread, fmt=marker, color=color, markersize=7)
                handles[label] = drawn.lines[0]
    for k, row in enumerate(rows):
        if not row["stable"] or row["max_step_size"] == np.inf:
            word = "any" if row["stable"] else "diverges" if row["is_linear"] else "not linear"
            ax.text(0.02, k, word, transform=ax.get_yaxis_transform(), va="center", color="#555555")
    ax.set_yticks(range(len(rows)), [literal(name, 24) for name in report], fontsize="small")
    ax.set(xscale="log", xlabel="α", ylim=(len(rows) - 0.5, -0.5))
    ax.xaxis.set_minor_formatter(NullFormatter())
    ax.grid(axis="x")
    heading(ax, "Limits on the step size", "bars: one standard error")
    if handles:
        legend(ax, list(handles.values()), list(handles))


def spectrum(ax: Axes, report: Diagnosis) -> None:
    linear = [name for name, method in report.items() if method.is_linear]
    names = ["TD", "TDC", "ETD"] if report.is_survey else linear[:6]
    handles = []
    for k, (name, marker) in enumerate(zip(names, "ox+s^v", strict=False)):
        values = report[name].eigenvalues
        values = values / (np.abs(values).max() or 1)
        color = look(k)["color"]
        handles += ax.plot(values.real, values.imag, marker, color=color, fillstyle="none")
    ax.set_xscale("symlog", linthresh=1e-3)
    ax.axvspan(-2, 0, color=_UNSTABLE, zorder=0)
    reach = max(0.1, *np.abs(ax.get_ylim()))
    ax.set(xlim=(-2, 2), ylim=(-reach, reach), xlabel="Real part", ylabel="Imaginary part")
    ax.set_xticks([-1, -1e-2, 0, 1e-2, 1], ["−1", "−0.01", "0", "0.01", "1"])
    method = "scaled so that each method's largest has size 1"
    method += "; some are estimates" * any(not report[name].is_exact for name in names)
    heading(ax, f"{report.problem}: eigenvalues of A", method)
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
