"""Learners on disk: an npz file of plain arrays, with the agent as text. Nothing is pickled."""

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
    with replacing(path) as file:
        np.savez_compressed(file, learner=json.dumps(header), weights=learner.weights, **arrays)


def load_learner(path: PathLike, problem: Any, agent: type[Agent] | None = None) -> Learner:
    """A saved learner, on `problem`. For an agent of your own, pass its class as `agent`."""
    header, arrays = read_arrays(path, "learner", FORMAT)
    named = {name: array for name, array in arrays.items() if name.startswith("array")}
    for name in [name.removeprefix("sparse_") for name in arrays if name.startswith("sparse_")]:
        from scipy.sparse import csr_array

        data, *places = arrays[f"sparse_{name}"]
        named[name] = csr_array((data, np.array(places, int)), tuple(arrays[f"shape_{name}"]))
    known = built_in_agents() | ({agent.__name__: agent} if agent else {})
    (settings,) = parse(header["agent"], known=known, arrays=named)
    learner = settings.start(problem, header["seed"])

    state = learner.state()
    is_same_problem = header["problem"] == learner.problem.name
    for name, fresh in state.items():
        saved = arrays.get(f"state/{name}")
        fits = saved is not None and saved.shape == fresh.shape
        if name.startswith("run.") and not (fits and is_same_problem):
            state["updated_by_hand"] = True  # The episode in progress was in another world.
        elif not fits:
            raise ValueError(
                f"{path} was saved on {header['problem']}, whose observations or actions differ "
                f"from those of {learner.problem.name}"
            )
        elif state[name] is not True:
            state[name] = saved
    learner.__setstate__(state)
    return learner
