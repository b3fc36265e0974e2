"""Reading a map as people type it or a spreadsheet saves it."""

import re
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rl_triad.settings.notation import parse_value

MAX_CELLS = 4_000_000
LETTERS = "SG#.CFH"

_ROW = re.compile(r"[SG#.CFH]+")
_SPACED = re.compile(r"[SG#.CFH](?:(?: +| *[,;|\t] *)[SG#.CFH])+")
_SETTING = re.compile(r"([A-Za-z][\w -]*?)\s*=\s*(.+)")
_SEPARATORS = " \t,;|"


def read_map(text: str, source: str) -> tuple[NDArray[np.bytes_], dict[str, Any]]:
    """The cells, and the `name = value` settings. Titles above and notes below are passed over."""
    rows: dict[int, str] = {}
    others: dict[int, str] = {}
    settings = {}
    for number, raw in enumerate(text.splitlines(), 1):
        line = raw.replace('"', "").replace("\xa0", " ").strip(_SEPARATORS)
        if _ROW.fullmatch(line.upper()) or _SPACED.fullmatch(line.upper()):
            rows[number] = line.upper().translate(dict.fromkeys(map(ord, _SEPARATORS)))
        elif setting := _SETTING.fullmatch(line):
            try:
                settings[setting[1]] = _setting_value(setting[2])
            except ValueError as error:
                raise ValueError(f"{source}, line {number}: {error}") from None
        elif line:
            others[number] = line

    for number, line in others.items():
        inside = min(rows, default=number) < number < max(rows, default=number)
        if inside or _is_mistyped_row(line):
            stray = next((c for c in line if c.upper() not in LETTERS + _SEPARATORS), None)
            fault = "a blank cell (write . for an open one)" if stray is None else repr(stray)
            raise ValueError(
                f"{source}, line {number}: {fault} is not a cell; a map uses {' '.join(LETTERS)}"
            )
    if not rows:
        raise ValueError(f"{source} has no map: expected rows of {' '.join(LETTERS)}")
    first = min(rows)
    for number, row in rows.items():
        if len(row) != len(rows[first]):
            raise ValueError(
                f"{source}, line {number}: this row has {len(row)} cells, "
                f"but line {first} has {len(rows[first])}"
            )
    if len(rows) * len(rows[first]) > MAX_CELLS:
        raise ValueError(f"{source} has more than {MAX_CELLS:,} cells")
    letters = "".join(rows.values()).replace("F", ".")
    for letter, meaning in (("S", "start"), ("G", "goal")):
        if letter not in letters:
            raise ValueError(f"{source} has no {meaning}: mark one with {letter}")
    return np.frombuffer(letters.encode(), "S1").reshape(len(rows), -1), settings


def _is_mistyped_row(line: str) -> bool:
    letters = [c for c in line.upper() if c not in _SEPARATORS]
    return sum(c in LETTERS for c in letters) >= len(letters) / 2 and not re.search(
        r"[^\W\d_SGCFHsgcfh].*[^\W\d_SGCFHsgcfh].*[^\W\d_SGCFHsgcfh]", line[:200]
    )


def _setting_value(text: str) -> Any:
    return parse_value(text.replace(",", ".") if re.fullmatch(r"-?\d+,\d{1,2}", text) else text)
