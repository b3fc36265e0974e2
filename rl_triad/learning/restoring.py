"""Opening a saved learner on a problem."""

from collections.abc import Mapping

import numpy as np

from rl_triad.compiled import Array
from rl_triad.learning import format_1, naming, saving
from rl_triad.learning.agent import Agent
from rl_triad.learning.learner import Learner
from rl_triad.learning.schema import Misfit
from rl_triad.problems import as_problem
from rl_triad.settings.files import PathLike


def load_learner(
    source: PathLike | bytes,
    problem: object,
    agent: Agent | type[Agent] | None,
    known: Mapping[str, type[Agent]],
) -> Learner:
    header, arrays = saving.read(source)
    name = "the learner" if isinstance(source, bytes) else str(source)
    settings, problem = _agent(name, header, arrays, agent, known), as_problem(problem)
    if header["format"] == 1:
        settings = format_1.with_old_defaults(settings, problem)
    learner, state = settings.start(problem, header["seed"]), saving.state_in(arrays)
    try:
        if header["format"] == 1:
            header, state = format_1.migrated(header, state, learner)
        if header["spaces"] != saving.spaces_of(learner.problem):
            raise Misfit
        is_same_world = (
            learner.problem.model is not None and header["world"] == learner.problem.signature
        )
        learner.restore(state, is_same_world)
    except Misfit:
        if agent is not None and header.get("spaces") == saving.spaces_of(learner.problem):
            raise ValueError(f"{name} was saved by another agent than {learner.agent}") from None
        raise ValueError(
            f"{name} was saved on {header['problem']}, whose observations or actions differ from "
            f"those of {learner.problem.name}"
        ) from None
    return learner


def _agent(
    name: str,
    header: saving.Header,
    arrays: dict[str, Array],
    given: object,
    known: Mapping[str, type[Agent]],
) -> Agent:
    if isinstance(given, Agent):
        return given
    if given is not None:
        if not (isinstance(given, type) and issubclass(given, Agent)):
            raise ValueError(
                f"agent must be the saved learner's agent or its class, not {given!r:.60}"
            )
        known = {**known, given.__name__: given}
    if (kind := header["agent"].partition("(")[0]) not in known:
        raise ValueError(f"{name} is of your own agent; pass its class, as in agent={kind}")
    named = {key: array for key, array in arrays.items() if key.startswith("array")}
    for key in [key.removeprefix("sparse_") for key in arrays if key.startswith("sparse_")]:
        from scipy.sparse import csr_array

        data, *places = arrays[f"sparse_{key}"]
        named[key] = csr_array((data, np.array(places, int)), tuple(arrays[f"shape_{key}"]))
    try:
        if header.get("has_functions"):
            raise ValueError("a function cannot be saved")
        return naming.parse_saved(header["agent"], known, named)
    except ValueError as error:
        raise ValueError(
            f"{name} has settings of your own ({error}); pass agent={header['agent']:.200}"
        ) from None
