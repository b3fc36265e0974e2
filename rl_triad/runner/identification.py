"""Naming work by all that decides its numbers, so that only what has changed is run again."""

from functools import cache
from pathlib import Path

from rl_triad import compiled
from rl_triad.identity import fingerprint, is_ours, reach, source_digest
from rl_triad.identity.origins import Definition, versions
from rl_triad.learning.naming import AnyAgent
from rl_triad.learning.plain import PlainAgent
from rl_triad.metrics import Metric
from rl_triad.runner.execution import prepare
from rl_triad.settings.base import Part


def digest(*values: object) -> str:
    """Of the values, the code that they reach, and the packages that the user's code uses."""
    is_all_ours = all(is_ours(type(value)) for value in values)
    found = reach(*values, imports="all" if is_all_ours else "theirs")
    return fingerprint(found.digest, versions(found.their_packages))


def code_of(agent: AnyAgent) -> str:
    """What all settings of the agent share."""
    source = agent.source if isinstance(agent, PlainAgent) else agent
    return _digest_of_class(source if isinstance(source, type) else type(source))


def content_of(agent: AnyAgent) -> str:
    if isinstance(agent, PlainAgent):
        return fingerprint(digest(agent.source), digest(agent.settings))
    return digest(vars(agent))


def our_code(classes: set[type], metrics: tuple[Metric, ...]) -> dict[str, str]:
    """By name, the pieces of rl_triad that a run reaches: kernels, metrics and the runner."""
    pieces = {f"{cls.__module__}.{cls.__qualname__}": _digest_of_class(cls) for cls in classes}
    pieces |= {metric.name: _digest_of_metric(metric) for metric in metrics}
    return dict(sorted(pieces.items())) | {"rl_triad.runner": _runner()}


def _digest_of_class(cls: type) -> str:
    return (
        _digest_of_ours(cls) if is_ours(cls) and "<locals>" not in cls.__qualname__ else digest(cls)
    )


@cache
def _digest_of_ours(cls: type) -> str:
    return reach(cls, passing=lambda item: item is not cls and _counts_if_built(item, cls)).digest


def _digest_of_metric(metric: Metric) -> str:
    return _digest_of_built_in(metric) if hasattr(metric, "make") else digest(metric)


@cache
def _digest_of_built_in(metric: Metric) -> str:
    return reach(metric, passing=_counts_if_built, imports="all").digest


@cache
def _runner() -> str:
    back_end = sorted(Path(compiled.__file__).parent.glob("backend/*.py"))
    return fingerprint(
        reach(prepare, passing=_counts_if_built).digest, list(map(source_digest, back_end))
    )


def _counts_if_built(item: Definition, unless_under: type = object) -> bool:
    """The builder names every kind of trace, policy and features, but a run holds only some."""
    if not isinstance(item, type) or item in unless_under.__mro__:
        return False
    is_kernel = getattr(item, "_role", None) == "kernel"
    return issubclass(item, Part) or (is_kernel and item.__module__.startswith(_CHOSEN_FROM))


_CHOSEN_FROM = ("rl_triad.approximation", "rl_triad.rules")
