"""`counterexample`: a search of small problems for one on which a rule diverges."""

import sys
from dataclasses import dataclass
from functools import partial
from itertools import product

import numpy as np

from rl_triad.diagnosis.method import Method
from rl_triad.diagnosis.prediction import one_agent
from rl_triad.diagnosis.sketches import END, Sketch, random_sketch
from rl_triad.learning.agent import Agent
from rl_triad.mdp import FiniteMDP, Outcomes
from rl_triad.problems import as_problem
from rl_triad.rules.linear import LinearRule, case_of
from rl_triad.rules.setup import Setup
from rl_triad.rules.trials import Unmoved
from rl_triad.settings import checks
from rl_triad.settings.characters import for_stdout
from rl_triad.settings.files import PathLike
from rl_triad.settings.text import aligned, counted

TRIES = 1500
SIZES = (1, 1), (2, 1), (3, 1), (3, 2), (4, 2), (2, 2)
"""(states, features), each searched in turn."""
EFFORT = 0.02, 0.3, 0.28, 0.2, 0.15, 0.05
PATIENCE = 25
"""After this many changes that get no nearer, the search starts afresh."""
LONGEST_RUN = 10_000_000

_OF_PROBLEM = ("features", "target", "behavior", "initial")


@dataclass(frozen=True, eq=False, repr=False)
class Counterexample:
    mdp: FiniteMDP
    """With its features, policies, γ and initial weights."""
    agent: Agent
    """With the λ that was asked for, and for action values the target."""
    tried: int
    eigenvalue: float
    """The least real part of any of A's."""
    is_exact: bool
    diverges_within: int | None
    """The steps within which a run of `agent` diverged. None if it had not by `LONGEST_RUN`."""

    def save(self, path: PathLike) -> None:
        self.mdp.save(path)

    def __repr__(self) -> str:
        mdp, X = self.mdp, np.asarray(self.mdp.features)
        head = (
            f"{self.agent} is unstable on this problem of {counted(mdp.states, 'state')} and "
            f"{counted(X.shape[1], 'feature')}, with γ = {mdp.gamma:g} and no rewards."
        )
        cells = [["state", "features", "action", "leads to", "target", "behavior"]]
        for row, (state, action) in enumerate(product(range(mdp.states), range(2))):
            features = ", ".join(f"{value:g}" for value in X[state])
            after = "the end" if mdp.terminated[row] else mdp.state_name(mdp.next_state[row])
            chances = (f"{mdp.policy(p)[state, action]:g}" for p in (mdp.target, mdp.behavior))
            first = ["", ""] if action else [mdp.state_name(state), features]
            cells.append([*first, mdp.action_name(action), after, *chances])
        run = (
            f"A run diverged within {self.diverges_within:,} steps."
            if self.diverges_within
            else f"A run had not yet diverged after {LONGEST_RUN:,} steps."
        )
        eigenvalue = f"{self.eigenvalue:.4g}" if self.is_exact else f"about {self.eigenvalue:.2g}"
        foot = f"Its mean update has an eigenvalue with real part {eigenvalue}. {run}"
        return for_stdout("\n\n".join([head, aligned(cells, (0, 1, 2, 3)), foot]))


class Search:
    """Climbs toward instability from random problems, the smallest first."""

    def __init__(
        self,
        agent: object,
        on_policy: bool = False,
        tabular: bool = False,
        lam: float | None = None,
        tries: int = TRIES,
        seed: int = 0,
    ) -> None:
        self.label, self.agent = one_agent(agent)
        if lam is not None:
            self.agent = self.agent.replace(lam=checks.checked("lam", checks.fraction, lam))
        for name in _OF_PROBLEM:
            if getattr(self.agent, name) is not None:
                raise ValueError(f"the search chooses {name}, so leave the agent's unset")
        self.on_policy = checks.checked("on_policy", checks.switch, on_policy)
        self.tabular = checks.checked("tabular", checks.switch, tabular)
        self.tries = checks.checked("tries", checks.whole(1, 10**7), tries)
        self._rng = np.random.default_rng(checks.checked("seed", checks.whole(0), seed))
        self._growths: dict[bytes, float] = {}

    @property
    def tried(self) -> int:
        """How many different problems."""
        return len(self._growths)

    @property
    def failure(self) -> str:
        kind = "on-policy " * self.on_policy + "tabular " * self.tabular
        return (
            f"No counterexample for {self.agent} among {self.tried:,} {kind}problems "
            f"of up to {max(SIZES)[0]} states. That is no proof that it is stable."
        )

    def run(self) -> Counterexample | None:
        for size, share in zip(SIZES, np.cumsum(EFFORT), strict=True):
            if found := self._climb(*size, round(share * self.tries)):
                return self._described(self._shrunk(found))
        return None

    def _climb(self, states: int, features: int, until: int) -> Sketch | None:
        rng, best, stalled = self._rng, None, 0
        for _ in range(3 * (until - self.tried)):  # The smallest sizes soon run out of new ones.
            if self.tried >= until:
                break
            if best is None or stalled > PATIENCE:
                sketch, best, stalled = random_sketch(states, features, rng), None, 0
            else:
                sketch = best
                for _ in range(rng.integers(1, 4)):
                    name = str(rng.choice(["after", "features", "features", "target", "behavior"]))
                    place = tuple(rng.integers(getattr(sketch, name).shape))
                    sketch = sketch.changed(name, place, rng.choice(sketch.choices()[name]))
            if self._growth(sketch) > 0:
                return sketch
            stalled += 1
            if best is None or self._growth(sketch) > self._growth(best):
                best, stalled = sketch, 0
        return None

    def _shrunk(self, sketch: Sketch) -> Sketch:
        """The smallest, then quick to diverge, and then as round as leaves it so."""
        while True:
            while self._growth(sketch) < 0.02:
                faster = max(sketch.neighbours(), key=self._growth)
                if self._growth(faster) < 1.05 * self._growth(sketch):
                    break
                sketch = faster
            smaller = max(sketch.smaller(), key=self._growth, default=None)
            if smaller is None or self._growth(smaller) <= 0:
                break
            sketch = smaller
        enough = min(0.01, self._growth(sketch) / 2)
        while rounder := next((s for s in sketch.rounder() if self._growth(s) > enough), None):
            sketch = rounder
        return sketch

    def _problem(self, sketch: Sketch) -> tuple[FiniteMDP, Agent]:
        states = len(sketch.after)
        behavior = np.column_stack([1 - sketch.behavior, sketch.behavior]).round(9)
        target = np.column_stack([1 - sketch.target, sketch.target]).round(9)
        features = np.eye(states) if self.tabular else sketch.features
        outcomes = Outcomes(
            np.arange(states)[:, None],
            np.arange(2),
            np.maximum(sketch.after, 0),
            reward=0.0,
            terminated=sketch.after == END,
        )
        mdp = FiniteMDP.from_outcomes(
            states, 2, outcomes, start=0, features=features, behavior=behavior,
            target=behavior if self.on_policy else target,
            gamma=sketch.gamma.item() if self.agent.gamma is None else self.agent.gamma,
            initial=np.arange(1.0, 1 + features.shape[1]),
            state_names=list("ABCD"[:states]), action_names=["left", "right"],
        )  # fmt: skip
        if self.agent.learns_action_values(as_problem(mdp)):
            return mdp, self.agent.replace(
                target=tuple(map(tuple, np.asarray(mdp.target).tolist()))
            )
        return mdp, self.agent

    def _method(self, mdp: FiniteMDP, agent: Agent) -> Method:
        setup = Setup(agent, as_problem(mdp))
        return Method(self.label, partial(_linear_rule, setup))

    def _growth(self, sketch: Sketch) -> float:
        """How fast the mean update grows at the usual α: positive only if it surely does."""
        parts = [sketch.after, sketch.behavior, sketch.gamma]
        parts += [sketch.target] * (not self.on_policy) + [sketch.features] * (not self.tabular)
        key = b"/".join(part.tobytes() for part in parts)
        if key not in self._growths:
            self._growths[key] = self._measured(sketch)
        return self._growths[key]

    def _measured(self, sketch: Sketch) -> float:
        if not (self.tabular or sketch.features.any()):
            return -np.inf
        method = self._method(*self._problem(sketch))
        if not (scale := np.abs(method.task.C).max()):
            return -np.inf
        try:
            least = method.least_eigenvalue[0]
        except Unmoved:
            return -np.inf
        if least > -1e-6 * scale or method.stable:
            return -max(abs(least) / scale, 1e-9) if least else -np.inf
        chain = method.task.chain
        largest_rho = (chain.target / np.maximum(chain.behavior, 1e-9)).max()
        return -least / method.rule.setup.coding.squared_norm * min(1, 7 / largest_rho)

    def _described(self, sketch: Sketch) -> Counterexample:
        mdp, agent = self._problem(sketch)
        method, learner = self._method(mdp, agent), agent.start(mdp)
        steps, done = 1000, 0
        while steps <= LONGEST_RUN and not learner.learn(steps=steps - done).diverged:
            steps, done = 10 * steps, steps
        least, within = method.least_eigenvalue[0], steps if learner.diverged else None
        return Counterexample(mdp, agent, self.tried, least, method.is_exact, within)


def _linear_rule(setup: Setup) -> LinearRule:
    return LinearRule(setup, case_of(setup, "counterexample", samples=10_000))


def counterexample(
    agent: object,
    *,
    on_policy: bool = False,
    tabular: bool = False,
    lam: float | None = None,
    tries: int = TRIES,
    seed: int = 0,
) -> Counterexample | None:
    """A small problem with round numbers on which the agent diverges at any step size.

    `on_policy`, `tabular` and `lam` restrict the search. If none of about `tries` problems will do,
    it says so on standard error and returns None, which is no proof.
    """
    search = Search(agent, on_policy, tabular, lam, tries, seed)
    if (found := search.run()) is None:
        print(for_stdout(search.failure), file=sys.stderr)
    return found
