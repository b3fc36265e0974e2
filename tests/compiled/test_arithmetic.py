"""The operations that are written in LLVM, against NumPy."""

import itertools

import gymnasium as gym
import numba
import numpy as np
import pytest

import rl_triad as rt
from rl_triad.approximation.networks.rows import logistic, tanh
from rl_triad.compiled import Block, kernel, multiply, transpose
from rl_triad.compiled.backend import pipeline


@kernel
class Matrices:
    def product(self, out, left, right, rows, inner, columns):
        multiply(out, left, right, rows, inner, columns, inner, 1, False)

    def turn(self, out, matrix, rows, columns):
        transpose(out, matrix, rows, columns)


def whole(*shape):
    return np.random.default_rng(0).integers(-99, 99, shape).astype(np.float32)


def test_every_mix_of_tiles_covers_its_product_and_no_more():
    block = Block(Matrices())
    for rows, columns in itertools.product(range(1, 22), (16, 48, 240)):
        left, right, out = whole(rows, 130), whole(130, columns), np.ones((23, columns), np.float32)
        arguments = out.ravel(), left.ravel(), right.ravel(), rows, 130, columns
        block.bind(Matrices.product, *arguments)(*arguments)
        assert (out[:rows] == left @ right).all()
        assert (out[rows:] == 1).all()


def test_a_transpose():
    matrix, out = whole(32, 48), whole(48, 32)
    arguments = out.ravel(), matrix.ravel(), 32, 48
    Block(Matrices()).bind(Matrices.turn, *arguments)(*arguments)
    assert (out == matrix.T).all()


def test_tanh_and_the_logistic_are_right_to_single_precision():
    x = np.float32([*np.linspace(-25, 25, 2000), 1e-20, -1e-4, np.inf, -np.inf, np.nan])
    tangents, exact = np.array([*map(tanh, x)]), np.tanh(x.astype(float))
    np.testing.assert_allclose(tangents, exact, rtol=4 * np.finfo(np.float32).eps)
    assert np.nanmax(np.abs(tangents)) == 1
    halves = 0.5 + 0.5 * np.tanh(x.astype(float) / 2)
    np.testing.assert_allclose([*map(logistic, x)], halves, atol=2 * np.finfo(np.float32).eps)


def has_subnormals(least_normal=2.0**-1022):
    return least_normal / 2 != 0


def test_python_keeps_its_subnormal_numbers_while_and_after_a_network_learns():
    seen = []

    class Watching(gym.Wrapper):
        def step(self, action):
            seen.append(has_subnormals())
            if len(seen) == 6:
                raise KeyError
            return self.env.step(action)

    learner = rt.agents.StreamQ().start(Watching(gym.make("CartPole-v1")))
    learner.learn(steps=3).act(np.zeros(4, np.float32))
    assert has_subnormals()
    with pytest.raises(KeyError):
        learner.learn(steps=9)
    assert has_subnormals()
    assert all(seen)


@pytest.mark.slow
def test_adams_square_roots_are_taken_in_simd(monkeypatch, tmp_path):
    modules, optimize = [], pipeline._Whole._optimize_final_module

    def noting(library):
        optimize(library)
        modules.append(str(library._final_module))

    monkeypatch.setattr(pipeline._Whole, "_optimize_final_module", noting)
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    rt.run("CartPole", "DQN(features=MLP(16))", steps=1, seeds=1)
    assert "x float> @llvm.sqrt" in modules[-1]
