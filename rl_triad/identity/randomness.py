"""Finding the random generators in someone's objects, and giving each run its own streams."""

import contextlib
import gc
import random
import sys
from collections.abc import Callable, Iterable, Iterator
from types import FunctionType, ModuleType
from typing import Any

import numpy as np
from gymnasium import Space

_GENERATORS = (np.random.Generator, np.random.BitGenerator, np.random.RandomState, random.Random)
_NUMBERS = frozenset({bool, int, float})


def is_generator(value: object) -> bool:
    torch = sys.modules.get("torch")
    kinds = (*_GENERATORS, torch.Generator) if hasattr(torch, "Generator") else _GENERATORS  # type: ignore[union-attr]
    return issubclass(type(value), kinds) and not isinstance(value, random.SystemRandom)


def generators_in(
    root: object, beside: Iterable[object] = (), also: type | tuple[()] = ()
) -> list[object]:
    """Those that `root` holds. Instances of `also` are taken for generators too."""
    return held_by(root, lambda v: is_generator(v) or issubclass(type(v), also), map(id, beside))


def held_by(
    root: object, is_wanted: Callable[[object], bool], beside: Iterable[int] = ()
) -> list[object]:
    """However deeply, other than through what is wanted, the ids `beside`, code or modules."""
    found, seen, queue = [], {id(root), *beside}, [root]
    for value in queue:
        if is_wanted(value):
            found.append(value)
        elif not isinstance(value, type | ModuleType):
            if isinstance(value, Space):
                _ = value.np_random  # It is made on first use.
            if isinstance(value, FunctionType):
                parts = [value.__closure__, value.__defaults__]
            else:
                parts = gc.get_referents(value)
            for part in parts:
                if type(part) not in _NUMBERS and id(part) not in seen:
                    seen.add(id(part))
                    queue.append(part)
    return found


def seed_all(generators: Iterable[object], seeds: np.random.SeedSequence) -> None:
    """Restart each in place, on a stream of its own."""
    for generator in generators:
        (own,) = seeds.spawn(1)
        words = own.generate_state(4)
        match generator:
            case np.random.Generator():
                _set_state(generator, type(generator.bit_generator)(own).state)
            case np.random.BitGenerator():
                generator.state = type(generator)(own).state
            case np.random.RandomState():
                generator.seed(words)
            case random.Random():
                generator.seed(words.tobytes())
            case _:
                generator.manual_seed(int(words[0]))  # type: ignore[attr-defined]


def global_generators() -> list[object]:
    """Those that Python code draws from without holding one."""
    found: list[object] = [random.random.__self__, np.random.random.__self__]  # type: ignore[attr-defined]
    torch = sys.modules.get("torch")
    return found + ([torch.default_generator] if hasattr(torch, "default_generator") else [])  # type: ignore[union-attr]


def states_of(generators: Iterable[Any]) -> list[object]:
    states: list[object] = []
    for generator in generators:
        generator = getattr(generator, "bit_generator", generator)
        if isinstance(generator, np.random.BitGenerator):
            states.append(generator.state)
        else:
            states.append((getattr(generator, "getstate", None) or generator.get_state)())
    return states


def set_states(generators: Iterable[object], states: Iterable[object]) -> None:
    for generator, state in zip(generators, states, strict=False):
        _set_state(generator, state)


def _set_state(generator: Any, state: Any) -> None:
    generator = getattr(generator, "bit_generator", generator)
    if isinstance(generator, np.random.BitGenerator):
        generator.state = state
    else:
        (getattr(generator, "setstate", None) or generator.set_state)(state)


@contextlib.contextmanager
def seeded(generators: list[object], seeds: np.random.SeedSequence) -> Iterator[None]:
    """Seed generators that outlive the run, and put them back afterwards."""
    states = states_of(generators)
    seed_all(generators, seeds)
    try:
        yield
    finally:
        set_states(generators, states)
