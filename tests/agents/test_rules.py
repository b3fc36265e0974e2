"""Each rule against its equations, written again in dense NumPy, on one fixed stream."""

import itertools

import numpy as np
import pytest

import rl_triad as rt
from rl_triad import agents

rng = np.random.default_rng(0)
STATES, ACTIONS, ALPHA, ETA = 5, 3, 0.02, 1.5
X = rng.normal(size=(STATES, 4)) / 2
PI, B = rng.dirichlet([3] * ACTIONS, (2, STATES))
GAMMA, LAM, INTEREST = rng.uniform(0.5, 1, (3, STATES))
W0 = rng.normal(size=(4, ACTIONS))
MDP = rt.FiniteMDP.from_arrays(
    np.full((STATES, ACTIONS, STATES), 1 / STATES), np.zeros((STATES, ACTIONS))
)


def episodes(count=25):
    """Lists of (s, a, r, s′, a′, terminated, truncated)."""
    rng = np.random.default_rng(1)
    for _ in range(count):
        length, is_cut = rng.integers(1, 9), rng.random() < 0.3
        s, a = rng.integers(STATES, size=length + 1), rng.integers(ACTIONS, size=length + 1)
        last = np.arange(length) == length - 1
        yield list(
            zip(
                s,
                a,
                rng.normal(size=length),
                s[1:],
                a[1:],
                last & ~np.bool_(is_cut),
                last & is_cut,
                strict=False,
            )
        )


def taught(agent, mdp=MDP, **settings):
    known = type(agent).model_fields.keys() - set(agent.unused)
    learner = agent.replace(**{k: v for k, v in settings.items() if k in known}).start(mdp)
    for episode in episodes():
        for s, a, r, s2, a2, terminated, truncated in episode:
            learner.update(s, a, r, s2, terminated, truncated, next_action=a2)
    return learner


PREDICTION = {
    "alpha": ALPHA,
    "eta": ETA,
    "gamma": GAMMA,
    "lam": LAM,
    "features": X,
    "initial": W0[:, 0],
}


@pytest.mark.parametrize(
    "name",
    [
        "TD",
        "GTD2",
        "ProximalGTD2",
        "TDC",
        "TDRC",
        "HTD",
        "ETD",
        "ETD(followon_decay=0.4)",
        "VTrace",
        "TreeBackupTD",
        "ResidualGradient",
        "LSTD",
    ],
)
def test_prediction(name):
    w, h, A, b = W0[:, 0], np.zeros(4), np.zeros((4, 4)), np.zeros(4)
    for episode in episodes():
        z, y, F, last_rho, last_pi = 0, 0, 0, 0, 0
        for s, a, r, s2, _, terminated, _ in episode:
            x, gx2, rho, decay = (
                X[s],
                GAMMA[s2] * (not terminated) * X[s2],
                PI[s, a] / B[s, a],
                GAMMA[s] * LAM[s],
            )
            delta, dh = r + w @ (gx2 - x), 0
            F = (0.4 if "decay" in name else GAMMA[s]) * last_rho * F + INTEREST[s]
            y = decay * y + x
            z = {
                "ETD": rho * (decay * z + (LAM[s] * INTEREST[s] + (1 - LAM[s]) * F) * x),
                "VTr": decay * min(1, last_rho) * z + x,
                "Tre": decay * last_pi * z + x,
            }.get(name[:3], rho * (decay * z + x))
            c = (1 - LAM[s2]) * (z @ h) * gx2
            dw = {"VTrace": min(1, rho), "TreeBackupTD": rho}.get(name, 1) * delta * z
            if name in ("GTD2", "ProximalGTD2", "TDC", "TDRC"):
                dw, dh = (
                    ((h @ x) * x if "GTD2" in name else dw) - c,
                    delta * z - (h @ x) * x - (name == "TDRC") * h,
                )
            if name == "ProximalGTD2":
                w1, h1 = w + ALPHA * dw, h + ETA * ALPHA * dh
                dw, dh = (
                    (h1 @ x) * x - (1 - LAM[s2]) * (z @ h1) * gx2,
                    (r + w1 @ (gx2 - x)) * z - (h1 @ x) * x,
                )
            if name == "HTD":
                dw, dh = dw + ((z - y) @ h) * (x - gx2), delta * z - (y @ h) * (x - gx2)
            if name == "ResidualGradient":
                dw = rho * delta * (x - gx2)
            w, h, last_rho, last_pi = w + ALPHA * dw, h + ETA * ALPHA * dh, rho, PI[s, a]
            A, b = A + np.outer(z, x - gx2), b + r * z
    if name == "LSTD":
        w = np.linalg.solve(A + 1e-3 * np.eye(4), b + 1e-3 * W0[:, 0])
    learner = taught(*agents.parse(name), **PREDICTION, target=PI, behavior=B, interest=INTEREST)
    assert learner.weights == pytest.approx(w, abs=1e-10)


def pair(s, a):
    return np.outer(X[s], np.eye(ACTIONS)[a])


CONTROL = PREDICTION | {"initial": W0, "behavior": B}


@pytest.mark.parametrize(
    ("name", "has_target"),
    [
        (name, False)
        for name in (
            "Sarsa",
            "ExpectedSarsa",
            "QLearning",
            "TreeBackup",
            "Retrace",
            "GreedyGQ",
            "QRC",
            "DifferentialSarsa",
            "DifferentialQLearning",
        )
    ]
    + [(name, True) for name in ("Sarsa", "QLearning", "TreeBackup", "Retrace", "GreedyGQ")],
)
def test_control(name, has_target):
    w, h, average = W0, 0 * W0, 0
    is_differential = name.startswith("Diff")
    gamma, lam = (
        np.ones(STATES) if is_differential else GAMMA,
        LAM * (name != "DifferentialQLearning"),
    )

    def policy(s):
        return (
            PI[s]
            if has_target
            else B[s]
            if "Sarsa" in name
            else np.eye(ACTIONS)[(X[s] @ w).argmax()]
        )

    for episode in episodes():
        z = 0
        for s, a, r, s2, a2, terminated, _ in episode:
            samples = name in ("Sarsa", "DifferentialSarsa") and not has_target
            x, rho = pair(s, a), policy(s)[a] / B[s, a]
            gx2 = (
                gamma[s2]
                * (not terminated)
                * (pair(s2, a2) if samples else np.outer(X[s2], policy(s2)))
            )
            cuts = name == "TreeBackup" or (name == "QLearning" and not has_target)
            z = (
                gamma[s]
                * lam[s]
                * (policy(s)[a] if cuts else min(1, rho) if name == "Retrace" else rho)
                * z
                + x
            )
            delta = r - average + np.vdot(w, gx2 - x)
            w = w + ALPHA * (delta * z - (1 - lam[s2]) * np.vdot(z, h) * gx2)
            if name in ("GreedyGQ", "QRC"):
                h = h + ETA * ALPHA * (delta * z - np.vdot(h, x) * x - (name == "QRC") * h)
            average += is_differential * ETA * ALPHA * delta
    learner = taught(*agents.parse(name), **CONTROL, target=PI if has_target else None)
    assert learner.weights == pytest.approx(w, abs=1e-10)


@pytest.mark.parametrize("name", ["TrueOnlineTD", "TrueOnlineSarsa"])
def test_true_online_methods_equal_the_online_lambda_return(name):
    features = pair if "Sarsa" in name else lambda s, a: X[s]
    w = W0 if "Sarsa" in name else W0[:, 0]
    for episode in episodes():
        start, estimates = w, []
        for horizon, (*_, s2, a2, terminated, _) in enumerate(episode, 1):
            estimates.append(np.vdot(w, features(s2, a2)) * (not terminated))
            returns = [estimates[-1]]
            for t in reversed(range(horizon)):
                returns.insert(0, episode[t][2] + 0.9 * (0.2 * estimates[t] + 0.8 * returns[0]))
            w = start
            for (s, a, *_), G in zip(episode[:horizon], returns, strict=False):
                w = w + 0.2 * (G - np.vdot(w, features(s, a))) * features(s, a)
    learner = taught(
        *agents.parse(name),
        alpha=0.2,
        gamma=0.9,
        lam=0.8,
        features=X,
        initial=W0 if "Sarsa" in name else W0[:, 0],
    )
    assert learner.weights == pytest.approx(w, abs=1e-10)


@pytest.mark.parametrize("name", ["NStepTD(n=1)", "NStepTD(n=3)", "NStepSarsa(n=3)"])
def test_n_step_methods(name):
    (agent,), is_sarsa = agents.parse(name), "Sarsa" in name
    features, w = (pair, W0) if is_sarsa else (lambda s, a: X[s], W0[:, 0])
    for episode in episodes():
        for t, (s, a, *_) in enumerate(episode):
            ahead = episode[t : t + agent.n]
            *_, s2, a2, terminated, _ = ahead[-1]
            G = sum(0.9**k * step[2] for k, step in enumerate(ahead))
            if t == 0 or len(ahead) == agent.n:  # An episode's last updates share one estimate.
                estimate = (not terminated) * np.vdot(w, features(s2, a2))
            G += 0.9 ** len(ahead) * estimate
            W = 1 if is_sarsa else np.prod([PI[step[:2]] / B[step[:2]] for step in ahead])
            w = w + ALPHA * W * (G - np.vdot(w, features(s, a))) * features(s, a)
    settings = CONTROL if is_sarsa else PREDICTION | {"target": PI, "behavior": B}
    assert taught(agent, **settings | {"gamma": 0.9}).weights == pytest.approx(w, abs=1e-10)


def score(theta, s, a):
    preferences = np.exp(X[s] @ theta)
    return pair(s, a) - np.outer(X[s], preferences / preferences.sum())


@pytest.mark.parametrize(
    "name",
    ["Reinforce", "Reinforce(baseline=False)", "ActorCritic", "ActorCritic(average_reward=True)"],
)
def test_policy_gradient(name):
    theta, v, average, averages = W0, np.zeros(4), 0, "average" in name
    gamma = 1 if averages else 0.9
    for episode in episodes():
        z, y, tail = 0, 0, (not episode[-1][5]) * v @ X[episode[-1][3]]
        for t, (s, a, r, s2, _, terminated, _) in enumerate(episode):
            if name.startswith("Reinforce"):
                G = (
                    sum(gamma**k * step[2] for k, step in enumerate(episode[t:]))
                    + gamma ** (len(episode) - t) * tail
                )
                delta, z, y = G - v @ X[s], gamma**t * score(theta, s, a), X[s]
            else:
                delta = G = r - average + gamma * (not terminated) * v @ X[s2] - v @ X[s]
                z, y = gamma * 0.6 * z + gamma**t * score(theta, s, a), gamma * 0.6 * y + X[s]
            theta, v = (
                theta + ALPHA * (G if "baseline" in name else delta) * z,
                v + ETA * ALPHA * delta * y,
            )
            average += averages * ETA * ALPHA * delta / 10
    ending = rt.FiniteMDP.from_outcomes(
        STATES,
        ACTIONS,
        rt.mdp.Outcomes(np.arange(STATES)[:, None], np.arange(ACTIONS), 0, 1, 1, True),
    )
    settings = {"gamma": None if averages else gamma, "lam": 0.6, "discount_steps": True}
    learner = taught(*agents.parse(name), ending, **CONTROL | settings)
    assert learner.weights == pytest.approx(theta, abs=1e-10)
    assert learner.v(2) == pytest.approx(v @ X[2])


@pytest.mark.parametrize("double", [False, True])
def test_dqn_takes_the_step_of_n_step_q_learning_toward_its_target_network(double):
    settings = {
        "alpha": 0.05,
        "gamma": 0.9,
        "optimizer": "sgd",
        "features": rt.approximation.MLP(8),
    }
    dqn = agents.DQN(replay=False, n=2, double=double, **settings).start(MDP)
    frozen = agents.QLearning(initial=dqn.weights, **settings).start(MDP)
    (steps, *_) = sorted(episodes(), key=len, reverse=True)
    dqn.update(*steps[0][:4], False)
    for (s, a, r, *_), (s1, a1, r1, s2, *_) in itertools.pairwise(steps):
        twin = agents.QLearning(initial=dqn.weights, **settings).start(MDP)
        twin.update(
            s,
            a,
            r + 0.9 * r1 + 0.81 * frozen.q(s2)[(dqn if double else frozen).q(s2).argmax()],
            s2,
            True,
        )
        dqn.update(s1, a1, r1, s2, False)
        assert dqn.weights == pytest.approx(twin.weights, abs=1e-6)


def test_a_batch_of_one_transition_is_that_transitions_step():
    settings = {"alpha": 0.05, "optimizer": "sgd", "features": rt.approximation.MLP((70, 20))}
    dqn = agents.DQN(warmup=1, batch=13, **settings).start("MountainCar")
    twin = agents.QLearning(initial=dqn.weights, **settings).start("MountainCar")
    for learner in (dqn, twin):
        learner.update(np.array([-0.5, 0.01]), 2, 3.0, np.array([0.1, -0.03]), False)
    assert dqn.weights == pytest.approx(twin.weights, abs=1e-6)
