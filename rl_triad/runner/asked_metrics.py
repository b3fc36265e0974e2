"""From what a user gives as `metrics` to checked ones."""

import re
from pathlib import Path

from rl_triad.metrics import METRICS, Evaluation, Metric
from rl_triad.problems import Problem
from rl_triad.problems.plugins import is_plugin, load_plugin
from rl_triad.settings.names import find, folded, lookup
from rl_triad.settings.notation import parse_call

_COLUMNS = ("problem", "label", "agent", "seed", "diverged", "step", "episode")


def check_metrics(problem: Problem, metrics: object, folder: Path) -> tuple[Metric, ...]:
    if isinstance(metrics, str):
        metrics = re.split(r",(?![^(]*\))", metrics)
    elif metrics is None or callable(metrics) or isinstance(metrics, Metric):
        metrics = [] if metrics is None else [metrics]
    elif isinstance(metrics, dict):
        metrics = [Metric(function, str(name)) for name, function in metrics.items()]
    if not isinstance(metrics, list | tuple | set):
        raise ValueError(f"metrics must be a list of names and functions, not {metrics!r:.60}")
    asked = tuple(dict.fromkeys(_metric(given, folder) for given in metrics))
    names = [folded(metric.name) for metric in asked]
    for metric in asked:
        is_own = METRICS.get(metric.name) is not metric
        if names.count(folded(metric.name)) > 1 or (is_own and find(metric.name, METRICS)):
            raise ValueError(
                f"two metrics are named {metric.name}; name yours, as in Metric(f, 'gap') "
                "or Evaluation(name='long')"
            )
        if folded(metric.name) in _COLUMNS:
            raise ValueError(f"tables of results have a {metric.name} column; rename the metric")
        if metric.about.span in ("episode", "total") and not problem.ends:
            raise ValueError(
                f"{metric.name} is per episode, and those of {problem.name} never end; try reward"
            )
    return asked


def _metric(given: object, folder: Path) -> Metric:
    if isinstance(given, str):
        call = parse_call(given)
        if is_plugin(call.target):
            given = load_plugin(call.target, folder)
        else:
            name = lookup(call.target, [*METRICS, "evaluation"], "metric")
            given = METRICS.get(name, Evaluation)
        if isinstance(given, type):
            try:
                given = given(*call.args, **call.kwargs)
            except TypeError as error:
                raise ValueError(f"{call.target}: {error}") from None
        elif call.args or call.kwargs:
            raise ValueError(f"the metric {call.target} takes no settings")
    if given is Evaluation:
        return Evaluation()
    if not (isinstance(given, Metric) or callable(given)):
        raise ValueError(f"a metric is a name or a function of the learner, not {given!r:.60}")
    return given if isinstance(given, Metric) else Metric(given)
