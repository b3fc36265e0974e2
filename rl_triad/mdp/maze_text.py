"""Reading a map as people type it or a spreadsheet saves it."""

import re
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rl_triad.mdp.numerals import read_number
from rl_triad.mdp.setting_lines import SEPARATORS, check_note, find_setting, spelled
from rl_triad.settings import checks
from rl_triad.settings.names import lookup

MAX_CELLS = 4_000_000
LETTERS = "SG#.CFH"

# How a slip's probability is shared among the directions 1, 2 and 3 quarter turns away.
SLIPS = {"sideways": (1 / 2, 0, 1 / 2), "anywhere": (1 / 3, 1 / 3, 1 / 3)}

SETTINGS = {
    "slip": checks.fraction,
    "slips": checks.one_of(*SLIPS),
    "step_reward": checks.number,
    "goal_reward": checks.number,
    "cliff_reward": checks.number,
    "hole_reward": checks.number,
    "gamma": checks.fraction,
}

_ROW = re.compile(r"[SG#.CFH]+")
_SPACED = re.compile(r"[SG#.CFH](?:(?: +| *[,;|\t] *)[SG#.CFH])+")
_WORD = re.compile(r"(?i)[a-z]*(?:[aeiouy][b-df-hj-np-tv-xz]|[b-df-hj-np-tv-xz][aeiouy])[a-z]*")
_NO_SEPARATORS = dict.fromkeys(map(ord, SEPARATORS))


def read_map(text: str, source: str) -> tuple[NDArray[np.bytes_], dict[str, Any]]:
    """The cells, and the `name = value` settings. Titles above and notes below are passed over."""
    rows: dict[int, str] = {}
    others: dict[int, str] = {}
    settings: dict[str, object] = {}
    try:
        for number, raw in enumerate(text.splitlines(), 1):
            raw = raw.replace('"', "").replace("\xa0", " ")
            line = raw.strip(SEPARATORS)
            if _ROW.fullmatch(line.upper()) or _SPACED.fullmatch(line.upper()):
                rows[number] = raw.upper()
            elif line and not _read_setting(number, line, settings):
                others[number] = line
        cells = {number: row.translate(_NO_SEPARATORS) for number, row in rows.items()}
        _check_others(others, cells)
        if rows:
            _check_blanks(rows)
            _check_shape(cells)
    except ValueError as error:
        raise ValueError(f"{source}, {error}") from None
    if not rows:
        raise ValueError(f"{source} has no map: expected rows of {' '.join(LETTERS)}")
    letters = "".join(cells.values()).replace("F", ".")
    if len(letters) > MAX_CELLS:
        raise ValueError(f"{source} has more than {MAX_CELLS:,} cells")
    for letter, meaning in (("S", "start"), ("G", "goal")):
        if letter not in letters:
            raise ValueError(f"{source} has no {meaning}: mark one with {letter}")
    return np.frombuffer(letters.encode(), "S1").reshape(len(rows), -1), settings


def _read_setting(number: int, line: str, settings: dict[str, object]) -> bool:
    """Add the line's setting, if it is one."""
    try:
        if not (setting := find_setting(line, SETTINGS, SLIPS)):
            if not line.startswith("#"):  # That is how a setting is put out of use.
                check_note(line, SETTINGS)
            return False
        name, text = setting
        for key, value in checked_settings(
            {name: text if text.isalpha() else read_number(text)}
        ).items():
            if settings.setdefault(key, value) != value:
                raise ValueError(f"{key} was set to {settings[key]} above")
    except ValueError as error:
        raise ValueError(f"line {number}: {error}") from None
    return True


def _check_others(others: dict[int, str], rows: dict[int, str]) -> None:
    """Refuse a line that could be a row of the map, and not a title or a note."""
    top, bottom = min(rows, default=0), max(rows, default=0)
    for number, line in others.items():
        fits = bool(rows) and len(line.translate(_NO_SEPARATORS)) == len(rows[top])
        if number in (top - 1, bottom + 1) or not rows:
            is_row = not _has_words(line) or (fits and not _reads_as_title(line))
        else:
            is_row = top < number < bottom or (fits and not _has_words(line))
        if is_row or _is_mistyped_row(line):
            strays = dict.fromkeys(c for c in line if c.upper() not in LETTERS + SEPARATORS)
            fault = "a cell is blank; write . if it is open"
            if strays:
                first = next(iter(strays))
                fault = f"{first!r} is not a cell; a map uses {' '.join(LETTERS)}"
                fault += ", and no digits" * first.isdigit()
            raise ValueError(f"line {number}: {fault}")


def _has_words(line: str) -> bool:
    is_foreign = any(c.isalpha() and not c.isascii() for c in line[:200])
    return is_foreign or any(len(word) > 2 for word in _WORD.findall(line[:200]))


def _reads_as_title(line: str) -> bool:
    return bool(re.search(r"[A-Z][a-z]{2}|\w\w \w|# \w\w", line[:200]))


def _is_mistyped_row(line: str) -> bool:
    letters = [c for c in line.upper() if c not in SEPARATORS]
    return sum(c in LETTERS for c in letters) >= len(letters) / 2 and not re.search(
        r"[^\W\d_SGCFHsgcfh].*[^\W\d_SGCFHsgcfh].*[^\W\d_SGCFHsgcfh]", line[:200]
    )


def _check_blanks(rows: dict[int, str]) -> None:
    """Spaces set cells apart. Refuse those that could stand for open cells."""
    has_floor = any("." in row or "F" in row for row in rows.values())
    is_box = len({len(row) for row in rows.values()}) == 1
    gaps, indents = set(), set()
    for number, row in rows.items():
        if " " in row:
            gaps |= set(re.findall(r"(?<=[SG#.CFH]) +(?=[SG#.CFH])", row))
        indents.add(len(row) - len(row.lstrip(SEPARATORS)))
        if len(gaps) > 1 or (gaps and not has_floor) or (is_box and len(indents) > 1):
            raise ValueError(f"line {number}: a cell is blank; write . if it is open")


def _check_shape(rows: dict[int, str]) -> None:
    first = part = min(rows)
    parts: dict[str, int] = {}  # For S and G, the first line of the run of rows that has them.
    for number, row in rows.items():
        part = part if number - 1 in rows else number
        if any(parts.setdefault(letter, part) != part for letter in "SG" if letter in row):
            raise ValueError(
                f"line {part}: there seem to be two maps; keep one to a file, "
                "or if they are one, remove the empty lines"
            )
        if len(row) != len(rows[first]):
            raise ValueError(
                f"line {number}: this row has {len(row)} cells, "
                f"but line {first} has {len(rows[first])}"
            )


def checked_settings(settings: dict[str, object]) -> dict[str, Any]:
    named = {lookup(spelled(k), SETTINGS, "maze setting"): v for k, v in settings.items()}
    return {k: checks.checked(k, SETTINGS[k], v) for k, v in named.items() if v is not None}
