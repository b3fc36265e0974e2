"""How planning methods close in on the answer, iteration by iteration."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from rl_triad.planning import Solution, solve
from rl_triad.planning.answer_key import objective_text
from rl_triad.plots.style import figure, heading, look
from rl_triad.settings.files import PathLike


def convergence(
    solutions: Sequence[Solution], path: PathLike | None = None, *, style: str = "paper"
) -> Axes:
    """Each method's error and policy changes. Returns the axes of the errors."""
    first = solutions[0]
    histories = [solution.history for solution in solutions if solution.history is not None]
    if len(histories) < len(solutions):
        raise ValueError("only a solution that was made with history=True has iterations to draw")
    if len({(s.mdp.allowed.shape, objective_text(s)) for s in solutions}) > 1:
        raise ValueError("the solutions must be of one problem and objective")
    truth = None
    if first.gain is None:
        truth = (first if first.by_steps_left else solve(first.mdp, first.gamma)).v
    longest = max(map(len, histories))
    with figure(path, style, (9.6, 4.0)) as made:
        errors, changes = made.subplots(1, 2, sharex=True)
        for k, (solution, history) in enumerate(zip(solutions, histories, strict=True)):
            x = np.arange(1, len(history) + 1)
            error = history.residuals if truth is None else np.abs(history.v - truth).max(1)
            # The first iteration may have loaded compiled code.
            each = np.diff(history.seconds).mean() if len(history) > 1 else history.seconds[0]
            label = f"{solution.method}: {len(history):,} × {1000 * each:.2g} ms"
            marks = look(k) | {"marker": "o", "markersize": 4 if len(x) <= 40 else 0}
            errors.plot(x, error.clip(1e-9), label=label, **marks)
            changes.plot(x[1:], history.policy_changes[1:], **marks)
        heading(errors, "Values", f"{objective_text(first)}; errors under 1e-9 are drawn there")
        errors.set(yscale="log", ylabel="Residual" if truth is None else "Largest error")
        heading(changes, "Policy", "States whose action differs from the iteration before")
        changes.set(ylabel="Changes")
        changes.yaxis.set_major_locator(MaxNLocator(integer=True))
        for ax in (errors, changes):
            ax.set(xlabel="Iteration", xscale="log" if longest > 40 else "linear")
            if longest <= 40:
                ax.xaxis.set_major_locator(MaxNLocator(integer=True))
        made.legend(loc="outside lower left", ncols=min(3, len(solutions)))
    return errors
