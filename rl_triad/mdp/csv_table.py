"""A model as a table with one row for each outcome, as a spreadsheet saves it."""

import csv
import io
import re
from collections.abc import Iterator
from difflib import get_close_matches
from functools import cache
from typing import Any

import numpy as np

from rl_triad.mdp.finite import FiniteMDP
from rl_triad.mdp.maze_text import find_setting
from rl_triad.mdp.named import NamedModel, Row, named_rows, tidy, written_name
from rl_triad.mdp.numerals import evident_decimal_mark, read_number
from rl_triad.settings.files import spreadsheet_text, without_guard
from rl_triad.settings.names import find, folded

REQUIRED = ("state", "action", "next_state", "probability", "reward")
OPTIONAL = ("terminated", "reward_sd", "start", "gamma")

_ALIASES = {"next": "next_state", "prob": "probability", "discount": "gamma"}
_ALIASES |= dict.fromkeys(("done", "terminal", "terminates", "end", "ends", "final"), "terminated")
_TRUTHS = dict.fromkeys(("true", "t", "yes", "y", "1", "x"), True)
_TRUTHS |= dict.fromkeys(("false", "f", "no", "n", "0", ""), False)
_HEADER_SEARCH = 100
"""The header is within this many lines of the top."""


def read_csv(text: str, source: str) -> FiniteMDP | None:
    """The model, or None if `text` has no header and so may be a maze."""
    try:
        header = _find_header(text)
        return None if header is None else _read(text, *header)
    except (ValueError, csv.Error) as error:
        raise ValueError(f"{source}: {error}") from None


def _column(cell: str) -> str | None:
    name = folded(cell).removeprefix("is").removesuffix("?").removesuffix("factor")
    return find(name, REQUIRED + OPTIONAL) or _ALIASES.get(name)


def _find_header(text: str) -> tuple[int, str] | None:
    lines = text[:100_000].splitlines()[:_HEADER_SEARCH]
    hits = {
        (number, mark): sum(_column(cell.strip(' "#')) in REQUIRED for cell in line.split(mark))
        for number, line in enumerate(lines)
        for mark in ",;\t|"
    }
    if max(hits.values(), default=0) >= 2:
        return max(hits, key=hits.__getitem__)
    if any(re.search(r"\d[,;\t].*\d", line) and not find_setting(line) for line in lines[1:]):
        raise ValueError(f"a table needs a header row with the columns {', '.join(REQUIRED)}")
    return None


def _records(text: str, skip: int, separator: str) -> Iterator[tuple[str, dict[str, str]]]:
    body = io.StringIO("\n".join(text.splitlines()[skip:]))
    reader = csv.reader(body, delimiter=separator, skipinitialspace=True)
    titles = [cell.strip(" #") for cell in next(reader)]
    columns = [_column(title) for title in titles]
    for title, column in zip(titles, columns, strict=True):
        # Notes may sit in columns of their own, but a misspelt column must not pass for one.
        meant = get_close_matches(title.lower(), {*REQUIRED, *OPTIONAL} - {*columns}, 1, 0.75)
        if column is None and meant:
            raise ValueError(
                f"line {skip + 1}: unknown column {title!r}; did you mean {meant[0]!r}?"
            )
        if column and columns.count(column) > 1:
            raise ValueError(f"line {skip + 1}: there are two {column} columns")
    if missing := [name for name in REQUIRED if name not in columns]:
        raise ValueError(f"line {skip + 1}: the header has no {' or '.join(missing)} column")
    for raw in reader:
        cells, place = [cell.strip() for cell in raw], f"line {skip + reader.line_num}"
        is_note = sum(map(bool, cells)) == 1 and cells[0].startswith("#")
        if not any(cells) or cells == titles or is_note or re.fullmatch(r"[-: ]+", "".join(cells)):
            continue
        if any(cells[len(columns) :]):
            raise ValueError(
                f"{place}: there are more cells than columns; is a decimal comma "
                "splitting a number?"
            )
        cells += [""] * (len(columns) - len(cells))
        record = {column: cell for column, cell in zip(columns, cells, strict=False) if column}
        for title, column, cell in zip(titles, columns, cells, strict=False):
            is_flag = cell.lower() in ("true", "yes", "false", "no")
            if is_flag and column is None and "terminated" not in record:
                raise ValueError(
                    f"{place}: if the column {title[:40]!r} says whether the episode ends, name it "
                    "terminated; if not, remove it"
                )
        if empty := [name for name in REQUIRED if not record[name]]:
            raise ValueError(f"{place}: {empty[0]} is empty")
        yield place, record


def _read(text: str, skip: int, separator: str) -> FiniteMDP:
    records = list(_records(text, skip, separator))
    numeric = {cells[name] for _, cells in records for name in ("probability", "reward")}
    marks = {mark for cell in numeric if (mark := evident_decimal_mark(cell))}
    usual = "." if separator == "," else None
    decimal_mark = marks.pop() if len(marks) == 1 else usual
    number = cache(lambda cell: read_number(cell, decimal_mark))
    name = cache(lambda cell: tidy(without_guard(cell)))

    rows, start, gammas = [], {}, set()
    for place, cells in records:
        try:
            row = Row(
                place,
                name(cells["state"]),
                name(cells["action"]),
                name(cells["next_state"]),
                number(cells["probability"]),
                number(cells["reward"]),
                _truth(cells["terminated"]) if "terminated" in cells else None,
                number(cells.get("reward_sd") or "0"),
            )
            rows.append(row)
            if cells.get("start"):
                start[row.state] = number(cells["start"])
            if cells.get("gamma"):
                gammas.add(number(cells["gamma"]))
            if len(gammas) > 1:
                raise ValueError("gamma differs from an earlier row's")
        except ValueError as error:
            raise ValueError(f"{place}: {error}") from None
    model = NamedModel(rows)
    distribution = np.zeros(len(model.states))
    distribution[[model.states[state] for state in start]] = list(start.values())
    return model.build(start=distribution if start else None, gamma=min(gammas, default=None))


def _truth(cell: str) -> bool:
    if tidy(cell).lower() not in _TRUTHS:
        raise ValueError(f"terminated must be true or false, not {cell[:40]!r}")
    return _TRUTHS[tidy(cell).lower()]


def write_csv(mdp: FiniteMDP) -> str:
    for name in ("features", "target", "behavior", "initial"):
        if getattr(mdp, name) is not None:
            raise ValueError(
                f"a CSV file cannot hold this model's {name}; save it as .toml or .npz"
            )
    rows: list[list[Any]] = named_rows(mdp)
    if not mdp.allowed[0].all():  # Rows that never happen still fix the order of the actions.
        first = rows[0][0]
        rows[:0] = [[first, mdp.action_name(a), first, 0, 0, False, 0] for a in range(mdp.actions)]
    start = {written_name(mdp, int(state)): mdp.start[state] for state in np.flatnonzero(mdp.start)}
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(REQUIRED + OPTIONAL)
    for k, row in enumerate(rows):
        extras = start.pop(row[0], None), None if k else mdp.gamma
        writer.writerow([*map(spreadsheet_text, row[:3]), *row[3:], *extras])
    return text.getvalue()
