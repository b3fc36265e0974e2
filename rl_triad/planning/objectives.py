"""What is to be made the most of: the arguments that `solve` and `evaluate` share."""

from rl_triad.mdp import FiniteMDP
from rl_triad.planning.operators import discount
from rl_triad.settings import checks

OBJECTIVES = ("discounted", "total", "average")


def posed(mdp: FiniteMDP, horizon: int | None, minimize: bool | None = None) -> FiniteMDP:
    """The model with this horizon. Not to `minimize` costs is to report them as rewards."""
    if horizon is not None:
        mdp = mdp.with_defaults(horizon=horizon)
    if checks.checked("minimize", checks.optional(checks.switch), minimize) in (None, mdp.costs):
        return mdp
    return mdp.with_defaults(costs=True) if minimize else mdp.in_rewards()


def objective_and_discount(
    mdp: FiniteMDP, objective: str | None, gamma: float | None
) -> tuple[str, float]:
    objective = checks.checked("objective", checks.optional(checks.one_of(*OBJECTIVES)), objective)
    if objective in ("total", "average"):
        if gamma not in (None, 1):
            raise ValueError(f"the {objective} objective has no discount; leave gamma unset")
        gamma = 1.0
    if objective == "average" and mdp.time_limit:
        raise ValueError("the average objective is of the long run, and so takes no horizon")
    gamma = discount(mdp, gamma)
    if objective == "discounted" and gamma == 1:
        raise ValueError("the discounted objective needs a gamma below 1")
    return objective or ("total" if gamma == 1 else "discounted"), gamma


def without_horizon(mdp: FiniteMDP, user: str) -> FiniteMDP:
    if mdp.time_limit:
        raise ValueError(
            f"{user} has one value for each state, but with a horizon the values depend on the "
            "step; mdp.unrolled() puts the step in the state"
        )
    return mdp
