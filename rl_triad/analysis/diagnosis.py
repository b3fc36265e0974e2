"""`diagnose`: whether each method converges on a finite problem, with no sampling."""

import dataclasses
from collections.abc import Callable, Iterator, Mapping
from functools import cached_property, partial
from typing import Any

import numpy as np

from rl_triad.analysis import mean_updates as means
from rl_triad.analysis.stability import Stability, second_moment_growth
from rl_triad.analysis.task import Chain, Task
from rl_triad.approximation.features import Features, Table, check_features
from rl_triad.approximation.features.finite import matrix_coding
from rl_triad.approximation.features.initial import starting_weights
from rl_triad.compiled import Floats
from rl_triad.planning.operators import discount
from rl_triad.problems import as_problem
from rl_triad.settings import checks
from rl_triad.settings.names import find, unknown

MAX_WEIGHTS = 2000
MAX_TRACED = 50_000_000
"""With λ above 0, states × weights numbers are held at once."""
CHEAP_SCAN = 100_000
"""Up to this many states × weights, λ is scanned unasked."""


def diagnose(
    problem: Any,
    *,
    lam: Any = 0.0,
    gamma: Any = None,
    features: Any = None,
    target: Any = None,
    behavior: Any = None,
    eta: float = 1.0,
    initial: Any = None,
    values: str | None = None,
    greedy: Any = None,
    beta: float = 1.0,
    interest: Any = 1.0,
    followon_decay: float | None = None,
    seed: int = 0,
) -> "Diagnosis":
    """Predict which methods converge, and to what. Settings left unset come from the problem.

    `values="q"` is for action values. `greedy`, a policy that takes one action in each state, asks
    about Q-learning while its greedy policy is that one. `seed` picks a problem's draws.
    """
    resolved = as_problem(problem).for_seed(checks.checked("seed", checks.whole(0), seed))
    mdp = resolved.mdp
    if mdp is None:
        raise ValueError(f"{resolved.name} has no finite model, so it cannot be diagnosed exactly")
    own = checks.checked("features", check_features, features)
    chosen = next(option for option in (own, mdp.features, Table()) if option is not None)
    usual = "q" if greedy is not None or getattr(chosen, "ndim", 2) == 3 else "v"
    of_actions = checks.checked("values", checks.one_of("v", "q"), values or usual) == "q"
    if greedy is not None:
        if target is not None or not of_actions:
            raise ValueError("greedy is the target of action values; leave target and values unset")
        target = greedy

    behavior = mdp.behavior if behavior is None else behavior
    if target is None:
        target = behavior if mdp.target is None else mdp.target
    pi = mdp.policy(target, "target")
    b = mdp.following(pi, of_actions) if behavior is None else mdp.policy(behavior, "behavior")
    mdp.check_coverage(b, pi)
    if greedy is not None and (pi[~mdp.terminal].max(1) < 1).any():
        raise ValueError("greedy must take one action in each state")
    chain = Chain(mdp, pi, b, of_actions, resolved.limit)

    if isinstance(chosen, Features) and not chosen.is_linear:
        raise ValueError(f"diagnose is for linear features, and {type(chosen).__name__} is not")
    make = chosen.coding if isinstance(chosen, Features) else partial(matrix_coding, chosen)
    coding = make(resolved.observations, mdp.actions if of_actions else None)
    if coding.size > MAX_WEIGHTS:
        raise ValueError(
            f"diagnose is for at most {MAX_WEIGHTS:,} weights, not {coding.size:,}; give features. "
            "With a table, TD is stable in expectation"
        )

    def spread(name: str, value: Any, check: Any = checks.fractions) -> Floats:
        if np.shape(value := checks.checked(name, check, value)) not in ((), (mdp.states,)):
            raise ValueError(f"{name} must be one number, or one for each of {mdp.states} states")
        return chain.spread(value)

    gamma = discount(mdp, None) if gamma is None else gamma
    task = Task(chain, chain.feature_matrix(chosen), spread("gamma", gamma), spread("lam", lam))
    if abs(task.X).max() > 1e50:
        raise ValueError("features must be at most 1e50 in size")
    if not task.C.any():
        raise ValueError("features are zero in every state that the behaviour visits")
    if task.lam.any() and np.prod(task.X.shape) > MAX_TRACED:
        raise ValueError(f"with lam above 0, states × weights must be at most {MAX_TRACED:,}")
    spread("interest", interest, checks.non_negatives)
    initial = checks.checked("initial", checks.optional(checks.numbers), initial)
    return Diagnosis(
        resolved.name,
        task,
        starting_weights(initial, coding.shape, mdp, own, of_actions).ravel(),
        checks.checked("eta", checks.positive, eta),
        checks.checked("beta", checks.non_negative, beta),
        interest,
        checks.checked("followon_decay", checks.optional(checks.fraction), followon_decay),
    )


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Diagnosis(Mapping[str, Stability]):
    """By method name, its `Stability`. Each part is worked out when it is first asked for."""

    problem: str
    task: Task
    initial: Floats
    eta: float
    beta: float
    interest: Any
    followon_decay: float | None

    @cached_property
    def _methods(self) -> dict[str, Callable[[Task], means.MeanUpdate]]:
        methods: dict[str, Any] = {
            "TD": means.td,
            "TrueOnlineTD": means.td,
            "GTD2": partial(means.gtd2, eta=self.eta),
            "ProximalGTD2": partial(means.proximal_gtd2, eta=self.eta),
            "TDC": partial(means.tdc, eta=self.eta),
            "TDRC": partial(means.tdrc, eta=self.eta, beta=self.beta),
            "HTD": partial(means.htd, eta=self.eta),
            "ETD": partial(means.etd, interest=self.interest, followon_decay=self.followon_decay),
            "VTrace": means.vtrace,
            "TreeBackupTD": means.tree_backup,
            "LSTD": means.lstd,
            "ResidualGradient": means.residual_gradient,
            "ResidualGradient(double_sampled=True)": partial(
                means.residual_gradient, double_sampled=True
            ),
            "GradientMonteCarlo": means.monte_carlo,
        }
        chain = self.task.chain
        if chain.of_actions and (chain.target[~chain.mdp.terminal].max(1) == 1).all():
            methods["QLearning"] = means.tree_backup  # Watkins's cut, for a deterministic target.
        return methods

    @cached_property
    def _found(self) -> dict[str, Stability]:
        return {}

    def __getitem__(self, name: str) -> Stability:
        known = find(name, self._methods)
        if known is None:
            raise KeyError(unknown(name, self._methods, "method"))
        if known not in self._found:
            self._found[known] = self._stability(known, self.task, self.initial)
        return self._found[known]

    def __iter__(self) -> Iterator[str]:
        return iter(self._methods)

    def __len__(self) -> int:
        return len(self._methods)

    def __contains__(self, name: object) -> bool:
        return find(str(name), self._methods) is not None

    def _stability(self, name: str, task: Task, initial: Floats) -> Stability:
        try:
            update = self._methods[name](task)
        except ValueError:  # Undiscounted sums that never end: whatever it tracks grows for ever.
            update = means.MeanUpdate(0 * task.C, task.basis[1].sum(1))
        return Stability(name, task, update, initial)

    def td_at(self, **changes: Any) -> Stability:
        """TD with another `gamma` or `lam`."""
        spread: dict[str, Any] = {
            name: self.task.chain.spread(value) for name, value in changes.items()
        }
        return self._stability("TD", dataclasses.replace(self.task, **spread), self.initial)

    @cached_property
    def legs(self) -> dict[str, bool]:
        """Which of the triad's three are present."""
        task = self.task
        sharing = np.asarray((task.X != 0).sum(0)).max() > 1
        return {
            "function approximation": bool(sharing),
            "bootstrapping": bool((task.gamma * (1 - task.lam)).any()),
            "off-policy": task.chain.is_off_policy,
        }

    @cached_property
    def without(self) -> dict[str, bool]:
        """Whether TD is stable with each leg removed: by a table, by λ = 1, or on-policy."""
        task, chain = self.task, self.task.chain
        states = len(chain.visited)
        # Too large to check, the first two are stable by theorem wherever the values are finite.
        by_theorem = bool(np.isfinite(self["TD"].best_error))
        on_policy = dataclasses.replace(chain, behavior=chain.target)
        kept = np.searchsorted(chain.visited, on_policy.visited)
        followed = Task(on_policy, task.X[kept], task.gamma[kept], task.lam[kept])
        with_table = by_theorem
        if states <= 500:
            table = dataclasses.replace(task, X=np.eye(states))
            with_table = self._stability("TD", table, np.zeros(states)).stable
        following = not followed.C.any() or self._stability("TD", followed, self.initial).stable
        return {
            "function approximation": with_table,
            "bootstrapping": self.td_at(lam=1.0).stable if self._is_cheap else by_theorem,
            "off-policy": following,
        }

    @property
    def _is_cheap(self) -> bool:
        return bool(np.prod(self.task.X.shape) <= CHEAP_SCAN)

    @cached_property
    def stable_lambdas(self) -> list[tuple[float, float]]:
        """The ranges of λ in which TD is stable. One narrower than 0.02 may be missed."""
        return self._ranges("lam")

    @cached_property
    def stable_gammas(self) -> list[tuple[float, float]]:
        return self._ranges("gamma")

    def _ranges(self, name: str) -> list[tuple[float, float]]:
        def is_stable(value: float) -> bool:
            return self.td_at(**{name: value}).stable

        grid = np.linspace(0, 1, 51).tolist()
        verdicts = list(map(is_stable, grid))
        edges = [0.0] * verdicts[0]
        for k in np.flatnonzero(np.diff(verdicts)):
            low, high = grid[k], grid[k + 1]
            for _ in range(22):
                middle = (low + high) / 2
                low, high = (middle, high) if is_stable(middle) == verdicts[k] else (low, middle)
            edges.append(low if verdicts[k] else high)
        edges += [1.0] * verdicts[-1]
        return list(zip(edges[::2], edges[1::2], strict=True))

    @cached_property
    def error_bound(self) -> float | None:
        """Tsitsiklis and Van Roy's bound on TD's RMSVE, for on-policy data and one γ below 1."""
        task = self.task
        gamma, lam = task.gamma[0], task.lam[0]
        is_plain = not (np.ptp(task.gamma) or np.ptp(task.lam)) and task.chain.limit is None
        if task.chain.is_off_policy or gamma == 1 or not is_plain:
            return None
        kappa = gamma * (1 - lam) / (1 - gamma * lam)
        return float(self["TD"].best_error / np.sqrt(1 - kappa**2))

    @cached_property
    def followon_growth(self) -> float:
        """How fast the second moment of ETD's follow-on trace grows. Below 1, it stays finite."""
        task, beta = self.task, self.followon_decay
        return second_moment_growth(
            task.chain, task.gamma if beta is None else 0 * task.gamma + beta
        )

    @property
    def followon_variance_is_finite(self) -> bool:
        return self.followon_growth < 1 - 1e-12

    @cached_property
    def trace_variance_is_finite(self) -> bool:
        """For the trace of TD(λ) and its relatives, which multiplies γλρ."""
        task = self.task
        return second_moment_growth(task.chain, task.gamma * task.lam) < 1 - 1e-12

    @property
    def verdict(self) -> str:
        """The findings in plain words."""
        from rl_triad.analysis.verdict import verdict

        return verdict(self, scans=self._is_cheap)

    def as_dict(self) -> dict[str, Any]:
        from rl_triad.analysis.verdict import as_dict

        return as_dict(self, scans=self._is_cheap)

    def __repr__(self) -> str:
        return self.verdict
