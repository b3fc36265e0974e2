"""Reading a map as people type it or a spreadsheet saves it."""

import re
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rl_triad.mdp.numerals import read_number
from rl_triad.settings import checks
from rl_triad.settings.names import find, lookup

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
_SETTING = re.compile(r"([A-Za-z][\w -]*?)\s*=[ \t,;]*(.+?)(?:\s+#.*)?")
_LOOSE_SETTING = re.compile(r"([A-Za-z][A-Za-z_ -]*?)[ \t,;:]+([-+−.\d]\S*|[a-z]+)(?:\s+#.*)?")
_SEPARATORS = " \t,;|"


def read_map(text: str, source: str) -> tuple[NDArray[np.bytes_], dict[str, Any]]:
    """The cells, and the `name = value` settings. Titles above and notes below are passed over."""
    rows: dict[int, str] = {}
    others: dict[int, str] = {}
    settings: dict[str, Any] = {}
    for number, raw in enumerate(text.splitlines(), 1):
        line = raw.replace('"', "").replace("\xa0", " ").strip(_SEPARATORS)
        if _ROW.fullmatch(line.upper()) or _SPACED.fullmatch(line.upper()):
            rows[number] = line.upper().translate(dict.fromkeys(map(ord, _SEPARATORS)))
        elif setting := find_setting(line):
            try:
                name, value = setting
                settings |= checked_settings(
                    {name: value if value.isalpha() else read_number(value)}
                )
            except ValueError as error:
                raise ValueError(f"{source}, line {number}: {error}") from None
        elif line:
            others[number] = line

    for number, line in others.items():
        inside = min(rows, default=number) < number < max(rows, default=number)
        if inside or _is_mistyped_row(line):
            stray = next((c for c in line if c.upper() not in LETTERS + _SEPARATORS), None)
            fault = "a cell is blank; write . if it is open"
            if stray is not None:
                fault = f"{stray!r} is not a cell; a map uses {' '.join(LETTERS)}"
            raise ValueError(f"{source}, line {number}: {fault}")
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


def find_setting(line: str) -> tuple[str, str] | None:
    """With no equals sign, it takes a setting's name and a likely value to tell it from a title."""
    if len(line := line.replace('"', "").strip(_SEPARATORS)) > 200:
        return None
    if found := _SETTING.fullmatch(line):
        return found[1], found[2]
    if (found := _LOOSE_SETTING.fullmatch(line)) and find(_spelled(found[1]), SETTINGS):
        return None if found[2].isalpha() and found[2] not in SLIPS else (found[1], found[2])
    return None


def checked_settings(settings: dict[str, Any]) -> dict[str, Any]:
    named = {lookup(_spelled(k), SETTINGS, "maze setting"): v for k, v in settings.items()}
    return {k: checks.checked(k, SETTINGS[k], v) for k, v in named.items() if v is not None}


def _spelled(name: str) -> str:
    return "gamma" if name.lower() == "discount" else name
