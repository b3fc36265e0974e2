"""Each linear method's update in expectation: u ← u + α(g − Gu), where u is w, or w and then h."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from rl_triad.analysis.task import Task, dense
from rl_triad.compiled import Floats
from rl_triad.planning.chains import discounted_sum
from rl_triad.planning.linear import solve_chain


class MeanUpdate(NamedTuple):
    G: Floats
    g: Floats
    extragradient: bool = False
    """The direction is taken again from a trial step."""
    at_once: bool = False
    """The method solves Gu = g rather than stepping toward it."""


def td(task: Task) -> MeanUpdate:
    return MeanUpdate(*task.td)


def lstd(task: Task) -> MeanUpdate:
    return MeanUpdate(*task.td, at_once=True)


def _with_h(task: Task, w_on_w: bool, h_on_w: Floats, h_on_h: Floats, eta: float) -> MeanUpdate:
    """Δw = (b − Aw, if `w_on_w`) − h_on_w·h, and Δh = η(b − Aw − h_on_h·h)."""
    A, b = task.td
    G = np.block([[w_on_w * A, h_on_w], [eta * A, eta * h_on_h]])
    return MeanUpdate(G, np.concatenate([w_on_w * b, eta * b]))


def gtd2(task: Task, eta: float = 1.0) -> MeanUpdate:
    return _with_h(task, False, -task.td[0].T, task.C, eta)


def proximal_gtd2(task: Task, eta: float = 1.0) -> MeanUpdate:
    return gtd2(task, eta)._replace(extragradient=True)


def tdrc(task: Task, eta: float = 1.0, beta: float = 1.0) -> MeanUpdate:
    return _with_h(task, True, task.C - task.td[0].T, task.C + beta * np.eye(len(task.C)), eta)


def tdc(task: Task, eta: float = 1.0) -> MeanUpdate:
    return tdrc(task, eta, beta=0.0)


def htd(task: Task, eta: float = 1.0) -> MeanUpdate:
    chain = task.chain
    P = chain.links(chain.behavior)
    own, _ = task.system(chain.d, task.X - task.onward(P), 0 * chain.r, P)
    return _with_h(task, True, (own - task.td[0]).T, own.T, eta)


def emphasis(task: Task, interest: Any = 1.0, followon_decay: float | None = None) -> Floats:
    chain = task.chain
    wanted = chain.d * chain.spread(interest)
    decay = task.gamma if followon_decay is None else np.full(len(wanted), followon_decay)
    # f = (I − ΓPᵀ)⁻¹(d∘i), which is finite when the sums along P are.
    discounted_sum(chain.P, decay, np.ones(len(wanted)), chain.ends, chain.name)
    followon = solve_chain(sparse.diags_array(decay) @ chain.P.T, wanted)
    return task.lam * wanted + (1 - task.lam) * followon


def etd(task: Task, interest: Any = 1.0, followon_decay: float | None = None) -> MeanUpdate:
    weights = emphasis(task, interest, followon_decay)
    return MeanUpdate(*task.system(weights, task.differences, task.chain.r, task.chain.P))


def cut_traces(task: Task, weights: Floats) -> MeanUpdate:
    """TD whose trace passes along each action by `weights`, and not by the target's probability."""
    chain = task.chain
    return MeanUpdate(*task.system(chain.d, task.differences, chain.r, chain.links(weights)))


def tree_backup(task: Task) -> MeanUpdate:
    return cut_traces(task, task.chain.behavior * task.chain.target)


def vtrace(task: Task, rho_bar: float = 1.0, c_bar: float = 1.0) -> MeanUpdate:
    """For action values, where no ratio multiplies δ, this is Retrace."""
    chain = task.chain
    traced = np.minimum(c_bar * chain.behavior, chain.target)
    if chain.of_actions:
        return cut_traces(task, traced)
    counted = np.minimum(rho_bar * chain.behavior, chain.target)
    total = sparse.diags_array(counted.sum(1)[chain.visited])
    differences = total @ task.X - task.onward(chain.links(counted))
    r = chain.mean(chain.mdp.mean_reward, counted)
    return MeanUpdate(*task.system(chain.d, differences, r, chain.links(traced)))


def residual_gradient(task: Task, double_sampled: bool = False) -> MeanUpdate:
    chain, differences = task.chain, task.differences
    if double_sampled:
        weighted = (sparse.diags_array(chain.d) @ differences).T
        return MeanUpdate(dense(weighted @ differences), weighted @ chain.r)
    across = task.weighted(chain.d, task.onward(chain.P))
    arriving = task.weighted(task.gamma**2 * (chain.P.T @ chain.d), task.X)
    paid_onward = chain.d @ task.onward(chain.links(chain.target, by_reward=True))
    return MeanUpdate(
        task.C - across - across.T + arriving, task.weighted(chain.d, chain.r) - paid_onward
    )


def monte_carlo(task: Task) -> MeanUpdate:
    return MeanUpdate(task.C, task.weighted(task.chain.d, task.values))
