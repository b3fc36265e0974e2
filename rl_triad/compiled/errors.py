"""Turning numba's nested compile errors into one message that points at the user's line."""

import linecache
import re
from pathlib import Path

_PACKAGE = str(Path(__file__).parents[1])
_COLOUR = re.compile(r"\x1b\[[0-9;]*m")
_PLACE = re.compile(r'File "(.+?)", line (\d+)|During: .* at (.+?) \((\d+)\)')
_NOISE = ("Failed in nopython", "- Resolution failure", "Internal error", "Enable logging")


def explain(error: Exception) -> str:
    text = _COLOUR.sub("", str(error))
    lines = [line.strip() for line in text.splitlines()]
    cause = next(line for line in lines if line and not line.startswith(_NOISE))
    if cause.endswith(":"):
        cause += " " + next((line[4:] for line in lines if line.startswith(">>> ")), "")
    for match in _PLACE.finditer(text):
        file, line = match[1] or match[3], int(match[2] or match[4])
        resolved = str(Path(file).resolve())
        if not resolved.startswith(_PACKAGE) and "numba" not in Path(resolved).parts:
            source = linecache.getline(file, line).strip()
            return f"cannot compile {file}, line {line}:\n    {source}\n{cause}"
    return f"cannot compile this kernel:\n{text}"
