"""Compiled work on one Markov chain: products, and Gaussian elimination that limits its fill."""

import math

import numpy as np

from rl_triad.compiled import Floats, Ints, blank, kernel, select

WIDE = 30
"""A state with more links than this keeps only the likely ones in the factors."""


def dot(weight: Floats, index: Ints, values: Floats, first: int, last: int) -> float:
    """Of a sparse row. A long one is summed in parts, so that additions need not wait in turn."""
    total = 0.0
    if last - first >= 16:
        second, third, fourth = 0.0, 0.0, 0.0
        while first + 4 <= last:
            total += weight[first] * values[index[first]]
            second += weight[first + 1] * values[index[first + 1]]
            third += weight[first + 2] * values[index[first + 2]]
            fourth += weight[first + 3] * values[index[first + 3]]
            first += 4
        total += second + third + fourth
    for k in range(first, last):
        total += weight[k] * values[index[k]]
    return total


@kernel
class Elimination:
    """The chain whose state s moves by row `rows[s]` of a sparse matrix, and factors of I − γP.

    The factors keep the links of the chain, but only the new links that are likely enough
    (Saad 1994). I − γP is an M-matrix, so they need no pivoting.
    """

    gamma: float
    offsets: Ints
    successor: Ints
    weight: Floats
    rows: Ints
    order: Ints
    rank: Ints
    # The chain, with its states in `order` and γ in its weights.
    starts: Ints
    target: Ints
    chance: Floats
    # Row i of the factors: links to earlier states from `lower[i]`, and to later from `upper[i]`.
    lower: Ints
    upper: Ints
    column: Ints
    entry: Floats
    repeats: Floats
    """One over each pivot."""
    # The row being eliminated: its dense values, and which of them are in use.
    dense: Floats
    earlier: Ints
    later: Ints
    given: Floats
    x: Floats
    image: Floats

    def sort(self) -> None:
        """Put each state after its likeliest successor, which makes P nearly triangular."""
        size, placed, path = len(self.rows), 0, self.earlier
        for state in range(size):
            self.rank[state] = -1
        for root in range(size):
            state, depth = root, 0
            while self.rank[state] < 0:
                self.rank[state], path[depth] = 0, state
                depth += 1
                state = self.likeliest(state)
            for k in range(depth):
                state = path[depth - 1 - k]
                self.order[placed], self.rank[state] = state, placed
                placed += 1

    def likeliest(self, state: int) -> int:
        row, best, most = self.rows[state], state, 0.0
        for k in range(self.offsets[row], self.offsets[row + 1]):
            if self.weight[k] > most and self.successor[k] != state:
                best, most = self.successor[k], self.weight[k]
        return best

    def gather(self) -> None:
        at = 0
        for i in range(len(self.rows)):
            row = self.rows[self.order[i]]
            for k in range(self.offsets[row], self.offsets[row + 1]):
                self.target[at] = self.rank[self.successor[k]]
                self.chance[at] = self.gamma * self.weight[k]
                at += 1
            self.starts[i + 1] = at

    def onward(self, i: int, values: Floats) -> float:
        return dot(self.chance, self.target, values, self.starts[i], self.starts[i + 1])

    def step(self, shift: float) -> tuple[float, float]:
        """Add `given` − `shift` to x, and carry it a step on. Returns its new least and most."""
        least, most = math.inf, -math.inf
        for i in range(len(self.rows)):
            value = self.image[i] = self.onward(i, self.given) - self.gamma * shift
            least, most = select(value < least, value, least), select(value > most, value, most)
        for i in range(len(self.rows)):
            self.x[i] += self.given[i] - shift
            self.given[i] = self.image[i]
        return least, most

    def multiply(self) -> None:
        """image = (I − γP)x"""
        for i in range(len(self.rows)):
            self.image[i] = self.x[i] - self.onward(i, self.x)

    def factorise(self, smallest: float, budget: int) -> int:
        """Returns the work done, or −1 as soon as it is over `budget` or out of room."""
        size, at, work = len(self.rows), 0, 0
        dense, earlier, later = self.dense, self.earlier, self.later
        for i in range(size):
            dense[i] = 0.0
        for i in range(size):
            before, after, done = 0, 0, 0
            faint = min(smallest, 0.01) / 4 if self.starts[i + 1] - self.starts[i] > WIDE else 0.0
            dense[i] = 1e-300  # In use, so that it joins neither list.
            for k in range(self.starts[i], self.starts[i + 1]):
                if self.chance[k] > faint:
                    before, after = self.add(i, self.target[k], self.chance[k], before, after)
            notable = smallest * (1.0 - dense[i])
            while done < before:
                pivot = earlier[done]
                share = dense[pivot]
                done += 1
                for k in range(self.upper[pivot], self.lower[pivot + 1]):
                    j, value = self.column[k], share * self.entry[k]
                    if value > notable or dense[j] > 0.0:
                        before, after = self.add(i, j, value, before, after)
                work += 1 + self.lower[pivot + 1] - self.upper[pivot]
            if work > budget or at + before + after > len(self.entry):
                return -1
            repeats = self.repeats[i] = 1.0 / max(1.0 - dense[i], 1e-15)
            dense[i] = 0.0
            self.upper[i] = at = self.store(earlier, before, at, 1.0)
            self.lower[i + 1] = at = self.store(later, after, at, repeats)
        return work

    def add(self, i: int, j: int, value: float, before: int, after: int) -> tuple[int, int]:
        """Add to row i's link to j. `earlier` stays sorted. Returns the lengths of both lists."""
        if self.dense[j] == 0.0:
            if j > i:
                self.later[after] = j
                after += 1
            else:
                at = before
                while at > 0 and self.earlier[at - 1] > j:
                    self.earlier[at] = self.earlier[at - 1]
                    at -= 1
                self.earlier[at] = j
                before += 1
        self.dense[j] += value
        return before, after

    def store(self, columns: Ints, count: int, at: int, scale: float) -> int:
        for k in range(count):
            j = self.column[at + k] = columns[k]
            self.entry[at + k] = scale * self.dense[j]
            self.dense[j] = 0.0
        return at + count

    def substitute(self) -> None:
        """x = `given` over the factors."""
        size, x = len(self.rows), self.x
        for i in range(size):
            total = self.given[i]
            for k in range(self.lower[i], self.upper[i]):
                total += self.entry[k] * x[self.column[k]]
            x[i] = total * self.repeats[i]
        for back in range(size):
            i = size - 1 - back
            total = x[i]
            for k in range(self.upper[i], self.lower[i + 1]):
                total += self.entry[k] * x[self.column[k]]
            x[i] = total


def elimination(
    gamma: float, offsets: Ints, successor: Ints, weight: Floats, size: int, links: int, room: int
) -> Elimination:
    """For chains of `size` states and at most so many `links`, with `room` for the factors'."""
    return Elimination(
        gamma,
        offsets,
        successor,
        weight,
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
