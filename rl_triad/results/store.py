"""The results folder: a file for each study that was asked for, and chunks of finished runs.

Every file is written whole under a name that comes from its content, and none is ever edited. So
any number of processes can share a folder, and one that is killed damages nothing.
"""

import contextlib
import hashlib
import json
import platform
import time
import warnings
from collections import defaultdict
from collections.abc import Collection
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import BaseModel, ConfigDict

from rl_triad.results.records import METRICS, Experiment, Runs, Setting
from rl_triad.results.results import Results
from rl_triad.settings import checks
from rl_triad.settings.files import PathLike, read_arrays, replacing
from rl_triad.settings.text import counted

FORMAT = 1


class Request(BaseModel):
    """One call of the runner."""

    model_config = ConfigDict(defer_build=True)

    format: int = FORMAT
    time: int
    experiment: Experiment
    settings: list[Setting]
    seeds: list[int]
    optima: dict[str, float]


def versions() -> dict[str, str]:
    packages = ("rl_triad", "gymnasium", "numba", "numpy", "scipy")
    return {"python": platform.python_version(), **{name: version(name) for name in packages}}


class Store:
    def __init__(self, folder: PathLike) -> None:
        self.folder = Path(folder)
        self.notes: list[str] = []
        self._versions: dict[str, str] = {}

    def requests(self) -> list[Request]:
        """The newest first."""
        found = []
        for path in sorted(self.folder.glob("studies/*.json")):
            try:
                content = json.loads(path.read_bytes())
                is_newer = content["format"] > FORMAT
                found += [] if is_newer else [_sound(Request(**content))]
            except (KeyError, RecursionError, TypeError, ValueError):
                self.notes.append(f"{path} is damaged; run its study again to restore it")
                continue
            if is_newer:
                raise ValueError(
                    f"{self.folder} was written by a later rl_triad; upgrade to open it"
                )
        return sorted(found, key=lambda request: -request.time)

    def check_fits(self, experiment: Experiment) -> None:
        for request in self.requests()[:1]:
            held = request.experiment
            if held.model_copy(update={"digest": experiment.digest}) != experiment:
                raise ValueError(
                    f"{self.folder} holds {held.problem} for {held.x[-1]:,} {held.unit}s at "
                    f"{len(held.x):,} points; put another problem or budget in another folder"
                )

    def record(
        self, experiment: Experiment, settings: list[Setting], seeds: Any, optima: dict[str, float]
    ) -> None:
        request = Request(
            time=time.time_ns(),
            experiment=experiment,
            settings=settings,
            seeds=seeds,
            optima=optima,
        )
        name = _digest(request.model_dump_json(exclude={"time", "optima"}).encode())
        with replacing(self.folder / "studies" / f"{name}.json") as file:
            file.write(request.model_dump_json().encode())

    def write(self, parts: list[Runs]) -> None:
        self._versions = self._versions or versions()
        index = [[part.key, *part.curves.shape] for part in parts]
        header = {"format": FORMAT, "versions": self._versions, "parts": index}
        seeds = np.concatenate([part.seeds for part in parts])
        name = _digest(json.dumps(index).encode() + seeds.tobytes())
        with replacing(self.folder / "chunks" / f"{name}.npz") as file:
            np.savez(
                file,
                chunk=json.dumps(header),
                seeds=seeds,
                curves=np.concatenate([part.curves.ravel() for part in parts]),
                outcomes=np.concatenate([part.outcomes for part in parts]),
            )

    def read(
        self, settings: Collection[Setting], points: int, tidy: bool = False
    ) -> dict[str, list[Runs]]:
        """The stored runs of these settings, by key. `tidy` sets damaged chunks aside."""
        shapes = {setting.key: (points, len(setting.metrics)) for setting in settings}
        found = defaultdict(list)
        for path in sorted(self.folder.glob("chunks/*.npz")):
            try:
                parts = [part for part in _read_chunk(path) if part.key in shapes]
                if any(part.curves.shape[1:] != shapes[part.key] for part in parts):
                    raise ValueError
            except FileNotFoundError:
                continue
            except (KeyError, OSError, TypeError, ValueError):
                advice = "are being run again" if tidy else "are left out; run the study again"
                self.notes.append(f"{path} is damaged, so its runs {advice}")
                if tidy:
                    with contextlib.suppress(FileNotFoundError):
                        path.replace(path.with_suffix(".damaged"))
                continue
            for part in parts:
                found[part.key].append(part)
        return found


def load(folder: PathLike, earlier: int = 0) -> Results:
    """All the runs in a results folder. Nothing that the folder names is imported or run.

    Where an agent's code or the problem has changed, only runs of the latest version are given;
    `earlier=n` shows the folder as it was n studies ago.
    """
    store = Store(folder)
    requests = store.requests()[checks.checked("earlier", checks.whole(0), earlier) :]
    if not requests:
        inner = sorted(path.parent.name for path in store.folder.glob("*/studies"))
        held = f"several problems; name one of its folders: {', '.join(inner)}"
        fault = f"{folder} holds {held if inner else 'no results'}"
        raise ValueError("; ".join([fault, *store.notes]))
    newest = requests[0]
    settings: dict[str, Setting] = {}
    code: dict[str, str] = {}
    wanted: dict[str, set[int]] = defaultdict(set)
    outdated = set()
    for request in requests:
        for setting in request.settings:
            is_current = request is newest or code.get(setting.agent, setting.code) == setting.code
            if not is_current or request.experiment != newest.experiment:
                outdated.add(setting.label)
                continue
            code.setdefault(setting.agent, setting.code)
            if settings.get(setting.label, setting).metrics != setting.metrics:
                label = f"{setting.label} [{', '.join(setting.metrics)}]"
                setting = setting.model_copy(update={"label": label})
            settings.setdefault(setting.label, setting)
            wanted[setting.key].update(request.seeds)
    if left_out := len(outdated - settings.keys()):
        store.notes.append(
            f"left out, as from older code or an older problem: {counted(left_out, 'setting')}; "
            "earlier=1 goes back a study"
        )
    runs = store.read(settings.values(), len(newest.experiment.x))
    results = Results(newest.experiment, list(settings.values()), runs, newest.optima, store.notes)
    asked = sum(len(wanted[setting.key]) for setting in settings.values())
    if (missing := asked - sum(map(len, results.seeds.values()))) > 0:
        results.notes.append(
            f"{missing:,} of {asked:,} runs are missing; run the study to finish it"
        )
    for note in results.notes:
        warnings.warn(note, stacklevel=2)
    return results


def _sound(request: Request) -> Request:
    for setting in request.settings:
        if not {setting.headline} <= set(setting.metrics) <= METRICS.keys():
            raise ValueError("unknown metric")
    if not request.experiment.x:
        raise ValueError("no checkpoints")
    return request


def _read_chunk(path: Path) -> list[Runs]:
    header, arrays = read_arrays(path, "chunk", FORMAT)
    seeds, curves, outcomes = arrays["seeds"], arrays["curves"], arrays["outcomes"]
    kinds = seeds.dtype.kind, curves.dtype.kind, outcomes.dtype.kind
    if kinds != ("i", "f", "i") or outcomes.shape != (*seeds.shape, 4):
        raise ValueError("wrong arrays")
    parts, row, at = [], 0, 0
    for key, count, points, metrics in header["parts"]:
        rows, size = slice(row, row + count), count * points * metrics
        block = curves[at : at + size].reshape(count, points, metrics)
        parts.append(Runs(str(key), seeds[rows], block, outcomes[rows]))
        row, at = row + count, at + size
    if row != len(seeds):
        raise ValueError("wrong index")
    return parts


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:24]
