"""Commands that work answers out from the model."""

from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

from rl_triad.cli.output import Json, Style, show, show_json

Figure = Annotated[Path | None, Parameter(name=("--out", "-o"), alias="--plot")]


def diagnose(
    problem: str,
    /,
    *,
    lam: float = 0.0,
    gamma: float | None = None,
    eta: float = 1.0,
    beta: float = 1.0,
    values: Literal["v", "q"] | None = None,
    features: str | None = None,
    target: str | None = None,
    behavior: str | None = None,
    greedy: str | None = None,
    initial: str | None = None,
    seed: int = 0,
    out: Figure = None,
    style: Style = "paper",
    json: Json = False,
) -> None:
    """Predict which methods diverge on a finite problem, with no sampling.

    Parameters
    ----------
    problem
        A name, a Gymnasium id, or an MDP file, which may hold features and policies.
    lam
        λ; 0 by default.
    gamma
        The discount; by default the problem's own, or 0.99.
    eta
        The second step size over the first; 1 by default.
    beta
        How strongly TDRC draws its second weights toward 0; 1 by default.
    values
        State values (the usual default) or action values.
    features
        tabular, 'Aggregation(5)', or a matrix such as '((1,), (2,))'.
    target
        A policy: one row for all states, such as '(0, 1)', or a row for each.
    behavior
        A policy, as for target.
    greedy
        Diagnose Q-learning while this is its greedy policy.
    initial
        The weights to start from.
    seed
        For problems that draw their features, which run's.
    out
        Also draw the spectrum and the stable region to this .png, .svg or .pdf file.
    """
    from rl_triad.analysis import diagnosis
    from rl_triad.learning.naming import parse_setting

    texts = {"features": features, "target": target, "behavior": behavior}
    texts |= {"greedy": greedy, "initial": initial}
    given = {name: parse_setting(text) for name, text in texts.items() if text is not None}
    report = diagnosis.diagnose(
        problem, lam=lam, gamma=gamma, eta=eta, beta=beta, values=values, seed=seed, **given
    )
    if out:
        from rl_triad.plots.stability import diagnosis_figure

        diagnosis_figure(report, out, style=style)
    show_json(report.as_dict()) if json else show(report.verdict)
