"""Solving (I − γP)x = b by iteration, with as much elimination as the chain turns out to need."""

import numpy as np

from rl_triad.compiled import Block, Floats, Ints, blank, constant
from rl_triad.planning.elimination import Elimination

FIRST_DROP = 0.03
"""The least chance of a new link that the factors keep, until that proves too rough."""
FILL = 40
"""The factors have room for this many new links for each state."""
SLOW_MIXING = 0.75
"""Plain sweeps are given up once they leave more than this share of the residual."""
CYCLE = 20


class ChainSolver:
    """Serves each chain that takes one row of a sparse matrix for each state.

    If it is `relative`, every row sums to 1 and x is wanted only up to a constant. That removes
    the slowest mode, however near γ is to 1.
    """

    def __init__(
        self,
        offsets: Ints,
        successor: Ints,
        weight: Floats,
        size: int,
        gamma: float,
        relative: bool,
    ) -> None:
        self.gamma, self.relative = gamma, relative
        self.is_factorising = False
        self._drop, self._can_refine = FIRST_DROP, True
        self._has_factors = False
        links = min(len(weight), size * int(np.diff(offsets).max()))
        room = links + FILL * size
        self._budget = 100 * room
        work = Elimination(
            gamma,
            constant(offsets, np.int64),
            constant(successor, np.int32),
            constant(weight),
            rows=blank(size, np.int32),
            order=blank(size, np.int32),
            rank=blank(size, np.int32),
            starts=blank(size + 1, np.int32),
            target=blank(links, np.int32),
            chance=blank(links),
            lower=blank(size + 1, np.int64),
            upper=blank(size, np.int64),
            column=blank(room, np.int32),
            entry=blank(room),
            repeats=blank(size),
            dense=blank(size),
            earlier=blank(size, np.int32),
            later=blank(size, np.int32),
            given=blank(size),
            x=blank(size),
            image=blank(size),
        )
        self._block = Block(work)
        self._rows, self.order, self._rank, self._given, self._x, self._image = (
            self._block.view(work, name)
            for name in ("rows", "order", "rank", "given", "x", "image")
        )
        self.order[:] = self._rank[:] = np.arange(size)

    def follow(self, rows: Ints) -> None:
        """Take these rows as the chain."""
        self._rows[:] = rows
        self._has_factors = False
        if self.is_factorising:
            self._block.bind(Elimination.sort, long=True)()
        self._block.bind(Elimination.gather, long=True)()

    def solve(self, b: Floats, enough: float) -> tuple[Floats, float, float]:
        """x, the size of its residual, and the constant that was taken from the residual.

        The size is at most `enough`, unless rounding or the chain defeats the method.
        """
        if self.is_factorising:
            return self._by_factors(b, enough)
        x, size, level = self._by_sweeps(b, enough)
        if size <= enough:
            return x, size, level
        rest = self._given.copy()
        self.is_factorising = True
        self.follow(self._rows)
        more, size, new_level = self._by_factors(rest, enough)
        return x + more, size, new_level + self._taken

    def _by_sweeps(self, b: Floats, enough: float) -> tuple[Floats, float, float]:
        step = self._block.bind(Elimination.step, 0.0, long=True)
        self._given[:], self._x[:], self._taken = b, 0.0, 0.0
        least, most = b.min(), b.max()
        sizes: list[float] = []
        while True:
            shift = (least + most) / 2 if self.relative else 0.0
            sizes.append(max(most - shift, shift - least))
            if sizes[-1] <= enough or (
                len(sizes) > 4 and not sizes[-1] < SLOW_MIXING**3 * sizes[-4]
            ):
                return self._x.copy(), sizes[-1], self._taken + shift
            self._taken += shift
            least, most = step(shift)

    def _by_factors(self, b: Floats, enough: float) -> tuple[Floats, float, float]:
        b, x = b.take(self.order), np.zeros(len(b))
        if not self._has_factors:
            self._factorise()
        residual, level = self._centred(b)
        size, cycle = _size(residual), CYCLE
        while size > enough:
            tried = x + self._bicgstab(residual, enough, cycle)
            self._x[:] = tried
            self._multiply()
            left, new_level = self._centred(b - self._image)
            gained = _size(left) / size
            if gained < 1:
                x, residual, level, size = tried, left, new_level, _size(left)
            if size <= max(enough, 4 * np.finfo(float).eps * _size(x)):
                break
            if self._can_refine and not gained < 1e-3:
                self._drop /= 10
                self._can_refine = self._drop > 1e-12
                self._factorise()
            elif not gained < 0.1:
                cycle *= 3
                if cycle > 100 * CYCLE:
                    break
        return x.take(self._rank), size, level

    def _factorise(self) -> None:
        factorise = self._block.bind(Elimination.factorise, 0.0, 0, long=True)
        self._substitute = self._block.bind(Elimination.substitute, long=True)
        self._multiply = self._block.bind(Elimination.multiply, long=True)
        # With no new links at all, the factors always fit.
        while factorise(self._drop, self._budget if self._drop < 1 else 2**62) < 0:
            self._drop, self._can_refine = self._drop * 10 if self._drop < 1 else 1e300, False
        self._has_factors = True
        if self.relative:
            self._given[:] = 1.0
            self._substitute()
            self._slowest = self._x / self._x.sum()

    def _centred(self, values: Floats) -> tuple[Floats, float]:
        level = values.sum() / len(values) if self.relative else 0.0
        return values - level, level

    def _apply(self, direction: Floats) -> tuple[Floats, Floats]:
        """What the factors make of `direction`, which is soon overwritten, and its image."""
        self._given[:] = direction
        self._substitute()
        if self.relative:
            self._x -= self._x.sum() * self._slowest
        self._multiply()
        return self._x, self._centred(self._image)[0]

    def _bicgstab(self, b: Floats, enough: float, iterations: int) -> Floats:
        """van der Vorst 1992. It may diverge or break down, so the caller checks the result."""
        x, residual, direction, rho = np.zeros(len(b)), b.copy(), b, b @ b
        with np.errstate(all="ignore"):
            for _ in range(iterations):
                step, image = self._apply(direction)
                alpha = rho / (b @ image)
                if not np.isfinite(alpha):
                    break
                x += alpha * step
                residual -= alpha * image
                if _size(residual) <= enough:
                    break
                step, second = self._apply(residual)
                omega = (second @ residual) / (second @ second)
                if not np.isfinite(omega):
                    break
                x += omega * step
                residual -= omega * second
                if _size(residual) <= enough:
                    break
                rho, previous = b @ residual, rho
                direction = residual + rho / previous * alpha / omega * (direction - omega * image)
        return x


def _size(values: Floats) -> float:
    return float(max(values.max(), -values.min()))
