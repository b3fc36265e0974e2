"""Loading and saving models, by the file's suffix."""

import dataclasses
import json
from pathlib import Path
from typing import Any

import numpy as np

from rl_triad.mdp.bins import Bins
from rl_triad.mdp.csv_table import read_csv, write_csv
from rl_triad.mdp.finite import MAX_PAIRS, FiniteMDP, Outcomes
from rl_triad.mdp.maze import MOVES, Grid, maze
from rl_triad.mdp.maze_text import LETTERS
from rl_triad.mdp.toml_model import read_toml, write_toml
from rl_triad.mdp.validation import check_size
from rl_triad.settings import checks
from rl_triad.settings.files import PathLike, read_arrays, read_text, replacing

FORMAT = 1
MAX_TEXT_BYTES = 100 * 10**6

_OUTCOME_COLUMNS = ("next_state", "probability", "reward", "terminated", "reward_sd")
_ARRAY_DETAILS = ("start", "features", "target", "behavior", "initial", "initial_q")
_PLAIN_DETAILS = ("gamma", "state_names", "action_names", "lenient", "horizon")


def load(path: PathLike, **settings: Any) -> FiniteMDP:
    suffix = Path(path).suffix.lower()
    if suffix in (".xlsx", ".xls", ".ods"):
        raise ValueError(f"{path} is a workbook; save the sheet as CSV UTF-8")
    if suffix == ".npz":
        mdp = _load_npz(path)
    else:
        text = read_text(path, MAX_TEXT_BYTES)
        found = read_toml(text, str(path)) if suffix == ".toml" else read_csv(text, str(path))
        if found is None:
            return maze(text, str(path), **settings)
        mdp = found
    return mdp.with_defaults(**settings) if settings else mdp


def save(mdp: FiniteMDP, path: PathLike) -> None:
    if (
        mdp.draw
        or mdp.switch
        or mdp.drift
        or (not hasattr(mdp.features, "shape") and mdp.features is not None)
    ):
        raise ValueError("a model that changes, or has non-linear features, cannot be saved")
    suffix = Path(path).suffix.lower()
    if suffix not in (".npz", ".toml", ".csv"):
        raise ValueError(f"a model is saved as .npz, .toml or .csv, not as {path}")
    if suffix != ".npz" and isinstance(mdp.observer, Bins):
        raise ValueError(f"a {suffix} file cannot hold this model's bins; save it as .npz")
    with replacing(path) as file:
        if suffix == ".npz":
            np.savez(file, **_arrays(mdp))
        else:
            file.write((write_toml if suffix == ".toml" else write_csv)(mdp).encode())


def _arrays(mdp: FiniteMDP) -> dict[str, Any]:
    header = {name: getattr(mdp, name) for name in ("states", "actions", *_PLAIN_DETAILS)}
    arrays = {name: getattr(mdp, name) for name in ("offsets", *_OUTCOME_COLUMNS, *_ARRAY_DETAILS)}
    if hasattr(mdp.features, "tocoo"):
        entries = arrays.pop("features").tocoo()
        arrays["sparse_features"] = np.array([entries.data, entries.row, entries.col])
        header["features"] = entries.shape[1]
    if mdp.costs:
        arrays["cost"] = 0.0 - arrays.pop("reward")
    if isinstance(mdp.observer, Bins):
        header["bins"] = dataclasses.astuple(mdp.observer)
    arrays |= {
        "model": json.dumps({"format": FORMAT, **header}),
        "cells": mdp.grid and mdp.grid.cells,
    }
    return {name: array for name, array in arrays.items() if array is not None}


def _load_npz(path: PathLike) -> FiniteMDP:
    header, arrays = read_arrays(path, "model", FORMAT, or_holding=("P", "R"))
    arrays = {name: array if array.ndim else array.item() for name, array in arrays.items()}
    try:
        if header is None:
            return FiniteMDP.from_arrays(**arrays)
        states, actions = header["states"], header["actions"]
        check_size(states, actions)
        counts = np.diff(arrays["offsets"])
        if counts.min() < 0 or counts.sum() != len(arrays["probability"]):
            raise ValueError("its offsets do not match its outcomes")
        row = np.repeat(np.arange(states * actions, dtype=np.int32), counts)
        columns = {name: arrays[name] for name in _OUTCOME_COLUMNS if name in arrays}
        details: dict[str, Any] = {name: arrays.get(name) for name in _ARRAY_DETAILS}
        details |= {name: header[name] for name in _PLAIN_DETAILS}
        if "sparse_features" in arrays:
            from scipy.sparse import csr_array

            data, *places = arrays["sparse_features"]
            width = checks.checked("features", checks.whole(1, MAX_PAIRS), header["features"])
            details["features"] = csr_array((data, np.array(places, int)), (states, width))
        if "cells" in arrays:
            cells, moves = arrays["cells"], set(details["action_names"])
            is_map = cells.ndim == 2 and set(cells.tobytes().decode()) <= set(LETTERS)
            if not (is_map and cells.size == states and moves <= MOVES.keys()):
                raise ValueError("its map does not match its states")
            details["grid"] = Grid(cells)
        if "bins" in header:
            details["observer"] = bins = Bins(*map(tuple, header["bins"]))
            if np.prod(bins.counts) != states or np.shape(header["bins"][:3]) != (
                3,
                len(bins.counts),
            ):
                raise ValueError("its bins do not match its states")
        if "cost" in arrays:
            columns["reward"], details["costs"] = arrays["cost"], True
        outcomes = Outcomes(row // actions, row % actions, **columns)
        return FiniteMDP.from_outcomes(states, actions, outcomes, **details)
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise ValueError(f"{path} is not a sound model: {error}") from None
