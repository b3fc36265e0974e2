"""One run's readings so far, which can be shown at any of the checkpoints that it has passed."""

from collections.abc import Sequence

import numpy as np

from rl_triad.compiled import Array, Floats
from rl_triad.metrics.metric import Span


class History:
    def __init__(self, spans: Sequence[Span]) -> None:
        self.spans = spans
        self.marks: list[int] = []
        self.counts: list[tuple[int, int]] = []
        """The steps and the episodes so far."""
        self.rows: list[list[float]] = []
        self.has_overflowed = False

    def add(self, mark: int, steps: int, episodes: int, row: list[float]) -> None:
        self.marks.append(mark)
        self.counts.append((steps, episodes))
        self.rows.append(row)

    def serves(self, marks: Sequence[int], done: int) -> bool:
        """Whether it took a reading at each of these up to `done`, and has not run past them."""
        return done <= marks[-1] and {mark for mark in marks if mark <= done} <= set(self.marks)

    def curves(self, marks: Sequence[int]) -> Floats:
        """(mark, metric), as if there had been no other checkpoints; NaN past the last reading."""
        curves = np.full((len(marks), len(self.spans)), np.nan)
        ends = np.flatnonzero(np.isin(self.marks, marks))
        if not len(ends):
            return curves
        rows, starts = np.array(self.rows)[: ends[-1] + 1], np.append(0, ends[:-1] + 1)
        steps, episodes = np.diff(self.counts[: len(rows)], axis=0, prepend=0).T
        for k, (span, readings) in enumerate(zip(self.spans, rows.T, strict=True)):
            merged = readings[ends]
            with np.errstate(invalid="ignore"):
                if span == "total":
                    merged = np.diff(merged, prepend=0) / np.add.reduceat(episodes, starts)
                elif span == "peak":
                    merged = np.maximum.reduceat(readings, starts)
                elif span != "moment" and len(ends) < len(rows):
                    shares = steps if span == "step" else episodes
                    sums = np.add.reduceat(np.where(shares > 0, readings * shares, 0), starts)
                    merged = np.where(
                        starts == ends, merged, sums / np.add.reduceat(shares, starts)
                    )
            curves[: len(ends), k] = merged
        return curves

    def arrays(self) -> dict[str, Array]:
        parts = self.marks, self.counts, self.rows, self.has_overflowed
        return {f"history/{name}": np.array(part) for name, part in zip(_NAMES, parts, strict=True)}

    def load(self, arrays: dict[str, Array]) -> None:
        parts = (arrays[f"history/{name}"].tolist() for name in _NAMES)
        self.marks, self.counts, self.rows, self.has_overflowed = parts


_NAMES = ("marks", "counts", "rows", "has_overflowed")
