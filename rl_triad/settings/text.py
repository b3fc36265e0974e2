"""Columns of text, and counts in words."""

from collections.abc import Collection, Sequence

from rl_triad.settings.characters import for_stdout


def aligned(rows: Sequence[Sequence[str]], left: Collection[int] = (), rule: bool = True) -> str:
    """Cells are flush right but for the columns in `left`. A `rule` underlines the first row."""
    rows = [list(map(for_stdout, row)) for row in rows]  # Spelling out changes the widths.
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    if rule:
        rows = [
            rows[0],
            ["-" * width * bool(title) for title, width in zip(rows[0], widths, strict=True)],
            *rows[1:],
        ]
    return "\n".join(
        "  ".join(
            cell.ljust(width) if k in left else cell.rjust(width)
            for k, (cell, width) in enumerate(zip(row, widths, strict=True))
        ).rstrip()
        for row in rows
    )


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
