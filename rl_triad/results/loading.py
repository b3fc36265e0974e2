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
from rl_triad.results.study import Study
from rl_triad.settings import checks
from rl_triad.settings.files import PathLike
from rl_triad.settings.text import counted


def load(folder: PathLike, earlier: int = 0) -> Results | Study:
    """All the runs in a results folder: a `Study`, if it has a folder for each of its problems.

    Nothing that the folder names is imported or run. Where an agent's code or the problem has
    changed, only runs of the latest version are given; `earlier=n` shows the folder as it was n
    studies ago.
    """
    earlier = checks.checked("earlier", checks.whole(0), earlier)
    if not (inner := _folders_of_problems(Path(folder))):
        return _load_one(folder, earlier)
    loaded = [_load_one(path, earlier) for path in inner]
    is_distinct = len({results.problem for results in loaded}) == len(loaded)
    names = [r.problem if is_distinct else path.name for r, path in zip(loaded, inner, strict=True)]
    return _of_finished(dict(zip(names, loaded, strict=True)))


def _of_finished(loaded: dict[str, Results]) -> Study:
    """The problems that have any runs. The others are named in their notes."""
    if not (finished := {name: results for name, results in loaded.items() if results.labels}):
        raise ValueError("there are no finished runs")
    if waiting := [name for name in loaded if name not in finished]:
        for results in finished.values():
            results.notes.append(f"left out, as they have no runs yet: {', '.join(waiting)}")
    return Study(finished)


def _folders_of_problems(folder: Path) -> list[Path]:
    """In the order in which they were run. There are none if `folder` is itself a problem's."""
    inner = [path.parent for path in sorted(folder.glob("*/studies"))]
    if not inner:
        return []
    newest = {path: request for path in (folder, *inner) for request in Store(path).requests()[:1]}
    # A study that has grown from one problem leaves that problem's old runs at the top.
    if (own := newest.pop(folder, None)) and not (
        len(newest) > 1
        and any(
            request.experiment.problem == own.experiment.problem and request.time > own.time
            for request in newest.values()
        )
    ):
        return []
    return sorted(inner, key=lambda path: newest[path].time if path in newest else 0)


def _load_one(folder: PathLike, earlier: int) -> Results:
    if Path(folder).is_file():
        raise ValueError(f"{folder} is not a folder of results; load_learner opens a saved learner")
    store = Store(folder)
    requests = store.requests()[earlier:]
    if not requests:
        raise ValueError("; ".join([f"{folder} holds no results", *store.notes]))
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
        warnings.warn(note, stacklevel=3)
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
