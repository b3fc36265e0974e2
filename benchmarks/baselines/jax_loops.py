"""Hand-tuned JAX: each loop does one job, in single precision, with ties going to the first action.

Each function compiles, and returns a function that runs and gives the steps taken. Seeds are spread
over one device for each core.
"""

import os
import timeit
from functools import partial

import gymnasium as gym
import numpy as np
from timing import CORES

os.environ["XLA_FLAGS"] = f"--xla_force_host_platform_device_count={CORES}"

import jax
import jax.numpy as jnp

WINDOW = 100
"""Steps for each point of the curve."""
OPTIONS = {}, {"xla_cpu_prefer_vector_width": 512}
UNCHECKED = {"mode": "promise_in_bounds", "wrap_negative_indices": False}


def _ready(run, starts, steps):
    """The fastest, on this machine, of the compiler's options."""
    lowered = jax.pmap(run).lower(starts)

    def go(compiled):
        jax.block_until_ready(compiled(starts))
        return steps

    works = [partial(go, lowered.compile(options)) for options in OPTIONS]
    return min(works, key=lambda work: min(timeit.repeat(work, number=1, repeat=3)))


def _bits(*shape):
    return jnp.array(np.random.default_rng(0).integers(1, 2**32, shape, np.uint32))


def _xorshift(bits):
    """Far cheaper than JAX's own generator."""
    bits ^= bits << 13
    bits ^= bits >> 17
    bits ^= bits << 5
    return bits, (bits >> 8).astype("float32") * 2.0**-24


def _windows(step, carry, steps, measure):
    def window(carry, _):
        carry = jax.lax.fori_loop(0, WINDOW, lambda _, carry: step(*carry), carry)
        return carry, measure(*carry)

    return jax.lax.scan(window, carry, length=steps // WINDOW)[1]


def cliff_q_learning(seeds=1000, steps=10_000):
    """All seeds' tables lie in one flat array, which is twice as fast as `vmap`."""
    table = gym.make("CliffWalking-v1").unwrapped.P
    outcomes = np.array([[table[s][a][0][1:] for a in range(4)] for s in range(48)])
    after, reward, ends = (jnp.array(outcomes[..., k].flat, kind) for k, kind in enumerate("if?"))
    count, settled = seeds // CORES, jax.lax.optimization_barrier  # Or the tables are copied.
    first = 192 * jnp.arange(count)

    def at(table, places):
        return table.at[places].get(**UNCHECKED)

    def best(q, s):
        a, b, c, d = (at(q, first + 4 * s + action) for action in range(4))
        top = jnp.maximum(jnp.maximum(a, b), jnp.maximum(c, d))
        return top, jnp.where(a == top, 0, jnp.where(b == top, 1, jnp.where(c == top, 2, 3)))

    def step(q, s, bits, total):
        bits, u = _xorshift(bits)
        k = settled(4 * s + jnp.where(u < 0.1, (40 * u).astype("int32") & 3, best(q, s)[1]))
        s2, r, done, old = at(after, k), at(reward, k), at(ends, k), at(q, first + k)
        new = settled(old + 0.5 * (r + (1.0 - done) * best(q, s2)[0] - old))
        q = q.at[first + k].set(new, unique_indices=True, indices_are_sorted=True, **UNCHECKED)
        return q, jnp.where(done, 36, s2), bits, total + r

    def run(bits):
        start = jnp.zeros(192 * count), jnp.full(count, 36), bits, jnp.zeros(count)
        return _windows(step, start, steps, lambda q, s, bits, total: total)

    return _ready(run, _bits(CORES, count), count * CORES * steps)


def _tiles(x, v):
    """For cars along the first axis, the tile that each is on in each of 8 tilings."""
    tiling = jnp.arange(8)
    across = ((x[:, None] + 1.2) * (8 / 1.7) + tiling / 8).astype("int32")
    up = ((v[:, None] + 0.07) * (8 / 0.14) + 3 * tiling % 8 / 8).astype("int32")
    return 81 * tiling + 9 * across + up


def mountain_car_sarsa(seeds=100, steps=5000):
    """The trace is lazy, as ours is: a weight is paid its steps when its entry changes.

    For each weight a table holds (w, z, stamp), and the true trace is `scale` × z. A seed's
    accounts are settled when its episode ends, or its scale grows too small for single precision.
    """
    count, settled = seeds // CORES, jax.lax.optimization_barrier
    seed = jnp.arange(count)[:, None]

    def weights(entries, total):
        return entries[..., 0] + entries[..., 1] * (total - entries[..., 2])

    def settle(carry):
        table, scale, total, due = carry
        k = due.argmax()
        w, z = weights(table[k], total[k]), scale[k] * table[k, ..., 1]
        row = settled(jnp.stack([w, z, jnp.zeros_like(z)], -1))
        table = jax.lax.dynamic_update_index_in_dim(table, row, k, 0)
        return table, scale.at[k].set(1.0), total.at[k].set(0.0), due.at[k].set(False)

    def step(table, scale, total, x, v, active, a, bits, episodes):
        v = jnp.clip(v + 0.001 * (a - 1) - 0.0025 * jnp.cos(3 * x), -0.07, 0.07)
        x, v = jnp.maximum(x + v, -1.2), jnp.where(x + v <= -1.2, 0.0, v)
        done, (bits, u) = x >= 0.5, _xorshift(bits)
        x, v = jnp.where(done, 0.2 * u - 0.6, x), jnp.where(done, 0.0, v)
        next_active, taken = _tiles(x, v), (seed, active, a[:, None])
        q = weights(table.at[seed, next_active].get(**UNCHECKED), total[:, None, None]).sum(1)
        w = weights(table.at[taken].get(**UNCHECKED), total[:, None])
        delta = -1 + jnp.where(done, 0.0, q.max(1)) - w.sum(1)
        entries = jnp.stack(jnp.broadcast_arrays(w, 1 / scale[:, None], total[:, None]), -1)
        entries, delta, next_a = settled((entries, delta, q.argmax(1)))
        table = table.at[taken].set(entries, unique_indices=True, **UNCHECKED)
        total, scale = total + 0.5 / 8 * delta * scale, jnp.where(done, 0.0, 0.9 * scale)
        accounts = table, scale, total, scale < 1e-3
        *accounts, _ = jax.lax.while_loop(lambda carry: carry[3].any(), settle, accounts)
        return *accounts, x, v, next_active, next_a, bits, episodes + done

    def run(bits):
        x, zeros, a = jnp.full(count, -0.5, "float32"), jnp.zeros(count), jnp.zeros(count, "int32")
        accounts = jnp.zeros((count, 648, 3, 3)), zeros + 1, zeros
        start = *accounts, x, zeros, _tiles(x, zeros), a, bits, a
        return _windows(step, start, steps, lambda *carry: carry[-1])

    return _ready(run, _bits(CORES, count), count * CORES * steps)


def baird_tdc(seeds=200, steps=50_000):
    """Seeds lie along the last axis, which vectorises better than `vmap` does."""
    weight = jnp.arange(8)[:, None]

    def features(s):
        return jnp.where(weight == 7, 1.0 + (s == 6), (weight == s) * (2.0 - (s == 6)))

    def step(w, h, s, bits):
        bits, u = _xorshift(bits)
        s2 = jnp.minimum((7 * u).astype("int32"), 6)
        x, x2, rho = features(s), features(s2), 7.0 * (s2 == 6)
        delta, hx = ((0.99 * x2 - x) * w).sum(0), (h * x).sum(0)
        return (
            w + 0.005 * rho * (delta * x - 0.99 * hx * x2),
            h + 0.05 * (rho * delta - hx) * x,
            s2,
            bits,
        )

    def run(bits):
        w = jnp.ones((8, len(bits))).at[6].set(10.0)
        X = features(jnp.arange(7)).T
        start = w, 0 * w, jnp.zeros(len(bits), "int32"), bits
        return _windows(step, start, steps, lambda w, *_: jnp.sqrt(((X @ w) ** 2).mean(0)))

    return _ready(run, _bits(CORES, seeds // CORES), seeds // CORES * CORES * steps)


def baird_tdc_sweep(seeds=50, steps=50_000):
    """The 64 settings lie along the last axis and share each seed's experience, as ours do.

    Seeds take turns, which keeps the weights in registers, and is four times as fast as `vmap`.
    """
    X = jnp.column_stack([jnp.diag(jnp.array([2.0] * 6 + [1])), jnp.array([1.0] * 6 + [2])])
    alpha = jnp.repeat(2.0 ** jnp.arange(-14, -6), 8)
    beta = alpha * jnp.tile(2.0 ** jnp.arange(-4, 4), 8)

    def step(carry, s2):
        w, h, s = carry
        x, x2, rho = X[s][:, None], X[s2][:, None], 7.0 * (s2 == 6)
        delta, hx = ((0.99 * x2 - x) * w).sum(0), (h * x).sum(0)
        w += alpha * rho * (delta * x - 0.99 * hx * x2)
        return (w, h + beta * (rho * delta - hx) * x, s2), None

    def window(carry, states):
        carry = jax.lax.scan(step, carry, states)[0]
        return carry, jnp.sqrt(((X @ carry[0]) ** 2).mean(0))

    def run(key):
        w = jnp.ones((8, 64)).at[6].set(10.0)
        states = jax.random.randint(key, (steps // WINDOW, WINDOW), 0, 7)
        return jax.lax.scan(window, (w, 0 * w, 0), states)[1]

    keys = jax.random.split(jax.random.PRNGKey(0), (CORES, seeds // CORES))
    return _ready(partial(jax.lax.map, run), keys, 64 * (seeds // CORES) * CORES * steps)


def _cart_pole(state, a):
    x, speed, angle, spin = state
    cos, sin = jnp.cos(angle), jnp.sin(angle)
    push = (20.0 * a - 10 + 0.05 * spin**2 * sin) / 1.1
    spin_rate = (9.8 * sin - cos * push) / (0.5 * (4 / 3 - 0.1 * cos**2 / 1.1))
    after = state + 0.02 * jnp.stack([speed, push - 0.05 * spin_rate * cos / 1.1, spin, spin_rate])
    return after, (jnp.abs(x + 0.02 * speed) > 2.4) | (jnp.abs(after[2]) > 0.2094)


def cart_pole_dqn(steps=10_000, capacity=10_000, period=500):
    """A 2×64 network, batches of 32, and one Adam update a step."""

    def q(layers, x):
        for W, b in layers[:-1]:
            x = jax.nn.relu(x @ W + b)
        return x @ layers[-1][0] + layers[-1][1]

    def between_renewals(carry, key):
        target = carry[0]

        def step(carry, u):
            layers, means, squares, memory, state, t = carry
            a = jnp.where(u[0] < 0.1, u[0] < 0.05, q(layers, state).argmax())
            after, done = _cart_pole(state, a)
            memory = memory.at[t % capacity].set(
                jnp.concatenate([state, after, jnp.array([a, 1.0 - done])])
            )
            batch = memory[(u[5:] * jnp.minimum(t + 1, capacity)).astype("int32")]
            goal = 1 + 0.99 * batch[:, 9] * q(target, batch[:, 4:8]).max(1)

            def loss(layers):
                values = q(layers, batch[:, :4])
                return ((jnp.where(batch[:, 8] > 0, values[:, 1], values[:, 0]) - goal) ** 2).mean()

            slope = jax.grad(loss)(layers)
            means = jax.tree.map(lambda m, g: 0.9 * m + 0.1 * g, means, slope)
            squares = jax.tree.map(lambda s, g: 0.999 * s + 0.001 * g * g, squares, slope)
            rate = 1e-3 * jnp.sqrt(1 - 0.999 ** (t + 1.0)) / (1 - 0.9 ** (t + 1.0))
            rate = jax.lax.optimization_barrier(rate)  # Or it is worked out for every weight.
            layers = jax.tree.map(
                lambda w, m, s: w - rate * m / (jnp.sqrt(s) + 1e-8), layers, means, squares
            )
            state = jnp.where(done, 0.1 * u[1:5] - 0.05, after)
            return (layers, means, squares, memory, state, t + 1), done

        carry, ends = jax.lax.scan(step, carry, jax.random.uniform(key, (period, 37)))
        return carry, ends.sum()

    def run(key):
        layers = [
            (
                jax.random.uniform(jax.random.fold_in(key, k), shape, minval=-1) / shape[0] ** 0.5,
                jnp.zeros(shape[1]),
            )
            for k, shape in enumerate(((4, 64), (64, 64), (64, 2)))
        ]
        zeros = jax.tree.map(jnp.zeros_like, layers)
        start = layers, zeros, zeros, jnp.zeros((capacity, 10)), jnp.zeros(4), 0
        return jax.lax.scan(between_renewals, start, jax.random.split(key, steps // period))[1]

    return _ready(run, jax.random.split(jax.random.PRNGKey(0), CORES), CORES * steps)
