"""Large models of the kinds that solvers meet, for timing them."""

import numpy as np
from scipy import stats

from rl_triad.mdp import FiniteMDP, Outcomes, maze


def _model(after, chance, reward):
    """`after[s, a, k]` is reached with `chance`; `reward[s, a]` is paid."""
    states, actions, _ = after.shape
    state, action, _ = np.indices((states, actions, 1), sparse=True)
    reward = np.broadcast_to(reward, (states, actions))[..., None]
    outcomes = Outcomes(state, action, after, chance, reward)
    return FiniteMDP.from_outcomes(states, actions, outcomes)


def grid(side, goal):
    cells = np.full((side, side), ".")
    cells[0, 0], cells[goal, goal] = "S", "G"
    return maze(["".join(row) for row in cells], slip=0.2, step_reward=-1)


def forest(ages):
    """Wait, at the risk of fire, or cut."""
    after, reward = np.zeros((ages, 2, 2), int), np.zeros((ages, 2))
    after[:, 0, 1] = np.arange(1, ages + 1).clip(max=ages - 1)
    reward[1:, 1], reward[-1] = 1, (4, 2)
    return _model(after, [[0.1, 0.9], [0.5, 0.5]], reward)


def inventory(levels, orders=30, demands=25):
    chance = stats.poisson(9).pmf(range(demands))
    chance /= chance.sum()
    order = np.arange(orders)
    stock = np.add.outer(np.arange(levels), order).clip(max=levels - 1)
    sold = np.minimum(stock[..., None], np.arange(demands))
    profit = 8 * sold @ chance - 0.05 * stock - 2 * order - 20 * (order > 0)
    return _model(stock[..., None] - sold, chance, profit)


def tandem(side, count=2, arrival=0.3):
    """Queues in a line, and one server to send to any of them."""
    shape = (side,) * count
    lengths = np.indices(shape).reshape(count, -1).T
    units = np.eye(count + 1, count, dtype=int)

    def moved(change):
        new = lengths + change
        fits = ((new >= 0) & (new < side)).all(1, keepdims=True)
        return np.ravel_multi_index(np.where(fits, new, lengths).T, shape)

    after = [[moved(units[0]), moved(units[k + 1] - units[k])] for k in range(count)]
    waiting = lengths @ (1 + np.arange(count) / 2) / side
    return _model(np.transpose(after, (2, 0, 1)), [arrival, 1 - arrival], -waiting[:, None])


def graph(states, actions, chance):
    """Random successors. It mixes slowly if one chance is near 1."""
    rng = np.random.default_rng(0)
    after = rng.integers(states, size=(states, actions, len(chance)))
    return _model(after, chance, rng.random((states, actions)))


def river(length):
    after = (np.arange(length)[:, None, None] + [[-1, -1, -1], [-1, 0, 1]]).clip(0, length - 1)
    reward = np.zeros((length, 2))
    reward[0, 0], reward[-1, 1] = 0.005, 1
    return _model(after, [[1 / 3] * 3, [0.05, 0.6, 0.35]], reward)


def savings(wealths, incomes=7, choices=21):
    """Save or spend, with an income that persists."""
    wealth, income = np.divmod(np.arange(wealths * incomes), incomes)
    kept = (wealth[:, None] + np.arange(choices) - choices // 2).clip(0, wealths - 1)
    spent = (1.01 * wealth + 2 + 2 * income)[:, None] - kept
    later = (income[:, None, None] + [-1, 0, 1]).clip(0, incomes - 1)
    return _model(kept[..., None] * incomes + later, [0.1, 0.8, 0.1], np.log(spent.clip(1e-3)))


def replacement(mileages):
    """Keep an engine that wears, or pay for a new one."""
    mileage = np.arange(mileages)[:, None] * [1, 0]
    after = (mileage[..., None] + np.arange(3)).clip(max=mileages - 1)
    return _model(after, [0.35, 0.6, 0.05], -0.002 * mileage - [0, 10])


def admission(places):
    """Choose how fast to serve a queue that is nearly in balance."""
    rate = np.linspace(0.3, 0.55, 6)
    after = (np.arange(places)[:, None, None] + [1, -1, 0] + np.zeros((6, 1), int)).clip(
        0, places - 1
    )
    chance = np.column_stack([np.full(6, 0.45), rate, 0.55 - rate]).clip(0)
    return _model(after, chance, -np.arange(places)[:, None] / places - 5 * rate**2)


def torus(side):
    """Drift over a rough landscape that has no goal."""
    row, column = np.divmod(np.arange(side * side), side)
    steps = (-1, 0), (0, 1), (1, 0), (0, -1)
    around = np.column_stack([(row + i) % side * side + (column + j) % side for i, j in steps])
    reward = np.random.default_rng(0).random((side * side, 1))
    return _model(np.repeat(around[:, None], 4, 1), 0.15 + 0.4 * np.eye(4), reward)


def job_search(wages, regions=10):
    """Keep a wage that drifts and may be lost, or draw a new offer from those nearby."""
    wage, region = np.divmod(np.arange(wages * regions), regions)
    shifts = np.arange(-10, 11)
    kept = (wage[:, None] + shifts // 8).clip(0, wages - 1) * regions + region[:, None]
    kept[:, 0] = region
    offers = (wage[:, None] + shifts).clip(0, wages - 1) * regions + (
        region[:, None] + shifts
    ) % regions
    pay = np.column_stack([wage / wages + region / 50, np.full(len(wage), 0.2)])
    return _model(np.stack([kept, offers], 1), 1 / len(shifts), pay)


def reservoir(levels, releases=10):
    """Let water out for power, whose price and inflow follow the months."""
    level, month = np.divmod(np.arange(levels * 12), 12)
    used = np.minimum(level[:, None], 3 * np.arange(releases))
    inflow = np.round(10 + 8 * np.sin(month / 2))[:, None, None] + [-2, 0, 2, 8]
    later = ((level[:, None] - used)[..., None] + inflow).clip(0, levels - 1).astype(int)
    pay = np.sqrt(used * (1 + level[:, None] / levels)) * (2 + np.cos(month / 2))[:, None]
    return _model(later * 12 + ((month + 1) % 12)[:, None, None], [0.3, 0.35, 0.3, 0.05], pay)


def clusters(states, size=100):
    """Well-mixed groups of states, which are seldom left."""
    rng = np.random.default_rng(0)
    first = np.arange(states)[:, None, None] // size * size
    after = first + rng.integers(size, size=(states, 4, 4))
    after[..., 0] = rng.integers(states, size=(states, 4))
    reward = rng.random((states, 4)) + rng.random(states // size).repeat(size)[:, None]
    return _model(after, [0.001, 0.333, 0.333, 0.333], reward)


def dense(states, actions=10):
    rng = np.random.default_rng(0)
    chance = rng.dirichlet(np.ones(states), (states, actions))
    return FiniteMDP.from_arrays(chance, rng.random((states, actions)))
