"""A tree of kernels laid out in one block of memory, which compiled code reaches by address."""

import copy
import itertools
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rl_triad.compiled.kernels import Blank, field_kinds, is_kernel, is_ours

WORD = 8
CACHE_LINE = 64


class Slot(NamedTuple):
    """Where a field lies, in bytes from the start of its kernel, and what it holds."""

    name: str
    kind: str  # fixed, number, tuple, stream, buffer, array, kernel or list
    offset: int
    detail: Any


class Layout(NamedTuple):
    """All that compiled code needs to know of a kernel."""

    cls: type
    slots: tuple[Slot, ...]
    size: int


class Block:
    """The whole state of a kernel and those under it: first their fields, then their arrays.

    Given `LANES` kernels of one layout, each `Real` field holds one value for each of them, and
    all other fields are taken from the first.
    """

    def __init__(self, *roots: Any) -> None:
        self.root = roots[0]
        self._lanes = len(roots) > 1
        # With anyone else's kernel in the tree, every index is checked.
        self._checked = not all(is_ours(type(part)) for _, part in _walk(self.root))
        self._placed: dict[int, tuple[Layout, int]] = {}
        self._contents: dict[tuple[int, str], tuple[int, NDArray[Any]]] = {}
        self._arrays: dict[tuple[int, str], tuple[int, Sequence[NDArray[Any]]]] = {}
        self._streams: dict[int, int] = {}
        self._loaded: dict[int, Block] = {}
        self.fields_size = 0
        self._place(roots)
        self._fill()

    def bind(
        self, function: Callable[..., Any], *example: Any, part: Any = None, long: bool = False
    ) -> Callable[..., Any]:
        """Compile `function(part, *arguments)` for arguments like `example`.

        `part` is the root unless given. A `long` call, which must be on the root, releases the GIL.
        """
        from rl_triad.compiled.entry import compile_entry

        layout, offset = self._placed[id(self.root if part is None else part)]
        entry = compile_entry(function, layout, example, long)
        call = partial(entry, self.address + offset)
        call.keeps_alive = self  # type: ignore[attr-defined]
        return call

    def view(self, part: Any, name: str) -> NDArray[Any]:
        """The live value of a field. With lanes, a `Real` has one more axis, the last."""
        offset, like = self._contents[id(part), name]
        return np.ndarray(like.shape, like.dtype, self.memory, offset)

    def fields(self, part: Any) -> dict[str, NDArray[Any]]:
        """A live view of each of one kernel's fields that can change."""
        cls: type = type(part)
        names = field_kinds(cls)
        return {name: self.view(part, name) for name in names if (id(part), name) in self._contents}

    def state(self) -> dict[str, NDArray[Any]]:
        """A live view of every field that can change, by its dotted path."""
        parts = _walk(self.root)
        return {
            path + name: view for path, part in parts for name, view in self.fields(part).items()
        }

    def mirror(self, part: Any) -> Any:
        """A Python twin of `part` as it is now. Its arrays are live."""
        twin = copy.copy(part)
        vars(twin).update({k: v if v.ndim else v.item() for k, v in self.fields(part).items()})
        vars(twin).update({k: self.mirror(v) for k, v in vars(part).items() if is_kernel(v)})
        return twin

    def restorable(self) -> tuple[NDArray[np.uint8], NDArray[np.uint8]]:
        """The bytes of the fields, and those of the arrays that a new run needs as they were."""
        return self.memory[: self.fields_size], self.memory[self.fields_size : self._scratch_start]

    def load(self, part: Any, twin: "Block") -> None:
        """Overwrite `part` with the root of `twin`. All their arrays must be read-only."""
        layout, offset = self._placed[id(part)]
        if layout != twin.layout():
            raise ValueError("a problem's draws must not change the sizes of its tables")
        self.memory[offset : offset + twin.fields_size] = twin.memory[: twin.fields_size]
        self._loaded[id(part)] = twin

    def layout(self) -> Layout:
        return self._placed[id(self.root)][0]

    def _reserve(self, size: int) -> int:
        self.fields_size += size
        return self.fields_size - size

    def _place(self, parts: Sequence[Any]) -> tuple[Layout, int]:
        first = parts[0]
        if id(first) not in self._placed:
            start = self.fields_size
            slots = []
            cls: type = type(first)
            for name, declared in field_kinds(cls).items():
                values = [getattr(part, name) for part in parts]
                kind, offset, detail = self._place_field(first, name, declared, values)
                slots.append(Slot(name, kind, 0 if kind == "fixed" else offset - start, detail))
            self._placed[id(first)] = Layout(cls, tuple(slots), self.fields_size - start), start
        return self._placed[id(first)]

    def _place_field(
        self, owner: Any, name: str, declared: str, values: list[Any]
    ) -> tuple[str, int, Any]:
        key, value = (id(owner), name), values[0]
        in_lanes = self._lanes and declared == "real"
        if declared == "fixed":
            return "fixed", 0, np.asarray(value).item()
        if is_kernel(value):
            layout, offset = self._place(values)
            return "kernel", offset, layout
        if isinstance(value, list) and value and is_kernel(value[0]):
            start = self._store(key, np.array([len(value)]))
            layouts = {self._place([item])[0] for item in value}
            (layout,) = layouts
            return "list", start, (layout, (self.fields_size - start - WORD) // len(value))
        if isinstance(value, np.ndarray):
            offset = self._reserve(WORD * (1 + value.ndim))
            self._arrays[key] = offset, values if in_lanes else values[:1]
            read_only = not value.flags.writeable
            if in_lanes:
                return "buffer", offset, ("lanes", False, False)
            if not is_ours(type(owner)):
                return "array", offset, (value.dtype.name, value.ndim, read_only)
            return "buffer", offset, (value.dtype.name, read_only, self._checked)
        if isinstance(value, np.random.Generator):
            if id(value) not in self._streams:
                self._streams[id(value)] = self._store(key, _stream_words(value))
            return "stream", self._streams[id(value)], None
        if in_lanes:
            return "number", self._store(key, np.array(values, float)), "lanes"
        content = np.array(value, float if declared else None)
        if content.dtype.kind not in "bif" or content.ndim > 1:
            raise ValueError(
                f"kernel field {name!r} holds a {type(value).__name__}; a field holds a number, "
                "a tuple of numbers, a NumPy array, a Generator or another kernel"
            )
        if content.ndim:
            return "tuple", self._store(key, content), (content.dtype.name, len(content))
        return "number", self._store(key, content), content.dtype.name

    def _store(self, key: tuple[int, str], content: NDArray[Any]) -> int:
        offset = self._reserve(_round_up(content.nbytes, WORD))
        self._contents[key] = offset, content
        return offset

    def _fill(self) -> None:
        size = _round_up(self.fields_size, CACHE_LINE)
        owned: dict[int, tuple[int, NDArray[Any]]] = {}
        for scratch in (False, True):
            self._scratch_start = size
            for key, (_, arrays) in self._arrays.items():
                first = arrays[0]
                is_owned = first.flags.writeable or len(arrays) > 1
                if is_owned and isinstance(first, Blank) == scratch:
                    if id(first) not in owned:
                        content = np.stack(arrays, -1) if len(arrays) > 1 else first
                        owned[id(first)] = size, content
                        size += _round_up(content.nbytes, CACHE_LINE)
                    self._contents[key] = owned[id(first)]

        padded = np.zeros(size + CACHE_LINE, np.uint8)
        skip = -padded.ctypes.data % CACHE_LINE
        self.memory = padded[skip : skip + size]
        self.address: int = self.memory.ctypes.data
        for offset, content in self._contents.values():
            if not isinstance(content, Blank):
                np.ndarray(content.shape, content.dtype, self.memory, offset)[...] = content

        words = self.memory.view(np.int64)
        self._shared = []
        for key, (offset, arrays) in self._arrays.items():
            if key in self._contents:
                address = self.address + self._contents[key][0]
            else:
                self._shared.append(np.ascontiguousarray(arrays[0]))
                address = self._shared[-1].ctypes.data
            header = (address, *arrays[0].shape)
            words[offset // WORD : offset // WORD + len(header)] = header


def _walk(root: Any) -> Iterator[tuple[str, Any]]:
    """Each kernel under `root` once, with the shortest dotted path to it."""
    seen = {id(root)}
    queue = [("", root)]
    for path, part in queue:
        yield path, part
        for name, value in vars(part).items():
            items = enumerate(value) if isinstance(value, list) else [("", value)]
            for number, item in items:
                if is_kernel(item) and id(item) not in seen:
                    seen.add(id(item))
                    queue.append((f"{path}{name}{number}.", item))


def _stream_words(rng: np.random.Generator) -> NDArray[np.uint64]:
    state = rng.bit_generator.state
    if state["bit_generator"] != "PCG64":
        raise ValueError("a kernel's Generator must be a PCG64, as from numpy.random.default_rng")
    halves = itertools.product((state["state"]["state"], state["state"]["inc"]), (0, 64))
    return np.array([(value >> shift) % 2**64 for value, shift in halves], np.uint64)


def _round_up(size: int, multiple: int) -> int:
    return -(-size // multiple) * multiple
