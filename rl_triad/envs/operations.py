"""Problems from operations research. "The Book" is Sutton & Barto 2018."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from rl_triad.compiled import Floats
from rl_triad.mdp import FiniteMDP, Outcomes
from rl_triad.mdp.finite import MAX_PAIRS
from rl_triad.settings.checks import array, checked, fraction, number, optional, whole


class Lots(NamedTuple):
    first_lot: int
    second_lot: int


def forest(
    states: int = 3, fire: float = 0.1, wait_reward: float = 4, cut_reward: float = 2
) -> FiniteMDP:
    """Let a forest age, at the risk of fire, or cut it for 1. The oldest pays more for either."""
    states, fire = checked("states", whole(2, 10**7), states), checked("fire", fraction, fire)
    age = np.arange(states)
    after, reward = np.zeros((states, 2, 2), int), np.zeros((states, 2, 1))
    after[:, 0, 0] = np.minimum(age + 1, states - 1)
    reward[1:, 1] = 1
    reward[-1, 0] = checked("wait_reward", number, wait_reward)
    reward[-1, 1] = checked("cut_reward", number, cut_reward)
    outcomes = Outcomes(
        age[:, None, None], [[0], [1]], after, [[1 - fire, fire], [1.0, 0.0]], reward
    )
    return FiniteMDP.from_outcomes(states, 2, outcomes, action_names=("wait", "cut"), gamma=0.9)


def inventory(
    capacity: int = 3,
    demand: Sequence[float] = (0.25, 0.5, 0.25),
    price: float = 8,
    order_cost: float = 4,
    unit_cost: float = 2,
    holding_cost: float = 1,
    horizon: int | None = None,
) -> FiniteMDP:
    """Order stock to meet a random demand. State: units in store (Puterman 1994, section 3.2).

    `demand` holds the chances of 0, 1, 2, ... units. Demand that cannot be met is lost.
    """
    size, chances = checked("capacity", whole(1), capacity) + 1, checked("demand", array, demand)
    if chances.ndim != 1 or chances.min() < 0 or abs(chances.sum() - 1) > 1e-5:
        raise ValueError("demand must hold the chances of 0, 1, 2, ... units, which sum to 1")
    if size * size * len(chances) > MAX_PAIRS:
        raise ValueError(f"a model has at most {MAX_PAIRS:,} outcomes")
    stock, order, wanted = np.indices((size, size, len(chances)), sparse=True)
    held = stock + order
    sold = np.minimum(held, wanted)
    profit = (
        checked("price", number, price) * sold
        - checked("order_cost", number, order_cost) * (order > 0)
        - checked("unit_cost", number, unit_cost) * order
        - checked("holding_cost", number, holding_cost) * held
    )
    return FiniteMDP.from_outcomes(
        size,
        size,
        Outcomes(stock, order, held - sold, chances, profit),
        allowed=held[..., 0] < size,
        gamma=0.99,
        horizon=checked("horizon", optional(whole(1)), horizon),
        lenient=True,
    )


def car_rental(cars: int = 20, moves: int = 5) -> FiniteMDP:
    """Jack moves cars overnight between two lots, to meet the day's demand (Book, Example 4.2).

    State: (cars + 1) × first lot's + second lot's. Action k moves k − `moves` from first to second.
    A step pays the day's mean takings, given the cars at its start and end.
    """
    cars = checked("cars", whole(1, 40), cars)
    moves = checked("moves", whole(0, 10), moves)
    size = cars + 1
    first, second, move, first_after, second_after = np.indices(
        (size, size, 2 * moves + 1, size, size), sparse=True
    )
    move = move - moves
    one = np.clip(first - move, 0, cars), first_after
    other = np.clip(second + move, 0, cars), second_after
    (chance, rented), (other_chance, other_rented) = _lot(cars, 3, 3), _lot(cars, 4, 2)
    outcomes = Outcomes(
        first * size + second,
        move + moves,
        first_after * size + second_after,
        chance[one] * other_chance[other],
        10 * (rented[one] + other_rented[other]) - 2 * abs(move),
    )
    keys = list(np.ndindex(size, size))
    return FiniteMDP.from_outcomes(
        size * size,
        2 * moves + 1,
        outcomes,
        start=cars // 2 * (size + 1),
        allowed=((move <= first) & (-move <= second)).reshape(size * size, -1),
        state_names=keys,
        state_keys=list(map(Lots._make, keys)),
        action_names=range(-moves, moves + 1),
        gamma=0.9,
        lenient=True,
    )


def _lot(cars: int, requests: float, returns: float) -> tuple[Floats, Floats]:
    """By cars in the morning and at night: the chance, and the mean number rented."""
    chance, rented = np.zeros((2, cars + 1, cars + 1))
    for morning in range(cars + 1):
        for taken, p in enumerate(_poisson_up_to(morning, requests)):
            left = morning - taken
            joint = p * _poisson_up_to(cars - left, returns)
            chance[morning, left:] += joint
            rented[morning, left:] += taken * joint
    return chance, rented / chance


def _poisson_up_to(most: int, mean: float) -> Floats:
    """The chances of 0 to `most`, where the last takes in all larger numbers."""
    chances = math.exp(-mean) * np.cumprod(np.append(1, mean / np.arange(1, most + 50)))
    return np.append(chances[:most], chances[most:].sum())
