"""The runs that remain, handed out in batches sized by how fast they turn out to be."""

import math
import threading
from collections import deque
from dataclasses import dataclass

from rl_triad.compiled import Ints
from rl_triad.runner.groups import Group

BATCH_BYTES = 16 * 10**6


@dataclass(eq=False)
class Work:
    group: Group
    seeds: Ints
    seconds_each: float | None = None
    seconds_to_prepare: float = 0.0

    @property
    def is_worth_joining(self) -> bool:
        """Whether one more worker would be ready well before those that are on it finish."""
        left = len(self.seeds) * (self.seconds_each or math.inf)
        return left > 2 * self.seconds_to_prepare


class Backlog:
    def __init__(self, work: list[Work], points: int, batch_seconds: float) -> None:
        self.points, self.batch_seconds = points, batch_seconds
        self.left = sum(len(item.seeds) for item in work)
        self.first = work[0]
        self._untouched = deque(work)
        self._begun: list[Work] = []
        self._seconds_each: float | None = None
        self._lock = threading.Lock()

    def take(self, workers: int, last: Work | None) -> tuple[Work, Ints] | None:
        """More of a worker's `last` work, for which it is set up; or new work; or another's."""
        with self._lock:
            self._begun = [item for item in self._begun if len(item.seeds)]
            if last is not None and len(last.seeds):
                work = last
            elif self._untouched:
                work = self._untouched.popleft()
                self._begun.append(work)
            elif joinable := [item for item in self._begun if item.is_worth_joining]:
                work = max(joinable, key=lambda item: len(item.seeds))
            else:
                return None
            count = self._batch_size(work, workers)
            seeds, work.seeds = work.seeds[:count], work.seeds[count:]
            self.left -= len(seeds)
            return work, seeds

    def finished(self, work: Work, count: int, seconds: float) -> None:
        work.seconds_each = self._seconds_each = max(seconds / count, 1e-7)

    def abandon(self, work: Work) -> None:
        with self._lock:
            self.left -= len(work.seeds)
            work.seeds = work.seeds[:0]

    def seconds_left(self) -> float | None:
        return self._seconds_each and self._seconds_each * self.left

    def _batch_size(self, work: Work, workers: int) -> int:
        # Another setting's speed is only a hint, so it is trusted with less.
        seconds = work.seconds_each or 10 * (self._seconds_each or self.batch_seconds)
        settings = work.group.settings
        by_memory = BATCH_BYTES // (
            8 * self.points * (3 + len(settings[0].metrics)) * len(settings)
        )
        # Batches shrink toward the end so that workers finish together, but not to mere overhead.
        fair = max(self.left / (2 * workers), 0.002 / seconds)
        return max(1, int(min(self.batch_seconds / seconds, by_memory, fair)))
