"""Whose code something is: ours, an installed distribution's, or the user's own."""

import os
import site
import sys
import sysconfig
from collections.abc import Mapping
from functools import cache
from types import FunctionType, ModuleType

Definition = FunctionType | type

_OUR_FOLDER = os.path.dirname(os.path.dirname(os.path.realpath(__file__)))


def package_of(item: object) -> str:
    """The top-level package of a module, class or function."""
    if isinstance(item, FunctionType):  # A decorator may have lent it another's `__module__`.
        name = item.__globals__.get("__name__")
    else:
        name = item.__name__ if isinstance(item, ModuleType) else getattr(item, "__module__", "")
    return str(name).partition(".")[0]


def is_ours(item: object) -> bool:
    """Whether a module, class or function ships with this package."""
    return package_of(item) == "rl_triad"


def is_installed(item: Definition | ModuleType) -> bool:
    """Whether it is part of Python, or of a distribution that is not being edited in place.

    This goes by where its file lies, since a user's `trace.py` is not Python's.
    """
    if isinstance(item, FunctionType):
        namespace = item.__globals__
    elif module := item if isinstance(item, ModuleType) else sys.modules.get(item.__module__):
        namespace = vars(module)
    else:
        namespace = {"__name__": item.__module__}
    name = str(namespace.get("__name__"))
    if name == "__main__":
        return False
    if place := namespace.get("__file__") or next(iter(namespace.get("__path__") or ()), None):
        return is_installed_file(str(place))
    package = sys.modules.get(name.partition(".")[0]) if "." in name else None
    return is_installed(package) if package else name in sys.builtin_module_names


@cache
def is_installed_file(path: str) -> bool:
    return (os.path.realpath(path) + os.sep).startswith(_library_folders())


@cache
def _library_folders() -> tuple[str, ...]:
    own = [sysconfig.get_path(name) for name in ("stdlib", "platstdlib")]
    added = [path for path in sys.path if path.endswith(("site-packages", "dist-packages"))]
    folders = {*own, *site.getsitepackages(), site.getusersitepackages(), *added, _OUR_FOLDER}
    return tuple(os.path.realpath(folder) + os.sep for folder in folders)


def versions(packages: frozenset[str]) -> list[tuple[str, str]]:
    """The name and version of each distribution that provides one of these packages."""
    from importlib.metadata import version

    others = packages - sys.stdlib_module_names
    names = {name for package in others for name in _distributions().get(package, ())}
    return [(name, version(name)) for name in sorted(names)]


@cache
def _distributions() -> Mapping[str, list[str]]:
    from importlib.metadata import packages_distributions

    return packages_distributions()
