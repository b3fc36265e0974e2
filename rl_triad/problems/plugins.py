"""Loading `file.py:Name`, the user's own agent or problem.

The file's folder becomes a package of its own, and imports of its neighbours are turned into
imports from that. So two folders can each have a `config.py`, and an edit gives a new package.
"""

import ast
import hashlib
import importlib.util
import sys
from collections.abc import Sequence
from dataclasses import dataclass, field
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

import cloudpickle

from rl_triad.identity.inputs import are_unchanged, unwatched, watching
from rl_triad.settings.names import unknown

PREFIX = "rl_triad_plugins_"


@dataclass
class _Package:
    name: str
    folder: Path
    sources: dict[Path, bytes] = field(default_factory=dict)
    data: dict[str, str] = field(default_factory=dict)
    """The files that its modules read as they were imported."""

    def is_current(self) -> bool:
        same = (path.is_file() and path.read_bytes() == old for path, old in self.sources.items())
        return all(same) and are_unchanged(self.data)


_by_folder: dict[Path, _Package] = {}
_by_name: dict[str, _Package] = {}


def is_plugin(name: str) -> bool:
    return ".py:" in name


def load_plugin(name: str, folder: Path = Path()) -> Any:
    file, _, attribute = name.rpartition(":")
    path = (folder / file).resolve()
    if not path.is_file():
        raise ValueError(f"there is no file {folder / file}")
    with unwatched():
        package = _package(path.parent)
    module_name = f"{package.name}.{path.stem.replace('.', '_')}"
    if module_name not in sys.modules:
        _execute(package, module_name, path)
    namespace = vars(sys.modules[module_name])
    if attribute not in namespace:
        own = [k for k, v in namespace.items() if getattr(v, "__module__", None) == module_name]
        raise ValueError(f"{file}: {unknown(attribute, own, 'name')}")
    return namespace[attribute]


def _package(folder: Path) -> _Package:
    if folder not in _by_folder or not _by_folder[folder].is_current():
        if _Finder not in sys.meta_path:
            sys.meta_path.insert(0, _Finder)
        name = PREFIX + hashlib.sha256(bytes(folder)).hexdigest()[:8]
        name += "_" * sum(known.startswith(name) for known in _by_name)
        _by_folder[folder] = _by_name[name] = _Package(name, folder)
        module = sys.modules[name] = ModuleType(name)
        module.__path__ = [str(folder)]
        # Workers may not see these files, so their code travels with the task.
        cloudpickle.register_pickle_by_value(module)
        importlib.invalidate_caches()
    return _by_folder[folder]


def _execute(package: _Package, name: str, path: Path) -> None:
    spec = importlib.util.spec_from_file_location(name, path, loader=_Loader(name, str(path)))
    assert spec is not None
    assert spec.loader is not None
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    before, paths = set(sys.modules), list(sys.path)
    sys.path.insert(0, str(package.folder))  # As for a script, for imports that are made by name.
    try:
        with watching() as read:
            spec.loader.exec_module(module)
    except Exception as error:
        del sys.modules[name]
        raise ValueError(describe_failure(error)) from None
    finally:
        sys.path.remove(str(package.folder))
    package.data |= read
    added = [Path(entry).resolve() for entry in sys.path if entry not in paths]
    for other in set(sys.modules) - before:  # These must not stand in for another folder's.
        file = Path(getattr(sys.modules[other], "__file__", None) or "/")
        if "." not in other and file.parent in (package.folder, *added):
            del sys.modules[other]


class _Finder:
    @staticmethod
    def find_spec(
        name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path) if name.partition(".")[0] in _by_name else None
        if spec is not None and isinstance(spec.loader, SourceFileLoader):
            spec.loader = _Loader(name, spec.loader.path)
        return spec


class _Loader(SourceFileLoader):
    def get_code(self, fullname: str) -> CodeType:
        package, path = _by_name[fullname.partition(".")[0]], Path(self.path)
        with unwatched():
            source = package.sources[path] = path.read_bytes()
        depth = len(path.relative_to(package.folder).parts)
        tree = _NeighbourImports(package.folder, depth).visit(ast.parse(source, path))
        return compile(ast.fix_missing_locations(tree), path, "exec", dont_inherit=True)


@dataclass
class _NeighbourImports(ast.NodeTransformer):
    folder: Path
    depth: int

    def is_neighbour(self, module: str) -> bool:
        top = module.partition(".")[0]
        spec = PathFinder.find_spec(top, [str(self.folder)])
        if spec is None or top == "rl_triad":
            return False
        if (loaded := sys.modules.get(top)) is not None:
            # One that the user's own script has imported, and perhaps changed, is used as it is.
            is_same = getattr(loaded, "__file__", None) == spec.origin
            return spec.has_location and not is_same
        return spec.has_location or importlib.util.find_spec(top) is None

    def visit_ImportFrom(self, node: ast.ImportFrom) -> ast.AST:
        if not node.level and self.is_neighbour(node.module or ""):
            node.level = self.depth
        return node

    def visit_Import(self, node: ast.Import) -> list[ast.stmt]:
        statements: list[ast.stmt] = []
        for alias in node.names:
            top, (parent, _, last) = alias.name.partition(".")[0], alias.name.rpartition(".")
            if not self.is_neighbour(top):
                statements.append(ast.Import([alias]))
                continue
            statements.append(
                ast.ImportFrom(parent or None, [ast.alias(last, alias.asname or top)], self.depth)
            )
            if parent and not alias.asname:
                statements.append(ast.ImportFrom(None, [ast.alias(top)], self.depth))
        return [ast.copy_location(statement, node) for statement in statements]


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
