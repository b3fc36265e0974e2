"""What features are, and those for finite problems: tables, groups and matrices.

A coder is the kernel of some features. `encode` turns an observation into a code, using one of
`SLOTS` scratch areas. Then the non-zero entries of x(code, action) are `entry(code, action, k)`
for k below `count(code, action)`. Weights lie in the order (feature, action).
"""

import math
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
    shown: Any = None
    """Which of the stored weights users see, when some are only padding."""

    @property
    def size(self) -> int:
        return math.prod(self.shape) if self.shown is None else len(self.shown)


class Features(Part):
    is_linear: ClassVar[bool] = True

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


def starting_weights(
    initial: Any, shape: tuple[int, ...], defaults: Any, features: Any, of_actions: bool
) -> Floats:
    """`initial` in the weights' shape. Unset, it comes from `defaults`, a model or None.

    On `features` other than the model's, those are the weights nearest to the same values.
    """
    if initial is None:
        initial = getattr(defaults, "initial_q", None) if of_actions else None
        initial = getattr(defaults, "initial", None) if initial is None else initial
        if initial is not None and features is not None:
            initial = _refitted(initial, defaults.features, features, defaults.states)
    if np.shape(initial) == shape[:1] != shape:
        initial = initial[:, None]
    elif np.shape(initial) not in ((), shape):
        raise ValueError(f"initial must be one number, or have the weights' shape, {shape}")
    return np.broadcast_to(0.0 if initial is None else initial, shape)


def _refitted(initial: Any, old: Any, new: Any, states: int) -> Any:
    old = Table() if old is None else old
    if not all(getattr(f, "is_linear", True) and getattr(f, "ndim", 2) == 2 for f in (old, new)):
        return None
    old, new = (f.matrix(states) if isinstance(f, Features) else f for f in (old, new))
    old, new = (f.toarray() if hasattr(f, "toarray") else f for f in (old, new))
    if np.array_equal(old, new):
        return initial
    weights = initial if np.ndim(initial) else np.full(old.shape[1], initial)
    return np.linalg.lstsq(new, old @ weights)[0]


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
class StateOnly:
    """The state features under a coder of (state, action) features. It shares that one's codes."""

    actions: Fixed
    coder: Any

    def count(self, code: int, action: int) -> int:
        return self.coder.count(code, 0)

    def entry(self, code: int, action: int, k: int) -> tuple[int, float]:
        index, value = self.coder.entry(code, 0, k)
        return index // self.actions, value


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
