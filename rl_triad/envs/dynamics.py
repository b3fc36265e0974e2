"""Dynamics: the kernels that say how a problem starts and moves."""

from dataclasses import replace
from typing import Any, ClassVar

import numpy as np

from rl_triad.compiled import (
    Array,
    Fixed,
    Flag,
    Flags,
    Floats,
    Ints,
    Rng,
    constant,
    kernel,
    normal,
    prefetch,
    select,
)
from rl_triad.mdp import FiniteMDP

State = tuple[float, ...]
Action = Any
"""A whole number, or for a Box some floats."""

WIDTHS = (3, 7)
"""Few, so that most problems share their compiled code."""
GUIDE_SIZE = 4096
"""Entries that stay in the fastest cache."""
LARGE = 50_000


class Dynamics:
    """The base of a problem whose state is a tuple of floats. Decorate a subclass with `kernel`."""

    actions: ClassVar[int]
    action_low: ClassVar[State] = ()
    action_high: ClassVar[State] = ()
    """In place of `actions`: the bounds of an action that is a tuple of floats."""
    low: ClassVar[State]
    high: ClassVar[State]
    """The bounds of what `observe` returns."""
    usual_range: ClassVar[tuple[State, State] | None] = None
    """The part of those bounds that features should cover, if not all."""
    gamma: ClassVar[float | None] = None
    ends: ClassVar[bool] = True
    """Whether episodes can end."""
    observation_names: ClassVar[tuple[str, ...]] = ("First observation", "Second observation")
    steps_per_frame: ClassVar[int] = 1
    """How much of the motion `rl-triad watch` skips."""

    def start(self, rng: Rng) -> State:
        raise NotImplementedError

    def step(self, state: State, action: Action, rng: Rng) -> tuple[State, float, bool]:
        """The next state, the reward, and whether the episode has ended."""
        raise NotImplementedError

    def observe(self, state: State) -> State:
        return state

    def info(self, state: State) -> dict[str, Any]:
        """What the Gymnasium environment reports besides. This one is never compiled."""
        return {}


class Pixels(Dynamics):
    """Dynamics that are seen as a picture of bytes. A subclass gives `shape` and `paint`."""

    shape: ClassVar[tuple[int, ...]]
    """(rows, columns, channels)"""
    brightest: ClassVar[int] = 255

    def paint(self, state: State, picture: Array) -> None:
        """`picture` is flat, and holds zeros. It takes whole numbers, up to `brightest`."""
        raise NotImplementedError(f"{type(self).__name__} needs paint(state, picture)")

    def picture(self, state: State) -> Array:
        picture = np.zeros(self.shape, np.uint8)
        self.paint(state, picture.reshape(-1))
        return picture


def clip(value: float, low: float, high: float) -> float:
    return low if value < low else high if value > high else value


def uniform(rng: Rng, low: float, high: float) -> float:
    return low + (high - low) * rng.random()


def search(cumulative: Floats, first: int, count: int, draw: float) -> int:
    """The first of `count` entries from `first` that is above `draw`, or else the last."""
    while count > 1:
        half = count >> 1
        first = select(cumulative[first + half - 1] <= draw, first + half, first)
        count -= half
    return first


@kernel
class TableDynamics:
    """Samples a `FiniteMDP`."""

    actions: Fixed
    is_certain: Flag
    """Every (state, action) has exactly one outcome."""
    width: Fixed
    """Unless 0, `cumulative` has this many entries for each row, to be counted with no branch."""
    is_large: Flag
    is_noisy: Flag
    always_draws: Flag
    """Spend a random number even on a sure thing, as Gymnasium's toy-text environments do."""
    cells: int
    firsts: Ints
    """Where each row's outcomes begin.

    With no `width`, a row has one for each of `cells` equal parts of a draw's range, and then its
    last. Most parts hold one outcome, and need no search (Chen & Asau 1974).
    """
    cumulative: Floats
    next_state: Ints
    reward: Floats
    reward_sd: Floats
    terminated: Flags
    starts: Ints
    start_cumulative: Floats

    def start(self, rng: Rng) -> int:
        count = len(self.starts)
        draw = rng.random() if count > 1 or self.always_draws else 0.0
        return self.starts[search(self.start_cumulative, 0, count, draw)]

    def step(self, state: int, action: int, rng: Rng) -> tuple[int, float, bool]:
        k = state * self.actions + action
        if self.width:
            draw, first, k = rng.random(), k * self.width, self.firsts[k]
            self.expect(k)
            for j in range(first, first + self.width):
                k += self.cumulative[j] <= draw
        elif not self.is_certain:
            draw = rng.random()
            cell = k * (self.cells + 1) + int(draw * self.cells)
            first, last = self.firsts[cell], self.firsts[cell + 1]
            self.expect(first)
            k = search(self.cumulative, first, last - first + 1, draw)
        elif self.always_draws:
            rng.random()
        reward = self.reward[k]
        if self.is_noisy and self.reward_sd[k]:
            reward += self.reward_sd[k] * normal(rng)
        return self.next_state[k], reward, self.terminated[k]

    def expect(self, k: int) -> None:
        """In a large table, these come from memory while the outcome is being found."""
        if self.is_large:
            prefetch(self.next_state, k)
            prefetch(self.reward, k)
            prefetch(self.terminated, k)


@kernel
class Switching:
    """One table for the first steps of a run, and another from then on."""

    before: TableDynamics
    after: TableDynamics
    steps_left: int

    def start(self, rng: Rng) -> int:
        return self.before.start(rng) if self.steps_left > 0 else self.after.start(rng)

    def step(self, state: int, action: int, rng: Rng) -> tuple[int, float, bool]:
        self.steps_left -= 1
        if self.steps_left >= 0:
            return self.before.step(state, action, rng)
        return self.after.step(state, action, rng)


@kernel
class RewardWalk:
    """How far each pair's mean reward has drifted. It has its own stream, so it can be retraced."""

    step_size: float
    rng: Rng
    shifts: Floats

    def advance(self) -> None:
        for k in range(len(self.shifts)):
            self.shifts[k] += self.step_size * normal(self.rng)


def reward_walk(mdp: FiniteMDP) -> RewardWalk:
    step_size, seed = mdp.drift or (0.0, 0)
    return RewardWalk(step_size, np.random.default_rng(seed), np.zeros(mdp.allowed.size))


@kernel
class Drifting:
    table: TableDynamics
    walk: RewardWalk

    def start(self, rng: Rng) -> int:
        return self.table.start(rng)

    def step(self, state: int, action: int, rng: Rng) -> tuple[int, float, bool]:
        after, reward, terminated = self.table.step(state, action, rng)
        reward += float(self.walk.shifts[state * self.table.actions + action])
        self.walk.advance()
        return after, reward, terminated


def progress_of(dynamics: TableDynamics | Switching | Drifting) -> dict[str, object]:
    """The fields that a run changes, in a form that pickles."""
    if isinstance(dynamics, Drifting):
        return {"walk": replace(dynamics.walk, shifts=np.array(dynamics.walk.shifts))}
    return {"steps_left": dynamics.steps_left} if isinstance(dynamics, Switching) else {}


def table_dynamics(mdp: FiniteMDP, always_draws: bool = False) -> Any:
    counts = np.diff(mdp.offsets)
    starts = np.flatnonzero(mdp.start)
    # A forbidden action is taken as the nearest allowed one below it, or else as the first.
    below = np.maximum.accumulate(np.arange(len(counts)) * (counts > 0))
    first = np.arange(0, len(counts), mdp.actions) + mdp.allowed.argmax(1)
    nearest_allowed = np.maximum(below, first.repeat(mdp.actions))
    is_certain = bool((counts == 1).all())
    cumulative = _cumulative(mdp.probability, mdp.offsets[:-1], counts)
    room = max(GUIDE_SIZE, len(cumulative) // 8, len(counts))
    cells = 1 << (room // len(counts)).bit_length() - 1
    are_few = is_certain or cells >= 32 * counts.max()
    width = 0 if are_few else next((w for w in WIDTHS if counts.max() <= w + 1), 0)
    firsts = mdp.offsets if width or is_certain else _guide(cumulative, mdp.offsets, cells)
    firsts, counts = firsts[nearest_allowed], counts[nearest_allowed]
    if width:  # A row's last outcome needs no entry: it is what is left.
        place = np.arange(width)
        padded = cumulative.take(firsts[:, None] + place, mode="clip")
        cumulative = np.where(place < counts[:, None] - 1, padded, np.inf)
    table = TableDynamics(
        mdp.actions,
        is_certain,
        width,
        not is_certain and len(mdp.reward) > LARGE,
        mdp.reward_sd is not None,
        always_draws,
        cells,
        constant(firsts, np.int32),
        constant(cumulative),
        constant(mdp.next_state, np.int32),
        constant(mdp.reward),
        constant([0.0] if mdp.reward_sd is None else mdp.reward_sd),
        constant(mdp.terminated, bool),
        constant(starts, np.int64),
        constant(np.cumsum(mdp.start[starts])),
    )
    if mdp.drift is not None:
        return Drifting(table, reward_walk(mdp))
    if mdp.switch is None:
        return table
    return Switching(table, table_dynamics(mdp.switch[1]), mdp.switch[0])


def _guide(cumulative: Floats, offsets: Ints, cells: int) -> Ints:
    """For each row, the outcomes of the draws 0, 1/cells, … 1, which a power of 2 keeps exact."""
    rows = len(offsets) - 1
    row = np.arange(rows).repeat(np.diff(offsets))
    passed_at = row * (cells + 1) + np.minimum(np.ceil(cumulative * cells), cells).astype(int)
    passed = np.bincount(passed_at, minlength=rows * (cells + 1)).cumsum().reshape(rows, -1)
    return np.minimum(passed, offsets[1:, None] - 1)


def _cumulative(probability: Floats, firsts: Ints, counts: Ints) -> Floats:
    """Running sums within each row. One sum over all rows would lose the small probabilities."""
    sums = probability.copy()
    for k in range(1, counts.max()):
        firsts, counts = firsts[counts > k], counts[counts > k]
        sums[firsts + k] += sums[firsts + k - 1]
    return sums
