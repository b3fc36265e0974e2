"""A model as TOML, with its start, features and policies."""

import json
from collections.abc import Sequence
from typing import Any

import numpy as np

from rl_triad.mdp.csv_layout import REQUIRED
from rl_triad.mdp.finite import FiniteMDP
from rl_triad.mdp.named import NamedModel, Names, Row, named_rows, tidy, written_name
from rl_triad.settings import checks
from rl_triad.settings.files import known_keys, parse_toml
from rl_triad.settings.notation import parse_value

FORMAT = 1

_FIELDS = (*REQUIRED, "terminated", "reward_sd")
_AS_GIVEN = ("gamma", "initial", "initial_q", "lenient", "horizon", "costs")
_BY_STATE = ("features", "target", "behavior")
_KEYS = ("format", "states", "actions", "start", "terminal", "transitions", *_AS_GIVEN, *_BY_STATE)


def read_toml(text: str, source: str) -> FiniteMDP:
    try:
        return _read(known_keys(parse_toml(text, FORMAT), _KEYS))
    except ValueError as error:
        raise ValueError(f"{source}: {error}") from None


def _read(table: dict[str, Any]) -> FiniteMDP:
    def listed(key: str) -> list[object] | None:
        value = table.get(key)
        return value if value is None or isinstance(value, list) else [value]

    def names(key: str) -> list[str] | None:
        return None if key not in table else list(map(tidy, listed(key) or ()))

    rows = [
        _row(f"transition {k}", entry) for k, entry in enumerate(listed("transitions") or (), 1)
    ]
    model = NamedModel(rows, names("states"), names("actions"), names("terminal") or ())
    details = {key: table[key] for key in _AS_GIVEN if key in table}
    if "gamma" in details:
        details["gamma"] = checks.checked("gamma", _number, details["gamma"])
    if isinstance(start := table.get("start"), str | int):
        details["start"] = model.states[tidy(start)]
    elif start is not None:
        details["start"] = _by_name(start, model.states)
    for key in filter(table.__contains__, _BY_STATE):
        details[key] = table[key]
        try:
            if isinstance(table[key], dict):
                details[key] = _by_state(key, table[key], model)
        except ValueError as error:
            raise ValueError(f"{key}: {error}") from None
    return model.build(**details)


def _row(place: str, entry: object) -> Row:
    try:
        if isinstance(entry, list) and len(entry) <= len(_FIELDS):
            entry = dict(zip(_FIELDS, entry, strict=False))
        if not isinstance(entry, dict) or set(REQUIRED) - known_keys(entry, _FIELDS).keys():
            raise ValueError(f"expected [{', '.join(REQUIRED)}], and perhaps terminated")
        entry = known_keys(entry, _FIELDS)
        chance, reward, spread = (
            checks.checked(key, _number, entry.get(key, 0))
            for key in ("probability", "reward", "reward_sd")
        )
        ends = checks.checked("terminated", checks.switch, entry.get("terminated", False))
    except ValueError as error:
        raise ValueError(f"{place}: {error}") from None
    state, action, after = (tidy(entry[key]) for key in REQUIRED[:3])
    return Row(place, state, action, after, chance, reward, ends, spread)


def _number(value: object) -> float:
    """A number, or text such as "1/3"."""
    return checks.number(parse_value(value) if isinstance(value, str) else value)


def _by_name(value: object, names: Names) -> list[float]:
    """A list as it is, or a table of numbers by name, in which the rest are 0."""
    if not isinstance(value, dict):
        return [_number(v) if isinstance(v, str) else v for v in np.array(value, object, ndmin=1)]
    numbers = [0.0] * len(names)
    for name, number in value.items():
        numbers[names[tidy(name)]] = checks.checked(name, _number, number)
    return numbers


def _by_state(key: str, table: dict[str, object], model: NamedModel) -> Sequence[object]:
    if key != "features":
        if all(name in model.actions and name not in model.states for name in map(tidy, table)):
            return _by_name(table, model.actions)  # One row for all states.
        table = {name: {row: 1} if isinstance(row, str) else row for name, row in table.items()}
    rows = {model.states[tidy(name)]: _by_name(row, model.actions) for name, row in table.items()}
    for state in {numbers[0] for numbers in model.numbered} - rows.keys():
        raise ValueError(f"it has nothing for state {model.states.all[state]}")
    nothing = 0 * checks.checked(key, checks.array, next(iter(rows.values())))
    return [rows.get(state, nothing) for state in range(len(model.states))]


def write_toml(mdp: FiniteMDP) -> str:
    def written(value: object) -> str:
        value = value.toarray() if hasattr(value, "toarray") else value
        return json.dumps(value.tolist() if hasattr(value, "tolist") else value, ensure_ascii=False)

    values = {
        "format": FORMAT,
        "states": [written_name(mdp, state) for state in range(mdp.states)],
        "actions": [mdp.action_name(action) for action in range(mdp.actions)],
        **{key: getattr(mdp, key) for key in ("start", *_AS_GIVEN, *_BY_STATE)},
    }
    lines = [
        f"{key} = {written(value)}"
        for key, value in values.items()
        if value is not None and value is not False
    ]
    rows = [f"    {written(row)}," for row in named_rows(mdp)]
    return "\n".join([*lines, f"# {', '.join(_FIELDS)}", "transitions = [", *rows, "]", ""])
