"""Loading `file.py:Name`, the user's own agent or problem."""

import hashlib
import sys
from pathlib import Path
from types import ModuleType
from typing import Any

import cloudpickle

from rl_triad.settings.names import unknown


def is_plugin(name: str) -> bool:
    return ".py:" in name


def load_plugin(name: str, folder: Path = Path()) -> Any:
    file, _, attribute = name.rpartition(":")
    path = (folder / file).resolve()
    if not path.is_file():
        raise ValueError(f"there is no file {folder / file}")
    source = path.read_bytes()
    # Named by content, so an edited file is a new module, and the same file is always the same.
    module_name = f"{path.stem.replace('.', '_')}_{hashlib.sha256(source).hexdigest()[:8]}"
    if module_name not in sys.modules:
        _execute(module_name, path, source)
    namespace = vars(sys.modules[module_name])
    if attribute not in namespace:
        own = [k for k, v in namespace.items() if getattr(v, "__module__", None) == module_name]
        raise ValueError(f"{file}: {unknown(attribute, own, 'name')}")
    return namespace[attribute]


def _execute(module_name: str, path: Path, source: bytes) -> None:
    module = sys.modules[module_name] = ModuleType(module_name)
    module.__file__ = str(path)
    before = set(sys.modules)
    sys.path.insert(0, str(path.parent))  # As for a script, so that it can import its neighbours.
    try:
        exec(compile(source, str(path), "exec"), vars(module))
    except Exception as error:
        del sys.modules[module_name]
        raise ValueError(describe_failure(error)) from None
    finally:
        sys.path.remove(str(path.parent))
    # Workers may not see these files, so their code travels with the task.
    for loaded in (module, *(sys.modules[name] for name in set(sys.modules) - before)):
        if Path(getattr(loaded, "__file__", None) or "/").parent == path.parent:
            cloudpickle.register_pickle_by_value(loaded)


def describe_failure(error: BaseException) -> str:
    """One message for an exception, with the last line of the user's code that it passed."""
    import traceback

    package = str(Path(__file__).parents[1])
    frames = [
        frame
        for frame in traceback.extract_tb(error.__traceback__)
        if not frame.filename.startswith((package, sys.base_prefix, sys.prefix, "<"))
    ]
    message = str(error) if type(error) is ValueError else f"{type(error).__name__}: {error}"
    if not frames:
        return message
    return f"{message} (at {frames[-1].filename}, line {frames[-1].lineno})"
