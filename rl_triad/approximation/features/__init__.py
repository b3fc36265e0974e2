"""Features: what an agent makes of an observation."""

from collections.abc import Callable

from rl_triad.approximation.features.base import EARLIER, LATER, SLOTS, Coding, Features, Matrix
from rl_triad.approximation.features.bases import FunctionFeatures, Raw
from rl_triad.approximation.features.finite import Given, Table
from rl_triad.approximation.functions import tabulated
from rl_triad.approximation.observations import Observations, States
from rl_triad.settings import checks
from rl_triad.settings.notation import Call

__all__ = [
    "EARLIER",
    "LATER",
    "SLOTS",
    "Coding",
    "Features",
    "Matrix",
    "Table",
    "as_features",
    "check_features",
]


def check_features(value: object) -> Features | Matrix | Callable[..., object] | None:
    if isinstance(value, Call):
        raise ValueError("holds a list; to try several values, use rl_triad.sweep")
    if isinstance(value, str):
        return Raw() if checks.one_of("tabular", "table", "raw")(value) == "raw" else Table()
    if isinstance(value, type) and issubclass(value, Features):
        return value()
    is_kept = value is None or isinstance(value, Features) or callable(value)
    return value if is_kept else checks.matrix(value)


def as_features(
    value: Features | Matrix | Callable[..., object], observations: Observations
) -> Features:
    """What `check_features` let through, in the one form that the rest deals with."""
    if isinstance(value, Features):
        return value
    if not callable(value):
        return Given(rows=value)
    if isinstance(observations, States):
        rows = tabulated(value, observations, "features")
        return Given(
            rows=checks.checked(
                "features", checks.matrix, rows.reshape(len(rows), -1) if rows.ndim < 3 else rows
            )
        )
    return FunctionFeatures(function=value)
