"""Entry points from Python into compiled code, and their cache on disk.

Each combination of function and kernels gets a cache file of its own, named by all the code that
it reaches. So an edit anywhere misses the cache, and racing processes can only write equal files.
"""

import contextlib
import gc
import hashlib
import pickle
from collections.abc import Callable, Iterator
from pathlib import Path
from types import FunctionType
from typing import Any

import numba
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.compiler_lock import global_compiler_lock
from numba.core.errors import NumbaError
from numba.extending import intrinsic

from rl_triad.compiled import matrices, native  # noqa: F401  (registers the primitives)
from rl_triad.compiled.block import WORD, Layout
from rl_triad.compiled.calls import call, cause, specialise, template
from rl_triad.compiled.fingerprint import Reach, fingerprint, reach
from rl_triad.compiled.kernels import is_ours, is_record_class
from rl_triad.compiled.objects import KernelType, define_record
from rl_triad.compiled.pipeline import EntryCompiler

_PLUMBING = hashlib.sha256(
    b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
).hexdigest()

# No writable folder, a full disk, a damaged file, or a module that came to a worker by value.
_CACHE_TROUBLES = RuntimeError, OSError, EOFError, pickle.UnpicklingError, ImportError

_by_layout: dict[Any, Any] = {}
_by_digest: dict[str, Any] = {}


def compile_entry(
    function: Callable[..., Any], layout: Layout, example: tuple[Any, ...], long: bool
) -> Callable[..., Any]:
    """`function` as native code that takes a kernel's address, then arguments like `example`."""
    kinds = tuple(numba.typeof(value) for value in example)
    key = function, layout, kinds, long
    if key in _by_layout:
        return _by_layout[key]
    with global_compiler_lock:
        reached = reach(function, layout, [str(kind) for kind in kinds], long, _PLUMBING)
        all_ours = all(map(is_ours, reached.definitions))
        if reached.digest not in _by_digest:
            if not all_ours:  # Their constants may have changed since they were last compiled.
                specialise.cache_clear()
            with _collector_paused():
                _by_digest[reached.digest] = _compile(function, layout, kinds, long, reached)
        dispatcher = _by_digest[reached.digest]
    (result,) = dispatcher.overloads.values()
    if all_ours:
        _by_layout[key] = result.entry_point
    return result.entry_point


@contextlib.contextmanager
def _collector_paused() -> Iterator[None]:
    """Compiling makes so many lasting objects that collecting garbage takes a fifth of its time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def _compile(
    function: Callable[..., Any], layout: Layout, kinds: tuple[Any, ...], long: bool, reached: Reach
) -> Any:
    for definition in reached.definitions:
        if is_record_class(definition):
            define_record(definition)
        elif isinstance(definition, FunctionType) and not hasattr(definition, "is_primitive"):
            template(definition)

    # numba names its cache files after the function, and unpacks fixed arguments fastest.
    names = "".join(f"a{k}, " for k in range(len(kinds)))
    source = f"def entry(address, {names}): return enter(address, ({names}))"
    namespace: dict[str, Any] = {"__name__": __name__, "enter": _enter(function, layout, long)}
    exec(compile(source, __file__, "exec"), namespace)
    entry = namespace["entry"]
    # A cache file imports the modules that its code came from, so a copy of them needs its own.
    modules = {definition.__module__ for definition in reached.definitions}
    entry.__qualname__ = f"{function.__name__}_{fingerprint(reached.digest, modules)}"

    def dispatcher(cache: bool) -> Any:
        options = {"nogil": long, "cache": cache, "_nrt": False, "no_cfunc_wrapper": True}
        return numba.njit([(types.int64, *kinds)], pipeline_class=EntryCompiler, **options)(entry)

    if reached.has_sources:
        with contextlib.suppress(*_CACHE_TROUBLES):
            return dispatcher(cache=True)
    return dispatcher(cache=False)


def _enter(function: Callable[..., Any], layout: Layout, long: bool) -> Any:
    @intrinsic
    def enter(typing: Any, address: Any, arguments: Any) -> Any:
        kinds = (KernelType(layout), *arguments)

        def emit(context: Any, builder: Any, sig: Any, args: Any) -> Any:
            home = builder.inttoptr(args[0], cgutils.voidptr_t)
            others = cgutils.unpack_tuple(builder, args[1])
            if not long:
                return call(context, builder, function, kinds, [home, *others])
            # On the stack, fields cannot alias the weights, and so can stay in registers.
            size = cgutils.intp_t(layout.size)
            local = builder.bitcast(
                cgutils.alloca_once(builder, ir.ArrayType(cgutils.intp_t, layout.size // WORD)),
                cgutils.voidptr_t,
            )
            cgutils.raw_memcpy(builder, local, home, size, 1)
            result = call(context, builder, function, kinds, [local, *others])
            cgutils.raw_memcpy(builder, home, local, size, 1)
            return result

        try:
            return specialise(function, kinds).signature.return_type(address, arguments), emit
        except NumbaError as error:
            raise ValueError(
                "cannot compile these kernels together; check what their methods "
                f"return: {cause(error)}"
            ) from error

    return enter
