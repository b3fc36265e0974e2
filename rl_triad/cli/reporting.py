"""Commands that read stored results."""

import warnings
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from cyclopts import Parameter

from rl_triad.cli.output import Json, Style, complain, show, show_json

if TYPE_CHECKING:
    from rl_triad.results import Results, Study
    from rl_triad.results.normalizing import Normalize
    from rl_triad.results.study import Rules
    from rl_triad.results.table import Table

Out = Annotated[Path, Parameter(name=("--out", "-o"))]
Folder = Annotated[Path, Parameter(help="A results folder.")]
Metric = Annotated[str | None, Parameter(help="Which one; by default the most telling.")]
Window = Annotated[float, Parameter(help="The share of checkpoints that is final; 0.1 by default.")]
Earlier = Annotated[int, Parameter(help="Read the folder as it was so many studies ago.")]
Kind = Literal["curves", "sensitivity", "search", "spread", "profile", "aggregate", "improvement"]
Score = Literal["auc", "final"]
Format = Annotated[
    Literal["text", "markdown", "latex"], Parameter(help="How to print tables; text by default.")
]
Scale = Annotated[
    str | None,
    Parameter(
        help="Across problems: rank (the default), range, or a TOML file that gives each problem "
        "the two scores that count as 0 and 1."
    ),
]
Tuning = Annotated[
    Literal["none", "single", "each"] | None,
    Parameter(
        help="Across problems: every setting, each agent's best single one, or its best for each."
    ),
]
MAX_ROWS = 40
MAX_COLUMNS = 12


def summary(
    folder: Folder,
    /,
    *,
    metric: Metric = None,
    window: Window = 0.1,
    best: bool = False,
    all: bool = False,
    score: Score = "auc",
    holdout: Annotated[bool, Parameter(negative="--no-holdout")] = True,
    normalize: Scale = None,
    tuning: Tuning = None,
    earlier: Earlier = 0,
    format: Format = "text",
    json: Json = False,
) -> None:
    """Print a table of stored results: for each problem, and then across them.

    Parameters
    ----------
    best
        Show the best setting of each agent, as is done unasked past 40 settings. For many
        problems, also its best single setting beside its best for each.
    all
        Show every setting.
    score
        Choose the best by the mean over all checkpoints (the default), or the final ones.
    holdout
        Score the best on seeds that had no say in choosing it (the default).
    """
    if best and all:
        raise ValueError("give --best or --all, not both")
    study = _load_study(folder, earlier)
    first, *others = study.values()
    chooses = _chooses(first, all or json, best)
    if (score == "final" or not holdout) and not (chooses or others):
        raise ValueError("--score and --no-holdout say how to choose a setting, so add --best")
    rules: Rules = {"score": score, "window": _scored_window(score, window), "holdout": holdout}

    def across(scale: Normalize) -> list[Table]:
        rules["normalize"] = scale
        chosen = tuning or ("none" if all else None)
        tables = [study.best(metric, **rules)] if best else []
        aggregates = study.aggregate(metric, tuning=chosen, **rules)
        if len(aggregates) <= MAX_COLUMNS:
            tables.append(study.table(metric, tuning=chosen, **rules))
        return [*tables, aggregates]

    overall = _across(study, across, normalize, tuning)
    each = [
        summary_of(r, metric, window, all or json, best, score, holdout) for r in study.values()
    ]
    show_tables(each + overall, json, format)


def plot(
    folder: Folder,
    /,
    *,
    out: Out = Path("plot.png"),
    metric: Metric = None,
    kind: Kind | None = None,
    x: str | None = None,
    by: str | None = None,
    band: Literal["mean", "percentile", "tolerance", "none"] | None = None,
    smooth: int | None = None,
    score: Score | None = None,
    all: bool | None = None,
    log: Annotated[bool | None, Parameter(negative="--linear")] = None,
    normalize: Scale = None,
    tuning: Tuning = None,
    baseline: str | None = None,
    style: Style = "paper",
    earlier: Earlier = 0,
) -> None:
    """Draw stored results.

    Parameters
    ----------
    out
        A .png, .svg or .pdf file; plot.png by default.
    kind
        Learning curves (the default), sensitivity to a setting in a grid or a random search, or the
        spread over seeds, with a panel for each problem. Across problems: performance profiles,
        interquartile means, or probabilities of improvement.
    x
        Draw sensitivity to this setting, such as alpha.
    by
        With --x, draw a line for each value of this setting.
    band
        An interval of the mean (the default), or one that holds most single runs.
    smooth
        Average curves over this many checkpoints.
    score
        For all but curves: the mean over all checkpoints, or the final tenth.
    all
        Draw every setting, even past eight.
    log
        Force a logarithmic or a linear axis.
    baseline
        For improvement: compare all to this label.
    """
    from rl_triad.results import load

    options = {"x": x, "by": by, "band": band, "smooth": smooth, "score": score, "log": log}
    across = {"normalize": normalize and _scale(normalize), "tuning": tuning, "baseline": baseline}
    given = {k: v for k, v in {**options, **across, "every_setting": all}.items() if v is not None}
    load(folder, earlier).plot(metric, out, kind=kind, style=style, **given)
    show(f"wrote {out}")


def compare(
    folder: Folder,
    /,
    *,
    metric: Metric = None,
    baseline: str | None = None,
    score: Score = "auc",
    window: Window = 0.1,
    normalize: Scale = None,
    tuning: Tuning = None,
    earlier: Earlier = 0,
    format: Format = "text",
    json: Json = False,
) -> None:
    """Tell which differences between agents are real: on each problem, and then across them.

    Parameters
    ----------
    baseline
        Compare all to this label, rather than each to each. Given an agent that was swept, compare
        the best setting of each agent.
    score
        The mean over all checkpoints (the default), or the final ones.
    """
    study = _load_study(folder, earlier)

    def across(scale: Normalize) -> list[Table]:
        rules: Rules = {"score": score, "window": window, "normalize": scale}
        return [study.compare(metric, baseline, tuning=tuning, **rules)]

    each = [results.compare(metric, baseline, score, window) for results in study.values()]
    show_tables(each + _across(study, across, normalize, tuning), json, format)


def export(folder: Folder, /, *, out: Out = Path("runs.csv"), earlier: Earlier = 0) -> None:
    """Write stored results as CSV, a row for each run and checkpoint.

    Parameters
    ----------
    out
        A new file, or an earlier export to replace; runs.csv by default.
    """
    from rl_triad.results import load

    load(folder, earlier).to_csv(out)
    show(f"wrote {out}")


def _load_study(folder: Path, earlier: int) -> Study:
    from rl_triad.results import Study, load

    with warnings.catch_warnings(action="ignore", category=UserWarning):  # The tables have them.
        found = load(folder, earlier)
    return found if isinstance(found, Study) else Study([found])


def _across(
    study: Study,
    make: Callable[[Normalize], list[Table]],
    normalize: str | None,
    tuning: str | None,
) -> list[Table]:
    """Unless they were asked for, the problems' own tables do not fail for want of these."""
    if len(study) == 1:
        if normalize or tuning:
            raise ValueError("--normalize and --tuning are for a study of several problems")
        return []
    try:
        return make(_scale(normalize or "rank"))
    except ValueError as error:
        if normalize or tuning:
            raise
        complain(f"note: nothing is shown across problems: {error}")
        return []


def _scale(text: str) -> Normalize:
    from rl_triad.settings.files import parse_toml, read_text

    if not text.lower().endswith(".toml"):
        return text
    content = read_text(text, 10**6)
    try:
        return parse_toml(content, 1)
    except ValueError as error:
        raise ValueError(f"{text}: {error}") from None


def summary_of(
    results: Results,
    metric: str | None,
    window: float,
    every_setting: bool,
    best: bool,
    score: str = "auc",
    holdout: bool = True,
) -> Table:
    if _chooses(results, every_setting, best):
        holdout &= min(map(len, results.seeds.values())) > 1
        diverged = sum(bool(flags.any()) for flags in results.diverged.values())
        results = results.select(results.labels)  # A copy, whose notes are its own.
        results.notes.append(
            f"{diverged:,} of {len(results.labels):,} settings diverged on some seed"
        )
        results = results.best_of_each(metric, score, _scored_window(score, window), holdout)
    return results.summary(metric, window)


def _chooses(results: Results, every_setting: bool, best: bool) -> bool:
    return best or (len(results.labels) > MAX_ROWS and not every_setting)


def _scored_window(score: str, window: float) -> float:
    """A summary's window always sets its final column, but only a final score."""
    from rl_triad.results.reports import WINDOW

    return window if score == "final" else WINDOW


def show_tables(tables: list[Table], json: bool, format: str = "text") -> None:
    if json and format != "text":
        raise ValueError("give --json or --format, not both")
    if json:
        found = [table.as_dict() for table in tables]
        show_json(found[0] if len(found) == 1 else found)
    else:
        written = (str(t) if format == "text" else getattr(t, f"to_{format}")() for t in tables)
        show("\n\n".join(written))
