"""Features of discrete observations: tables, groups and matrices."""

from typing import Annotated, ClassVar

import numpy as np

from rl_triad.approximation.features.base import Coder, Coding, Features, Matrix, weight_shape
from rl_triad.approximation.observations import Observations, States, Vectors
from rl_triad.compiled import Fixed, Flag, Flags, Floats, Ints, constant, kernel
from rl_triad.settings import checks
from rl_triad.settings.fields import Check, Count

TABLE_ROWS = 100_000
"""Whole-number vectors get a table unasked if there are at most this many of them."""


def _states(observations: Observations, what: str) -> int:
    if not isinstance(observations, States):
        raise ValueError(f"{what} is for discrete observations; for a Box use features=Tiles()")
    return observations.count


class Table(Features):
    """One weight for each state, or each state and action.

    Where observations are vectors of whole numbers, too many to list, each gets one of `size` rows
    when it is first met.
    """

    size: Annotated[int | None, Check(checks.optional(checks.whole(1)))] = None

    def coding(self, observations: Observations, actions: int | None) -> Coding:
        if isinstance(observations, Vectors) and observations.is_whole:
            rows = self.size or TABLE_ROWS
            salt = np.random.default_rng(0).integers(2**62, size=observations.dimensions)
            shape = weight_shape(rows, actions)
            coder = Seen(
                actions or 1,
                constant(2 * salt + 1, np.int64),
                np.zeros(rows, np.int64),
                np.zeros(rows, bool),
            )
            return Coding(coder, shape, True, 1.0)
        if self.size is not None:
            raise ValueError("a table's size is for vectors of whole numbers; leave it unset")
        shape = weight_shape(_states(observations, "a table"), actions)
        return Coding(OneHot(actions or 1), shape, True, 1.0)

    def matrix(self, states: int) -> Matrix:
        from scipy.sparse import eye_array

        return eye_array(states, format="csr")


class Aggregation(Features):
    """Neighbouring states share a weight, in `groups` groups of equal size."""

    positional: ClassVar = ("groups",)
    groups: Count

    def coding(self, observations: Observations, actions: int | None) -> Coding:
        states = _states(observations, "Aggregation")
        return matrix_coding(self.matrix(states), observations, actions)

    def matrix(self, states: int) -> Matrix:
        if self.groups > states:
            raise ValueError(f"{states} states cannot fill {self.groups} groups")
        return Table().matrix(self.groups)[np.arange(states) * self.groups // states]


class Given(Features):
    """A matrix of features."""

    rows: Matrix

    def coding(self, observations: Observations, actions: int | None) -> Coding:
        return matrix_coding(self.rows, observations, actions)

    def matrix(self, states: int) -> Matrix:
        return self.rows


def matrix_coding(matrix: Matrix, observations: Observations, actions: int | None) -> Coding:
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
class OneHot(Coder):
    actions: Fixed

    def encode(self, observation: int, slot: int) -> int:
        return observation

    def count(self, code: int, action: int) -> int:
        return 1

    def entry(self, code: int, action: int, k: int) -> tuple[int, float]:
        return code * self.actions + action, 1.0


@kernel
class Seen(OneHot):
    """Gives each vector a row, and knows it again by a hash of 64 bits."""

    saved_as: ClassVar = {"keys": "keys", "is_used": "is_used"}

    salt: Ints
    keys: Ints
    is_used: Flags

    def encode(self, observation: Floats, slot: int) -> int:  # type: ignore[override]
        key, rows = 0, len(self.keys)
        for d in range(len(self.salt)):
            key += self.salt[d] * int(observation[d])
        row = (key >> 8) % rows
        for _ in range(rows):
            if not self.is_used[row] or self.keys[row] == key:
                self.keys[row], self.is_used[row] = key, True
                return row
            row = row + 1 if row + 1 < rows else 0
        raise ValueError("the table is full; give features=Table(size=...) more rows, or MLP()")


@kernel
class SparseRows(Coder):
    actions: Fixed
    by_action: Flag
    """Whether each (state, action) has a row of its own."""
    row_length: Fixed
    """0 when rows differ in length."""
    offsets: Ints
    column: Ints
    value: Floats

    def encode(self, observation: int, slot: int) -> int:
        return observation

    def count(self, code: int, action: int) -> int:
        row = code * self.actions + action if self.by_action else code
        return self.row_length if self.row_length else self.offsets[row + 1] - self.offsets[row]

    def entry(self, code: int, action: int, k: int) -> tuple[int, float]:
        row = code * self.actions + action if self.by_action else code
        at = k + (row * self.row_length if self.row_length else self.offsets[row])
        index = self.column[at] if self.by_action else self.column[at] * self.actions + action
        return index, self.value[at]
