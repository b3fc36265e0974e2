"""Entry points from Python into compiled code, and their cache on disk.

Each combination of function and kernels gets a cache file of its own, named by all the code that
it reaches. So an edit anywhere misses the cache, and racing processes can only write equal files.
"""

import contextlib
import gc
import hashlib
import os
import pickle
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from types import FunctionType
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.base import BaseContext
from numba.core.caching import FunctionCache
from numba.core.compiler_lock import global_compiler_lock
from numba.core.dispatcher import Dispatcher
from numba.core.errors import NumbaError
from numba.core.registry import cpu_target
from numba.core.runtime import rtsys
from numba.core.typing import Context as TypingContext
from numba.core.typing.templates import Signature
from numba.extending import intrinsic

from rl_triad.compiled.backend import generators, matrices  # noqa: F401  (registers the primitives)
from rl_triad.compiled.backend.calls import call, cause, specialise, template
from rl_triad.compiled.backend.objects import KernelType, define_record
from rl_triad.compiled.backend.pipeline import EntryCompiler
from rl_triad.compiled.backend.subnormals import flushing
from rl_triad.compiled.block import WORD, Layout
from rl_triad.compiled.kernels import is_record_class
from rl_triad.identity import Reach, fingerprint, is_ours, reach
from rl_triad.identity.inputs import unwatched
from rl_triad.identity.origins import package_of

_PLUMBING = hashlib.sha256(
    b"".join(path.read_bytes() for path in sorted(Path(__file__).parents[1].rglob("*.py")))
).hexdigest()

# No writable folder, a full disk, a damaged file, or a module that came to a worker by value.
_CACHE_TROUBLES = RuntimeError, OSError, EOFError, pickle.UnpicklingError, ImportError

_by_layout: dict[object, Callable[..., Any]] = {}
_by_digest: dict[str, Dispatcher] = {}


def compile_entry(
    function: FunctionType, layout: Layout, example: tuple[object, ...], long: bool, trying: bool
) -> Callable[..., Any]:
    """`function` as native code that takes a kernel's address, then arguments like `example`."""
    key = function, layout, tuple(map(_kind, example)), long
    if known := _by_layout.get(key):
        return known
    kinds = tuple(numba.typeof(value) for value in example)
    if numba.config.DISABLE_JIT:
        raise ValueError("NUMBA_DISABLE_JIT is set, but rl_triad's kernels must compile; unset it")
    with global_compiler_lock, unwatched():
        packages = {package_of(cls) for part in _layouts(layout) for cls in part.cls.__mro__[:-1]}
        details = [str(kind) for kind in kinds], long, _PLUMBING
        reached = reach(function, layout, details, entering=packages, imports="none")
        all_ours = all(map(is_ours, reached.definitions))
        if reached.digest not in _by_digest:
            if not all_ours:  # Their constants may have changed since they were last compiled.
                specialise.cache_clear()
            with _collector_paused():
                _by_digest[reached.digest] = _compile(
                    function, layout, kinds, long, reached, trying
                )
        dispatcher = _by_digest[reached.digest]
    (result,) = dispatcher.overloads.values()
    if all_ours:
        _by_layout[key] = result.entry_point
    return result.entry_point


def _kind(value: object) -> object:
    """All that decides numba's type for it, which is slow to work out."""
    if isinstance(value, np.ndarray):
        return value.dtype, value.ndim, value.flags.c_contiguous, value.flags.writeable
    return type(value)


def _layouts(layout: Layout) -> Iterator[Layout]:
    yield layout
    for slot in layout.slots:
        if slot.kind in ("kernel", "list"):
            yield from _layouts(slot.detail if slot.kind == "kernel" else slot.detail[0])


def _has_single_precision(layout: Layout) -> bool:
    slots = (slot for part in _layouts(layout) for slot in part.slots)
    return any(slot.kind == "buffer" and slot.detail[0] == "float32" for slot in slots)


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
    function: FunctionType,
    layout: Layout,
    kinds: tuple[types.Type, ...],
    long: bool,
    reached: Reach,
    trying: bool,
) -> Dispatcher:
    # numba names its cache files after the function, and unpacks fixed arguments fastest.
    names = "".join(f"a{k}, " for k in range(len(kinds)))
    source = f"def entry(address, {names}): return enter(address, ({names}))"
    enter = _enter(function, layout, long, reached)
    namespace: dict[str, Any] = {"__name__": __name__, "enter": enter}
    exec(compile(source, __file__, "exec"), namespace)
    entry = namespace["entry"]
    # A cache file imports the modules that its code came from, so a copy of them needs its own.
    # So does each type of processor that shares the folder.
    modules = {definition.__module__ for definition in reached.definitions}
    target = cpu_target.target_context.codegen().magic_tuple(), numba.__version__
    entry.__qualname__ = f"{function.__name__}_{fingerprint(reached.digest, modules, target)}"

    def dispatcher(cache: bool) -> Dispatcher:
        options = {"nogil": long, "_nrt": False, "no_cfunc_wrapper": True}
        made: Any = numba.njit(pipeline_class=EntryCompiler, **options)(entry)
        if cache:
            made._cache = (_LeanCache if all_ours else FunctionCache)(entry)
        made.compile((types.int64, *kinds))
        return made

    all_ours = all(map(is_ours, reached.definitions))
    functions = (item for item in reached.definitions if isinstance(item, FunctionType))
    if all(is_ours(item) or os.path.isfile(item.__code__.co_filename) for item in functions):
        with contextlib.suppress(*_CACHE_TROUBLES):
            return _cached(
                dispatcher, Path(FunctionCache(entry).cache_path), entry.__qualname__, trying
            )
    return dispatcher(cache=False)


class _LeanCache(FunctionCache):
    """Our own compiled code loads without numba's library, which is slow to import."""

    def load_overload(self, signature: Signature, context: BaseContext) -> object:
        rtsys.initialize(context)
        return self._load_overload(signature, context)


def _cached(
    dispatcher: Callable[[bool], Dispatcher], folder: Path, name: str, trying: bool
) -> Dispatcher:
    """A failure is noted too, so that a caller who is only `trying` need not wait for it again."""
    failure = folder / f"{name}.failed"
    if trying and failure.exists():
        raise ValueError("it did not compile before")
    try:
        return dispatcher(True)
    except ValueError:
        failure.touch()
        raise
    except _CACHE_TROUBLES:
        for damaged in folder.glob(f"*{name}*"):
            damaged.unlink(missing_ok=True)
        return dispatcher(True)


def _enter(function: FunctionType, layout: Layout, long: bool, reached: Reach) -> Any:
    @intrinsic
    def enter(
        typing: TypingContext, address: types.Type, arguments: types.Tuple
    ) -> tuple[Signature, object]:
        for definition in reached.definitions:
            if is_record_class(definition):
                define_record(definition)
            elif isinstance(definition, FunctionType) and not hasattr(definition, "is_primitive"):
                template(definition)
        kinds = (KernelType(layout), *arguments)

        def emit(
            context: BaseContext, builder: ir.IRBuilder, sig: Signature, args: Sequence[ir.Value]
        ) -> ir.Value:
            home = builder.inttoptr(args[0], cgutils.voidptr_t)
            others = cgutils.unpack_tuple(builder, args[1])
            mode = flushing(builder, True) if _has_single_precision(layout) else None
            if not long:
                return call(context, builder, function, kinds, [home, *others], mode)
            # On the stack, fields cannot alias the weights, and so can stay in registers.
            size = cgutils.intp_t(layout.size)
            local = builder.bitcast(
                cgutils.alloca_once(builder, ir.ArrayType(cgutils.intp_t, layout.size // WORD)),
                cgutils.voidptr_t,
            )
            cgutils.raw_memcpy(builder, local, home, size, 1)
            result = call(context, builder, function, kinds, [local, *others], mode)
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
