"""Results as one long table: a row for each run and checkpoint, a column for each metric."""

from __future__ import annotations

import csv
import io
from typing import TYPE_CHECKING

import numpy as np

from rl_triad.compiled import Floats
from rl_triad.settings.files import PathLike, check_replaceable, replacing, spreadsheet_text

if TYPE_CHECKING:
    from pandas import DataFrame

    from rl_triad.results.results import Results

_HEADER = rb"problem,label,agent,(.*,)?seed,diverged,(episode|step),"


def _descriptions(results: Results) -> tuple[list[str], dict[str, list[object]]]:
    """The columns that describe a setting, and each setting's values for them."""
    names = list(dict.fromkeys(name for s in results.settings.values() for name in s.values))
    taken = {"problem", "label", "agent", "seed", "diverged", results.unit, *results.metrics}
    columns = ["problem", "label", "agent", *(f"{n}_setting" if n in taken else n for n in names)]
    return columns, {
        label: [results.problem, label, setting.agent, *map(setting.values.get, names)]
        for label, setting in results.settings.items()
    }


def _measurements(results: Results, label: str) -> Floats:
    """(seed, checkpoint, metric)"""
    alone = results.select([label])
    nothing = np.full((len(results.seeds[label]), len(results.x)), np.nan)
    curves = [alone.curves(m)[label] if m in alone.metrics else nothing for m in results.metrics]
    return np.stack(curves, axis=-1)


def to_pandas(results: Results) -> DataFrame:
    try:
        import pandas
    except ImportError:
        raise ValueError("to_pandas needs pandas: pip install pandas") from None

    columns, described = _descriptions(results)
    points, seeds = len(results.x), np.concatenate(list(results.seeds.values()))
    repeats = [len(results.seeds[label]) * points for label in described]
    frame = pandas.DataFrame(list(described.values()), columns=columns)
    frame = frame.loc[frame.index.repeat(repeats)].reset_index(drop=True)
    frame["seed"] = seeds.repeat(points)
    frame["diverged"] = np.concatenate(list(results.diverged.values())).repeat(points)
    frame[results.unit] = np.tile(results.x, len(seeds))
    measured = np.concatenate([_measurements(results, label) for label in described])
    frame[results.metrics] = measured.reshape(len(frame), -1)
    return frame


def to_csv(results: Results, path: PathLike) -> None:
    def line(cells: list[object]) -> str:
        text = io.StringIO()
        csv.writer(text).writerow([spreadsheet_text(c) if isinstance(c, str) else c for c in cells])
        return text.getvalue().removesuffix("\r\n")

    check_replaceable(path, _HEADER, "export")
    columns, described = _descriptions(results)
    x = results.x.tolist()
    with replacing(path) as file:
        header = line([*columns, "seed", "diverged", results.unit, *results.metrics])
        file.write(f"{header}\n".encode())
        for label, description in described.items():
            start = line(description)
            runs = results.seeds[label], results.diverged[label], _measurements(results, label)
            for seed, diverged, curves in zip(*runs, strict=True):
                numbers = str(curves.tolist())[2:-2].replace(" ", "").replace("nan", "")
                rows = zip(x, numbers.split("],["), strict=True)
                run = f"{start},{seed},{diverged}"
                file.write("".join([f"{run},{at},{row}\n" for at, row in rows]).encode())
