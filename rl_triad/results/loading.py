"""Reading a results folder, without ever mixing runs of different code unmarked."""

import contextlib
import warnings
from collections import defaultdict
from collections.abc import Mapping
from functools import partial
from pathlib import Path

from rl_triad.mdp import FiniteMDP
from rl_triad.metrics.optima import optima
from rl_triad.problems import Problem
from rl_triad.results.learners import Learners
from rl_triad.results.records import Runs, Setting
from rl_triad.results.results import Results
from rl_triad.results.store import Request, Store
from rl_triad.settings import checks
from rl_triad.settings.files import PathLike
from rl_triad.settings.text import counted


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
    code: dict[str, tuple[str, int]] = {}
    wanted: dict[str, set[int]] = defaultdict(set)
    outdated = set()
    for request in requests:
        for setting in request.settings:
            version = setting.code, setting.revision
            is_current = request is newest or code.get(setting.agent, version) == version
            if not is_current or request.experiment != newest.experiment:
                outdated.add(setting.label)
                continue
            code.setdefault(setting.agent, version)
            if _is_of_other_version(request, newest) and setting.label not in settings:
                setting = setting.model_copy(update={"label": f"{setting.label} [older rl_triad]"})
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
    shown = [part for setting in settings.values() for part in runs.get(setting.key, ())]
    warned = [*store.notes, *_notes_on_inputs(shown)]
    best, learners = (
        partial(_optima, store.folder, newest),
        Learners(store.folder, newest.experiment.problem),
    )
    results = Results(
        newest.experiment, list(settings.values()), runs, best, warned, None, learners
    )
    asked = sum(len(wanted[setting.key]) for setting in settings.values())
    if (missing := asked - sum(map(len, results.seeds.values()))) > 0:
        results.notes.append(
            f"{missing:,} of {asked:,} runs are missing; run the study to finish it"
        )
    for note in results.notes:
        warnings.warn(note, stacklevel=2)
    results.notes += newest.notes
    return results


def _optima(folder: Path, request: Request) -> Mapping[str, float]:
    with contextlib.suppress(OSError, ValueError):  # A figure can do without them.
        if request.model:
            model = FiniteMDP.load(folder / "models" / f"{request.model}.npz")
            return optima(
                Problem(
                    request.experiment.problem,
                    model,
                    None,
                    request.limit,
                    scoring_gamma=request.gamma,
                )
            )
    return request.optima


def _is_of_other_version(request: Request, newest: Request) -> bool:
    shared = request.our_code.keys() & newest.our_code.keys()
    differs = any(request.our_code[name] != newest.our_code[name] for name in shared)
    return differs or request.format != newest.format


def _notes_on_inputs(runs: list[Runs]) -> list[str]:
    contents = defaultdict(set)
    for path, digest in (pair for part in runs for pair in part.inputs.items()):
        contents[path].add(digest)
    changed = [path for path, digests in contents.items() if len(digests) > 1]
    return [
        f"these runs read different versions of {path}; run the study again" for path in changed
    ]
