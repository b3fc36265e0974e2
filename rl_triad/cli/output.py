"""Printing for people and for programs."""

import json
import math
import sys
from typing import Annotated, Literal

from cyclopts import Parameter

from rl_triad.settings.characters import printable

Json = Annotated[bool, Parameter(name="--json", help="Print JSON instead.")]
Style = Annotated[Literal["paper", "slides"], Parameter(help="Slides have larger type.")]


def show(text: object) -> None:
    print(printable(text), flush=True)


def complain(text: object) -> None:
    print(printable(text), file=sys.stderr, flush=True)


def show_json(value: object) -> None:
    print(json.dumps(_plain(value), allow_nan=False))


def _plain(value: object) -> object:
    """JSON has no infinity and no NaN, so they become null."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_plain, value))
    if isinstance(value, complex):
        return [_plain(value.real), _plain(value.imag)]
    return None if isinstance(value, float) and not math.isfinite(value) else value
