"""What features are, and those for finite problems: tables, groups and matrices.

A coder is the kernel of some features. `encode` turns an observation into a code, using one of
`SLOTS` scratch areas. Then the non-zero entries of x(code, action) are `entry(code, action, k)`
for k below `count(code, action)`. Weights lie in the order (feature, action).
"""

from typing import Any, ClassVar, NamedTuple

import numpy as np

from rl_triad.approximation.observations import Observations, States, Vectors
from rl_triad.compiled import Fixed, Flag, Floats, Ints, constant, kernel
from rl_triad.settings import checks
from rl_triad.settings.base import Part
from rl_triad.settings.fields import Count
from rl_triad.settings.notation import Call

MAX_WEIGHTS = 100_000_000

SLOTS = 4
"""Two for the current transition, and two for one that is recalled from memory."""


class Coding(NamedTuple):
    coder: Any
    shape: tuple[int, ...]
    """Of the weights, as users see them."""
    is_binary: bool
    squared_norm: float
    """The largest ‖x‖², which sets the default step size."""


class Features(Part):
    def coding(self, observations: Observations, actions: int | None) -> Coding:
        """The features of states, or with `actions`, one block of them for each action."""
        raise NotImplementedError

    def matrix(self, states: int) -> Any:
        """The features of a finite problem, as a sparse matrix (state, feature)."""
        raise ValueError(f"{type(self).__name__} is for Box observations, and these are discrete")

    def vectors(self, observations: Observations) -> Vectors:
        if not isinstance(observations, Vectors):
            raise ValueError(
                f"{type(self).__name__} is for Box observations, not {observations.space}; "
                "leave features unset for a table, or give a matrix"
            )
        return observations


def weight_shape(features: int, actions: int | None) -> tuple[int, ...]:
    if features * (actions or 1) > MAX_WEIGHTS:
        raise ValueError(
            f"these features need {features * (actions or 1):,} weights, and the limit is "
            f"{MAX_WEIGHTS:,}; use fewer, or hash them with Tiles(size=...)"
        )
    return (features,) if actions is None else (features, actions)


def _states(observations: Observations, what: str) -> int:
    if not isinstance(observations, States):
        raise ValueError(f"{what} is for discrete observations; for a Box use features=Tiles()")
    return observations.count


class Table(Features):
    """One weight for each state, or each state and action."""

    def coding(self, observations: Observations, actions: int | None) -> Coding:
        shape = weight_shape(_states(observations, "a table"), actions)
        return Coding(OneHot(actions or 1), shape, True, 1.0)

    def matrix(self, states: int) -> Any:
        from scipy.sparse import eye_array

        return eye_array(states, format="csr")


class Aggregation(Features):
    """Neighbouring states share a weight, in `groups` groups of equal size."""

    positional: ClassVar = ("groups",)
    groups: Count

    def coding(self, observations: Observations, actions: int | None) -> Coding:
        states = _states(observations, "Aggregation")
        return matrix_coding(self.matrix(states), observations, actions)

    def matrix(self, states: int) -> Any:
        if self.groups > states:
            raise ValueError(f"{states} states cannot fill {self.groups} groups")
        return Table().matrix(self.groups)[np.arange(states) * self.groups // states]


def check_features(value: Any) -> Any:
    if isinstance(value, Call):
        raise ValueError("holds a list; to try several values, use rl_triad.sweep")
    if isinstance(value, str):
        checks.one_of("tabular", "table")(value)
        return Table()
    return value if value is None or isinstance(value, Features) else checks.matrix(value)


def matrix_coding(matrix: Any, observations: Observations, actions: int | None) -> Coding:
    states = _states(observations, "a feature matrix")
    by_action = matrix.ndim == 3
    if by_action and actions is None:
        raise ValueError("this agent learns state values, so features must be (state, feature)")
    if matrix.shape[:-1] != ((states, actions) if by_action else (states,)):
        expected = f"({states}, {actions}, features)" if by_action else f"({states}, features)"
        raise ValueError(f"features must have shape {expected}, not {matrix.shape}")
    shape = weight_shape(matrix.shape[-1], None if by_action else actions)
    if isinstance(matrix, np.ndarray):
        rows = matrix.reshape(-1, matrix.shape[-1])
        row, column = np.nonzero(rows)
        value = rows[row, column]
        counts = np.bincount(row, minlength=len(rows))
    else:
        column, value, counts = matrix.indices, matrix.data, np.diff(matrix.indptr)
        row = np.repeat(np.arange(states), counts)
    if not len(value):
        raise ValueError("features are all zero")
    is_even = counts.min() == counts.max() <= 8
    coder = SparseRows(
        actions=actions or 1,
        by_action=by_action,
        row_length=counts[0] if is_even else 0,
        offsets=constant(np.concatenate([[0], np.cumsum(counts)]), np.int64),
        column=constant(column, np.int32),
        value=constant(value),
    )
    return Coding(coder, shape, bool((value == 1).all()), np.bincount(row, value**2).max())


@kernel
class OneHot:
    actions: Fixed

    def encode(self, state: int, slot: int) -> int:
        return state

    def count(self, code: int, action: int) -> int:
        return 1

    def entry(self, code: int, action: int, k: int) -> tuple[int, float]:
        return code * self.actions + action, 1.0


@kernel
class SparseRows:
    actions: Fixed
    by_action: Flag
    """Whether each (state, action) has a row of its own."""
    row_length: Fixed
    """0 when rows differ in length."""
    offsets: Ints
    column: Ints
    value: Floats

    def encode(self, state: int, slot: int) -> int:
        return state

    def count(self, code: int, action: int) -> int:
        row = code * self.actions + action if self.by_action else code
        return self.row_length if self.row_length else self.offsets[row + 1] - self.offsets[row]

    def entry(self, code: int, action: int, k: int) -> tuple[int, float]:
        row = code * self.actions + action if self.by_action else code
        at = k + (row * self.row_length if self.row_length else self.offsets[row])
        index = self.column[at] if self.by_action else self.column[at] * self.actions + action
        return index, self.value[at]
