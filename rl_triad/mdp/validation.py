"""From a raw list of outcomes to a sound `FiniteMDP`, or an error that names the entry."""

from collections.abc import Callable
from typing import Unpack

import numpy as np
from numpy.typing import ArrayLike

from rl_triad.compiled import Flags, Floats, constant
from rl_triad.mdp.details import Details, checked_details
from rl_triad.mdp.finite import MAX_PAIRS, FiniteMDP, Outcomes
from rl_triad.settings import checks

MAX_REWARD = 1e100
TOLERANCE = 1e-5
"""How far from 1 probabilities may sum, which admits six decimals. They are rescaled."""


def check_size(states: int, actions: int) -> None:
    if not (states >= 1 and actions >= 1 and states * actions <= MAX_PAIRS):
        raise ValueError(
            f"a model has 1 to {MAX_PAIRS:,} (state, action) pairs, not {states:,} × {actions:,}"
        )


def assemble(
    states: int,
    actions: int,
    outcomes: Outcomes,
    start: ArrayLike | None = None,
    terminal: ArrayLike = (),
    allowed: ArrayLike | None = None,
    **given: Unpack[Details],
) -> FiniteMDP:
    check_size(states, actions)
    details = checked_details(states, actions, given)
    state_names = details.get("state_names") or range(states)
    action_names = details.get("action_names") or range(actions)

    def place(row: np.integer) -> str:
        return f"state {state_names[row // actions]}, action {action_names[row % actions]}"

    is_terminal = terminal_mask(states, terminal)
    if allowed is not None:
        allowed = allowed_mask(states, actions, allowed)
    table = _Table(states, actions, outcomes, place)
    table.keep((table.probability != 0) & ~is_terminal[table.row // actions])
    if allowed is not None:
        table.keep(allowed.ravel()[table.row])
    table.check_values(states)
    table.make_absorbing(is_terminal, actions)

    counts = np.bincount(table.row, minlength=states * actions)
    totals = np.bincount(table.row, table.probability, minlength=states * actions)
    wrong = (np.abs(totals - 1) > TOLERANCE) & (counts > 0 if allowed is None else allowed.ravel())
    if wrong.any():
        row = wrong.argmax()
        raise ValueError(f"the probabilities of {place(row)} sum to {totals[row]:.10g}, not 1")
    stuck = ~counts.reshape(states, actions).any(1)
    if stuck.any():
        raise ValueError(
            f"state {state_names[int(stuck.argmax())]} has no allowed action and is not terminal"
        )
    totals[np.abs(totals - 1) < 1e-14] = 1  # Leave 0.1 as 0.1 where only rounding is at fault.
    mdp = FiniteMDP(
        states,
        actions,
        offsets=constant(np.concatenate([[0], np.cumsum(counts)]), np.int64),
        probability=constant(table.probability / totals[table.row]),
        next_state=constant(table.next_state.astype(np.int32), np.int32),
        reward=constant(0.0 - table.reward if details.get("costs") else np.array(table.reward)),
        terminated=constant(table.terminated, bool),
        reward_sd=constant(np.array(table.reward_sd)) if table.reward_sd.any() else None,
        start=constant(start_distribution(start, is_terminal)),
        **details,
    )
    if np.abs(mdp.mean_reward).max() > MAX_REWARD:
        raise ValueError(f"rewards must be at most {MAX_REWARD:g} in size")
    return mdp


class _Table:
    """The outcomes as flat columns. A column given as one value stays one value in memory."""

    COLUMNS = ("row", "next_state", "probability", "reward", "terminated", "reward_sd")

    def __init__(
        self, states: int, actions: int, outcomes: Outcomes, place: Callable[[np.integer], str]
    ) -> None:
        self.place = place
        state, action, next_state = (np.asarray(column) for column in outcomes[:3])
        for name, column, count in (("state", state, states), ("action", action, actions)):
            outside = ~((column >= 0) & (column < count) & (column == np.floor(column)))
            if outside.any():
                raise ValueError(f"{name} {column[outside].flat[0]} is not in 0 to {count - 1}")
        columns = np.broadcast_arrays(
            state.astype(np.int32) * np.int32(actions) + action.astype(np.int32),
            next_state,
            np.asarray(outcomes.probability, float),
            np.asarray(outcomes.reward, float),
            np.asarray(outcomes.terminated, bool),
            np.asarray(outcomes.reward_sd, float),
        )
        if columns[0].size > MAX_PAIRS:
            raise ValueError(f"a model has at most {MAX_PAIRS:,} outcomes")
        flat = [column.reshape(-1) for column in columns]
        self.row, self.next_state, self.probability = flat[:3]
        self.reward, self.terminated, self.reward_sd = flat[3:]

    def keep(self, mask: Flags) -> None:
        if not mask.all():
            for name in self.COLUMNS:
                setattr(self, name, getattr(self, name)[mask])

    def check_values(self, states: int) -> None:
        whole = self.next_state.dtype.kind in "iu" or self.next_state % 1 == 0
        for name, good, rule in (
            ("next_state", (self.next_state >= 0) & (self.next_state < states) & whole, "range"),
            ("probability", (self.probability >= 0) & (self.probability <= 1 + TOLERANCE), "range"),
            ("reward", np.isfinite(self.reward), "finite"),
            ("reward_sd", np.isfinite(self.reward_sd) & (self.reward_sd >= 0), "range"),
        ):
            if not good.all():
                k = good.argmin()
                fault = "is out of range" if rule == "range" else "is not finite"
                value = getattr(self, name)[k]
                if name == "reward" and value == np.inf:
                    fault += "; if these are costs, make the model with costs=True"
                raise ValueError(f"{name} {value} of {self.place(self.row[k])} {fault}")

    def make_absorbing(self, is_terminal: Flags, actions: int) -> None:
        """End the episode on arrival in a terminal state, give it self-loops, and sort by row."""
        self.terminated = self.terminated | is_terminal[self.next_state.astype(np.int32)]
        if (self.row[1:] < self.row[:-1]).any():
            order = np.argsort(self.row, kind="stable")
            for name in self.COLUMNS:
                setattr(self, name, getattr(self, name)[order])
        rows = np.flatnonzero(np.repeat(is_terminal, actions))
        if rows.size:
            places = np.searchsorted(self.row, rows.astype(np.int32))
            loops: tuple[ArrayLike, ...] = (rows, rows // actions, 1.0, 0.0, True, 0.0)
            for name, loop in zip(self.COLUMNS, loops, strict=True):
                setattr(self, name, np.insert(getattr(self, name), places, loop))


def allowed_mask(states: int, actions: int, allowed: ArrayLike) -> Flags:
    mask = np.asarray(allowed)
    if mask.shape != (states, actions):
        raise ValueError(f"allowed must have shape {(states, actions)}, not {mask.shape}")
    if mask.dtype != bool and not np.isin(mask, (0, 1)).all():
        raise ValueError("allowed must hold a flag, 0 or 1, for each (state, action)")
    return mask.astype(bool)


def terminal_mask(states: int, terminal: ArrayLike | set[int] | None) -> Flags:
    mask = np.zeros(states, bool)
    if terminal is None:
        return mask
    given = np.atleast_1d(sorted(terminal) if isinstance(terminal, set) else terminal)
    # As a list of states, so many zeros and ones would repeat themselves, or leave no other state.
    if given.shape == (states,) and (given.dtype == bool or (states > 1 and set(given) <= {0, 1})):
        return given.astype(bool)
    if given.size:
        if (
            given.dtype.kind not in "iu"
            or given.ndim > 1
            or given.min() < 0
            or given.max() >= states
        ):
            raise ValueError(
                f"terminal must list states from 0 to {states - 1}, or hold a flag for each, "
                f"not {terminal!r:.80}"
            )
        mask[given] = True
    return mask


def start_distribution(start: ArrayLike | None, is_terminal: Flags) -> Floats:
    states = len(is_terminal)
    if start is None and is_terminal[0] and not is_terminal.all():
        return ~is_terminal / (~is_terminal).sum()
    if start is None or np.ndim(start) == 0:
        distribution = np.zeros(states)
        distribution[checks.checked("start", checks.whole(0, states - 1), start or 0)] = 1
        return distribution
    given = checks.checked("start", checks.array, start)
    if given.shape != (states,) or given.min() < 0 or abs(given.sum() - 1) > TOLERANCE:
        raise ValueError(f"start must be a state, or {states} probabilities that sum to 1")
    return given / given.sum() if abs(given.sum() - 1) > 1e-14 else given
