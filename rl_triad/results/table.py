"""Rows of results that print well in a terminal and a notebook."""

import html
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from rl_triad.settings.characters import for_stdout
from rl_triad.settings.text import aligned

Row = dict[str, Any]
"""By column. Which columns there are, and so their types, depends on the report."""


@dataclass(frozen=True, repr=False)
class Table:
    title: str
    rows: list[Row]
    """The numbers, in full."""
    cells: list[list[str]]
    """The header and rows, as shown."""
    notes: Sequence[str] = ()

    def __iter__(self) -> Iterator[Row]:
        return iter(self.rows)

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, row: int) -> Row:
        return self.rows[row]

    def as_dict(self) -> dict[str, object]:
        return {"title": self.title, "rows": self.rows, "notes": list(self.notes)}

    def __repr__(self) -> str:
        body = aligned(self.cells, left=(0, len(self.cells[0]) - 1))
        return for_stdout("\n\n".join(filter(None, [self.title, body, "\n".join(self.notes)])))

    def _repr_html_(self) -> str:
        def tagged(tag: str, texts: Sequence[str]) -> str:
            return "".join(f"<{tag}>{html.escape(text)}</{tag}>" for text in texts)

        body = "".join(
            f"<tr>{tagged('td' if k else 'th', r)}</tr>" for k, r in enumerate(self.cells)
        )
        return f"{tagged('p', [self.title])}<table>{body}</table>{tagged('p', self.notes)}"


def with_margin(mean: float, margin: float) -> str:
    """A mean ± its margin, to two digits of the margin."""
    if math.isnan(mean):
        return "-"
    if not 0 < margin < math.inf or margin < 1e-9 * abs(mean):
        return f"{mean:.6g}"
    if not 1e-4 < max(abs(mean), margin) < 1e7:
        return f"{mean:.3g} ± {margin:.2g}"
    places = max(0, 1 - math.floor(math.log10(margin)))
    return f"{mean:.{places}f} ± {margin:.{places}f}"
