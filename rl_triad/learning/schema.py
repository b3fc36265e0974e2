"""The names under which a learner's state is saved.

A kernel lists what it keeps in `saved_as`, from field to saved name; an empty name merges a part
into its owner. So a field can be renamed, or a part wrapped in another, and files stay as they are.
All else is a setting or scratch, and comes from the agent and problem that a file is loaded on.
A kernel with no such list, as a rule is, keeps its arrays and every number that has changed, under
the names that `learner.variables` shows.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from rl_triad.compiled import Array, Block, is_kernel


@dataclass
class Entry:
    part: object
    field: str
    view: Array
    is_listed: bool
    names: list[str]
    """A part that is reached in several ways has several. It is written under the first."""

    @property
    def is_optional(self) -> bool:
        is_array = isinstance(getattr(self.part, self.field), np.ndarray | np.random.Generator)
        return not (self.is_listed or is_array)


def entries(block: Block) -> list[Entry]:
    found: dict[int, Entry] = {}
    for name, part, own, is_listed in _named(block.root, (), ()):
        if (view := block.fields(part).get(own)) is not None and view.size:
            entry = found.setdefault(view.ctypes.data, Entry(part, own, view, is_listed, []))
            entry.names.append(name)
    return list(found.values())


def _named(
    part: object, path: tuple[str, ...], above: tuple[object, ...]
) -> Iterator[tuple[str, object, str, bool]]:
    listed = getattr(part, "saved_as", None)
    for own, name in ({name: name for name in vars(part)} if listed is None else listed).items():
        value, onward = getattr(part, own), (*path, name) if name else path
        if isinstance(value, list) and value and is_kernel(value[0]):
            for k, item in enumerate(value):
                yield from _named(item, (*onward, str(k)), (*above, part))
        elif not is_kernel(value):
            yield ".".join(onward), part, own, listed is not None
        elif not any(value is other for other in above):
            yield from _named(value, onward, (*above, part))


def state_of(block: Block) -> dict[str, Array]:
    return {
        entry.names[0]: entry.view.copy()
        for entry in entries(block)
        if not (entry.is_optional and np.array_equal(entry.view, getattr(entry.part, entry.field)))
    }


def restore(block: Block, state: dict[str, Array], is_same_world: bool) -> None:
    for entry in entries(block):
        saved = next((state[name] for name in entry.names if name in state), None)
        is_of_world = all(name.startswith(("run.", "metrics.")) for name in entry.names)
        # With λ = 0, the learner that was saved may have had no trace to keep.
        can_lack = entry.is_optional or hasattr(entry.part, "remembers")
        if (is_of_world and not is_same_world) or (saved is None and can_lack):
            continue
        if saved is None or saved.shape != entry.view.shape:
            raise Misfit(entry.names[0])
        entry.view[...] = saved


class Misfit(ValueError):
    """A saved state lacks this entry, or has it in another shape."""
