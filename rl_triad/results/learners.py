"""The learners that a study keeps: in its folder, or else in memory."""

import contextlib
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from rl_triad.agents import Agent, built_in_agents
from rl_triad.envs import catalog
from rl_triad.identity import copies
from rl_triad.learning import restoring, saving
from rl_triad.problems import Problem, as_problem
from rl_triad.results.records import Setting
from rl_triad.settings.files import replacing
from rl_triad.settings.notation import parse_call


@dataclass
class Learners:
    """A run has a file for each budget that it has finished, and one for where it has got to."""

    folder: Path | None
    problem: Problem | str
    agents: dict[str, object] = field(default_factory=dict)
    """By key, where the study was run in this process."""
    held: dict[tuple[str, int], bytes] = field(default_factory=dict)

    def put(self, key: str, seed: int, content: bytes) -> None:
        if self.folder is None:
            self.held[key, seed] = content
            return
        with replacing(self._path(key, seed)) as file:
            file.write(content)
        self._path(f"{key}_unfinished", seed).unlink(missing_ok=True)

    def get(self, key: str, seed: int) -> bytes | None:
        with contextlib.suppress(FileNotFoundError):
            return (
                self.held.get((key, seed))
                if self.folder is None
                else self._path(key, seed).read_bytes()
            )
        return None

    def has(self, key: str, seed: int) -> bool:
        return (key, seed) in self.held or (
            self.folder is not None and self._path(key, seed).exists()
        )

    def of_lineage(self, lineage: str, seed: int | str = "*") -> list[Path]:
        """Those of any budget."""
        return sorted(self.folder.glob(f"learners/{lineage}/{seed}/*.npz")) if self.folder else []

    def _path(self, key: str, seed: int) -> Path:
        assert self.folder is not None
        lineage, _, budget = key.partition("-")
        return self.folder / "learners" / lineage / str(seed) / f"{budget}.npz"

    def open(self, setting: Setting, seed: int, problem: object, agent: Any) -> object:
        if (content := self.get(setting.key, seed)) is None:
            raise ValueError(f'{setting.label} was not kept; run the study with keep="learners"')
        agent = agent or self.agents.get(setting.key)
        found = self._problem() if problem is None else as_problem(problem)
        arrays = saving.read(content)[1]
        if "pickle" not in arrays:
            if found.model is None and problem is None:  # Learners must not share one environment.
                found = as_problem(found.make_env())
            own = agent if isinstance(agent, Agent | type) else None
            return restoring.load_learner(content, found, own, built_in_agents())
        if agent is None:
            raise ValueError(
                f"{setting.label} is in plain Python, so it was pickled, and opening it runs code; "
                "if you trust this folder, pass its class as agent="
            )
        env = found.make_env()
        return copies.loads(arrays["pickle"].tobytes(), [*copies.wrappers(env), env.unwrapped])[0]

    def _problem(self) -> Problem:
        """A folder may name only a built-in problem or a plain id, and so none of its own code."""
        if isinstance(self.problem, Problem):
            return self.problem
        name = parse_call(self.problem).target
        is_id = re.fullmatch(r"[\w/-]+-v\d+", name)
        if not (is_id or (name in catalog.PROBLEMS and name != "FiniteMDP")):
            raise ValueError(f"pass the problem, {self.problem}, as problem=")
        return as_problem(self.problem)
