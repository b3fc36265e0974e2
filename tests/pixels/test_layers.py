"""Networks against a plain NumPy one in double precision, and its finite differences."""

import gymnasium as gym
import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

import rl_triad as rt
from rl_triad.agents import DQN, QLearning, parse
from rl_triad.approximation import (
    MLP,
    Conv,
    Dense,
    LayerNorm,
    LayerSettings,
    LeakyReLU,
    Network,
    ReLU,
    RowLayer,
    SiLU,
    Tanh,
)
from rl_triad.checking import check
from rl_triad.problems import as_problem
from rl_triad.rules.setup import Setup


class Still(gym.Env):
    def __init__(self, shape, dtype=np.uint8):
        self.observation_space = gym.spaces.Box(0, 255, shape, dtype)
        self.action_space = gym.spaces.Discrete(3)


class Gate(LayerSettings):
    """A user's layer, with weights and fewer outputs: w × the first half × the second."""

    def build(self, site):
        half = site.shape[0] // 2
        return site.layer(GateKernel, shape=(half,), weights=half)


@rt.kernel
class GateKernel(RowLayer):
    def forward(self, w, x, y):
        for i in range(self.outputs):
            y[i] = w[i] * x[i] * x[self.outputs + i]

    def backward(self, w, x, y, dy, dx, dw):
        n = self.outputs
        for i in range(n):
            dx[i], dx[n + i] = dy[i] * w[i] * x[n + i], dy[i] * w[i] * x[i]
            dw[i] += dy[i] * x[i] * x[n + i]


def plainly(layers, w, x):
    def take(*shape):
        nonlocal w
        taken, w = np.split(w, [np.prod(shape)])
        return taken.reshape(shape)

    for layer in (*layers, Dense(3)):
        match layer:
            case Conv(size=size, stride=stride, filters=filters):
                patches = sliding_window_view(x, (size, size), (0, 1))[::stride, ::stride]
                kernel = take(size, size, x.shape[2], filters)
                x = np.einsum("yxcij,ijcf->yxf", patches, kernel) + take(filters)
            case Dense(units=units):
                x = x.ravel() @ take(x.size, units) + take(units)
            case LayerNorm():
                rows = x.reshape(-1, x.shape[-1] if layer.by_pixel else x.size)
                rows = (rows - rows.mean(1)[:, None]) / np.sqrt(rows.var(1)[:, None] + 1e-5)
                if layer.affine:
                    rows = rows * take(rows.shape[1]) + take(rows.shape[1])
                x = rows.reshape(x.shape)
            case Gate():
                x = take(len(x) // 2) * np.prod(np.split(x, 2), 0)
            case ReLU() | LeakyReLU():
                x = np.where(x > 0, x, getattr(layer, "slope", 0) * x)
            case _:
                x = np.tanh(x) if layer == Tanh() else x / (1 + np.exp(-x))
    assert not len(w)
    return x


def slope(layers, w, x, action):
    steps = (np.eye(1, len(w), k)[0] * 1e-6 for k in range(len(w)))
    return [(plainly(layers, w + d, x) - plainly(layers, w - d, x))[action] / 2e-6 for d in steps]


ODD = Conv(5, 3, 2), LayerNorm(affine=True, by_pixel=True), SiLU(), Conv(7, 2), LeakyReLU(0.2)
ODD += Dense(18), LayerNorm(), Gate(), Tanh()
WHOLE = Conv(16, 2), ReLU(), Conv(16, 2, 2), Dense(32), LayerNorm(affine=True)


@pytest.mark.parametrize(
    ("layers", "shape", "to_last"),
    [
        pytest.param(ODD, (9, 11, 2), (0, 1, 2), marks=pytest.mark.slow),
        (WHOLE, (3, 5, 7), (1, 2, 0)),
    ],
    ids=["odd sizes", "whole panels, channels first"],
)
def test_one_gradient_and_a_batchs_match_finite_differences(layers, shape, to_last):
    rng, env = np.random.default_rng(0), Still(shape)
    plain = {"alpha": 1, "optimizer": "sgd", "features": Network(*layers)}
    size = QLearning(**plain).start(env).weights.size
    w = rng.normal(0, 0.4, size).astype(np.float32).astype(float)
    pictures = rng.integers(256, size=(2, *shape), dtype=np.uint8)
    inputs = [picture.transpose(to_last) / 255 for picture in pictures]
    values = [plainly(layers, w, x) for x in inputs]
    slopes = np.array([slope(layers, w, x, action) for action, x in enumerate(inputs)])

    learner = QLearning(**plain, initial=w).start(env)
    assert learner.q(pictures[1]) == pytest.approx(values[1], abs=1e-4)
    learner.update(pictures[1], 1, values[1][1] + 1, pictures[1], True)
    assert learner.weights - w == pytest.approx(slopes[1], abs=2e-4)

    # Each error is 1, so the step is the mean of the slopes of however many of each were drawn.
    learner = DQN(**plain, initial=w, batch=37, warmup=2).start(env)
    for action, picture in enumerate(pictures):
        learner.update(picture, action, values[action][action] + 1, picture, True)
    counts = np.round(37 * np.linalg.lstsq(slopes.T, learner.weights - w)[0])
    assert counts.sum() == 37
    assert counts.min() > 0
    assert learner.weights - w == pytest.approx(counts @ slopes / 37, abs=2e-4)


def test_a_gradient_matches_pytorchs():
    torch = pytest.importorskip("torch")
    nn, rng = torch.nn, np.random.default_rng(0)
    layers = Conv(32, 8, 4), ReLU(), Conv(64, 4, 2), LayerNorm(), LeakyReLU(), Dense(200), Tanh()
    learner = QLearning(alpha=1, optimizer="sgd", features=Network(*layers)).start(
        Still((4, 84, 84))
    )
    first, second = nn.Conv2d(4, 32, 8, 4), nn.Conv2d(32, 64, 4, 2)
    third, head, w = nn.Linear(5184, 200), nn.Linear(200, 3), learner.weights
    views = [
        view
        for layer in (first, second, third, head)
        for view in (layer.weight.permute(*range(2, layer.weight.ndim), 1, 0), layer.bias)
    ]
    for view, part in zip(views, torch.tensor(w).split([v.numel() for v in views]), strict=True):
        view.data.copy_(part.view(view.shape))
    picture = rng.integers(256, size=(4, 84, 84), dtype=np.uint8)
    hidden = second(first(torch.tensor(picture) / 255).relu()).permute(1, 2, 0).flatten()
    q = head(third(nn.functional.leaky_relu(nn.functional.layer_norm(hidden, [5184]))).tanh())
    q[2].backward()
    assert learner.q(picture) == pytest.approx(q.tolist(), abs=1e-4)
    learner.update(picture, 2, q[2].item() + 1, picture, True)
    theirs = [
        slope.flatten()
        for layer in (first, second, third, head)
        for slope in (
            layer.weight.grad.permute(*range(2, layer.weight.ndim), 1, 0),
            layer.bias.grad,
        )
    ]
    np.testing.assert_allclose(learner.weights - w, torch.cat(theirs), atol=1e-4)


@pytest.mark.parametrize(("inputs", "kept"), [(50, 5), (36, 3), (4, 1)])
def test_sparse_weights_leave_each_unit_some(inputs, kept):
    learner = QLearning(features=MLP(20, sparsity=0.9)).start(Still((inputs,), np.float32))
    matrix = learner.weights[: inputs * 20].reshape(inputs, 20)
    assert (matrix != 0).sum(0).tolist() == [kept] * 20
    assert np.abs(matrix).max() <= inputs**-0.5
    assert len({tuple(column != 0) for column in matrix.T}) > 3


def test_standardising_counts_what_was_learned_from_and_the_observation_itself():
    agent = QLearning(alpha=0, features=Network(standardize=True), initial=np.eye(4, 3).ravel())
    learner = agent.start(Still((3,), np.float32))
    seen = np.random.default_rng(0).normal([5, 0, 9], [2, 0, 30], (20, 3))
    seen[-1, 1] = 1
    for x in seen[:-1]:
        learner.update(x, 0, 0.0, x + 100, False)
        learner.q(x * 7)
    assert learner.q(seen[-1]) == pytest.approx(
        (seen[-1] - seen.mean(0)) / seen.std(0, ddof=1), 1e-5
    )


def test_a_network_is_written_read_and_swept_as_text():
    text = "DQN(features=Network(Conv(filters=8, size=3), ReLU(), Dense(units=9), sparsity=0.5))"
    assert str(parse(text)[0]) == text
    swept = parse("DQN(features=Network(Conv([8, 16], 3), relu()))")
    assert [agent.features.layers[0].filters for agent in swept] == [8, 16]
    assert len(rt.sweep(DQN, features=Network(Dense([8, 16]), ReLU))) == 2
    assert isinstance(MLP(), Network)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Network(64), "must be such as Conv"),
        (lambda: DQN(features=Network(Conv(8, 3))).start("CartPole"), "needs a picture"),
        (lambda: DQN(features=Network(Conv(8, 6))).start("Catch"), "at least 6×6"),
        (lambda: DQN(capacity=10**6).start(Still((210, 160, 3))), "the limit is 8"),
        (
            lambda: DQN().start(Still((3, 6, 7))).q(np.zeros((6, 7, 3))),
            r"of shape \(6, 7, 3\) is not",
        ),
        (lambda: DQN().start("Catch").q(np.full((10, 5, 1), 0.5)), "is not in Box"),
    ],
)
def test_what_does_not_fit_is_refused(make, message):
    with pytest.raises(ValueError, match=message):
        make()


@pytest.mark.slow
@pytest.mark.parametrize("shift", [-1.0, 1.0], ids=["mostly 0", "mostly not"])
def test_a_wide_layer_above_a_relu_passes_over_zeros_and_gives_the_same(shift):
    rng, env, x = np.random.default_rng(0), Still((2,), np.float32), np.array([0.5, -1.0])
    shapes = (3, 272), (273, 144), (145, 3)
    A, B, C = (rng.normal(0, 0.3, shape).astype(np.float32).astype(float) for shape in shapes)
    A[-1] += 0.3 * shift
    hidden = np.append(np.maximum(np.append(x, 1) @ A, 0), 1)
    assert ((hidden > 0).mean() < 0.4) if shift < 0 else ((hidden > 0).mean() > 0.7)
    top = np.append(hidden @ B, 1)
    errors = C[:-1, 1]
    slopes = (
        np.outer(np.append(x, 1), (B @ errors * (hidden > 0))[:-1]),
        np.outer(hidden, errors),
        np.outer(top, [0, 1, 0]),
    )
    w, slope = (np.concatenate([part.ravel() for part in parts]) for parts in ((A, B, C), slopes))
    features = Network(Dense(272), ReLU(), Dense(144), rescale=False)
    learner = DQN(alpha=1, optimizer="sgd", features=features, initial=w, batch=80, warmup=1).start(
        env
    )
    assert learner.q(x) == pytest.approx(top @ C, abs=1e-4)
    learner.update(x, 1, (top @ C)[1] + 1, x, True)
    assert learner.weights - w == pytest.approx(slope, abs=2e-4)


def test_check_finds_a_wrong_backward_pass():
    @rt.kernel
    class Doubled(GateKernel):
        def backward(self, w, x, y, dy, dx, dw):
            GateKernel.backward(self, w, x, y, dy, dx, dw)
            dw *= 2

    class Wrong(LayerSettings):
        def build(self, site):
            return site.layer(Doubled, shape=(6,), weights=6)

    for layer in (Gate, ReLU(), SiLU(), LayerNorm(affine=True)):
        assert check(layer)[0].verdict == "pass"
    assert check(Wrong)[0].detail.startswith("dw should be what finite differences give")
    with pytest.raises(ValueError, match="check the LayerSettings"):
        check(Doubled)


@pytest.mark.parametrize("misused", ["dw", "dx"])
def test_check_finds_a_backward_pass_that_is_right_for_one_row_only(misused):
    @rt.kernel
    class Careless(GateKernel):
        def backward(self, w, x, y, dy, dx, dw):
            stale = dx.copy()
            dw *= misused != "dw"
            GateKernel.backward(self, w, x, y, dy, dx, dw)
            dx += stale * (misused == "dx")

    class Wrong(LayerSettings):
        def build(self, site):
            return site.layer(Careless, shape=(6,), weights=6)

    assert check(Wrong)[0].detail.startswith(f"{misused} should be")


def test_a_stack_of_frames_may_have_its_colours_on_either_side():
    def shape(*axes):
        return Setup(DQN(), as_problem(Still(axes))).coding.coder.shape

    assert shape(4, 3, 50, 60) == shape(4, 50, 60, 3) == (50, 60, 12)


def test_a_network_takes_vast_discrete_observations_by_their_parts():
    env = Still((1,))
    env.observation_space = gym.spaces.MultiBinary((8, 8))
    assert Setup(DQN(), as_problem(env)).coding.coder.size == 64
