"""Learners on disk: an npz file of plain arrays, with the agent as text. Nothing is pickled."""

import hashlib
import json
from typing import Any

import numpy as np

from rl_triad.agents.base import Agent
from rl_triad.agents.learner import Learner
from rl_triad.agents.registry import built_in_agents, parse
from rl_triad.settings.files import PathLike, read_arrays, replacing
from rl_triad.settings.notation import write

FORMAT = 1


def save_learner(learner: Learner, path: PathLike) -> None:
    arrays: dict[str, Any] = {}

    def set_aside(array: Any) -> str:
        name = f"array{len(arrays)}"
        if isinstance(array, np.ndarray):
            arrays[name] = array
        else:
            entries = array.tocoo()
            arrays[f"sparse_{name}"] = np.array([entries.data, entries.row, entries.col])
            arrays[f"shape_{name}"] = np.array(array.shape)
        return name

    header = {
        "format": FORMAT,
        "agent": write(learner.agent, set_aside),
        "problem": learner.problem.name,
        "seed": learner.seed,
    }
    arrays |= {f"state/{name}": value for name, value in learner.state().items()}
    arrays["weights"] = learner.weights
    header["digest"] = _digest(header, arrays)
    with replacing(path) as file:
        np.savez_compressed(file, learner=json.dumps(header), **arrays)


def load_learner(path: PathLike, problem: Any, agent: type[Agent] | None = None) -> Learner:
    """A saved learner, on `problem`. For an agent of your own, pass its class as `agent`."""
    header, arrays = read_arrays(path, "learner", FORMAT)
    if header.pop("digest", None) != _digest(header, arrays):  # Compiled code trusts its indices.
        raise ValueError(f"{path} has been edited; to start from other weights, use initial=")
    named = {name: array for name, array in arrays.items() if name.startswith("array")}
    for name in [name.removeprefix("sparse_") for name in arrays if name.startswith("sparse_")]:
        from scipy.sparse import csr_array

        data, *places = arrays[f"sparse_{name}"]
        named[name] = csr_array((data, np.array(places, int)), tuple(arrays[f"shape_{name}"]))
    known = built_in_agents()
    if agent is not None:
        if not (isinstance(agent, type) and issubclass(agent, Agent)):
            raise ValueError(f"agent must be the class of the saved learner, not {agent!r:.60}")
        known[agent.__name__] = agent
    if (name := header["agent"].partition("(")[0]) not in known:
        raise ValueError(f"{path} is of your own agent; pass its class, as in agent={name}")
    (settings,) = parse(header["agent"], known=known, arrays=named)
    learner = settings.start(problem, header["seed"])

    state = learner.state()
    saved = {name: arrays.get(f"state/{name}") for name in state}
    misfits = {name for name in state if getattr(saved[name], "shape", None) != state[name].shape}
    in_progress = {name for name in state if name.startswith("run.")}
    if misfits - in_progress:
        raise ValueError(
            f"{path} was saved on {header['problem']}, whose observations or actions differ from "
            f"those of {learner.problem.name}"
        )
    if misfits or header["problem"] != learner.problem.name:  # Its episode was in another world.
        saved |= {name: state[name] for name in in_progress} | {"updated_by_hand": True}
    learner.__setstate__(saved)
    return learner


def _digest(header: dict[str, Any], arrays: dict[str, Any]) -> str:
    digest = hashlib.sha256(json.dumps(header).encode())
    for name in sorted(arrays):
        digest.update(name.encode() + arrays[name].tobytes())
    return digest.hexdigest()
