"""Check backgammon against two independent programs. It needs OpenSpiel and GNU Backgammon.

python benchmarks/backgammon.py rules       # legal plays, against OpenSpiel's
python benchmarks/backgammon.py strength    # train, then play random moves and gnubg at 0-ply
"""

import json
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import gymnasium as gym
import numpy as np
from scipy.stats import binomtest

from rl_triad.agents import AfterstateTD
from rl_triad.showcases.checkers import SIDE, rules
from rl_triad.showcases.matches import wins_against_random


def check_rules(positions=10_000):
    import pyspiel

    def position(state, mover):
        """OpenSpiel's player 0 moves up its points, and player 1 down."""
        sides = []
        for player in (mover, 1 - mover):
            points = [state.board(player, point) for point in range(24)][:: 1 if player else -1]
            bar = str(state).split("Bar:")[1].splitlines()[0].count("xo"[player])
            sides += [*points, bar]
        return tuple(sides)

    def turns(state, mover):
        """It plays a double as two actions."""
        for action in state.legal_actions():
            after = state.child(action)
            yield from turns(after, mover) if after.current_player() == mover else [after]

    game, rng, referee, checked = (
        pyspiel.load_game("backgammon"),
        np.random.default_rng(0),
        rules(),
        0,
    )
    while checked < positions:
        state = game.new_initial_state()
        while not state.is_terminal():
            if state.is_chance_node():
                outcomes, chances = zip(*state.chance_outcomes(), strict=True)
                state.apply_action(rng.choice(outcomes, p=chances))
                continue
            mover = state.current_player()
            dice = sorted(map(int, str(state).split("Dice: ")[1][:2]), reverse=True)
            theirs = {position(after, mover): after for after in turns(state, mover)}
            referee.find_plays(np.array(position(state, mover), np.int8), *dice)
            ours = [tuple(referee.plays.at(k).tolist()) for k in range(referee.plays.size)]
            assert sorted(ours) == sorted(theirs), state
            state, checked = theirs[ours[rng.integers(len(ours))]], checked + 1
    print(f"The legal plays agree with OpenSpiel's in all of {checked:,} positions.")


GNUBG_SERVER = """
import json, sys, gnubg
context = {"cubeful": 0, "plies": 0, "deterministic": 1, "prune": 0, "noise": 0.0}
single_game = gnubg.cubeinfo(1, -1, 0, 1, (0, 0), 0)
for line in sys.stdin:
    board, dice = json.loads(line)
    move = gnubg.findbestmove(tuple(map(tuple, board)), single_game, context, tuple(dice))
    print("move", list(move), flush=True)
"""


def check_strength(training=200_000, games=2000):
    began = time.perf_counter()
    learner = AfterstateTD().start("Backgammon").learn(episodes=training)
    print(f"{training:,} games of self-play took {time.perf_counter() - began:.0f} s.")
    report("random moves", wins_against_random(learner, 5 * games))
    with tempfile.TemporaryDirectory() as folder:
        (script := Path(folder) / "server.py").write_text(GNUBG_SERVER)
        command = [shutil.which("gnubg") or "/usr/games/gnubg", "-t", "-q", "-r", "-p", script]
        with subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
        ) as gnubg:
            report(
                "GNU Backgammon at 0-ply", [beats(learner, gnubg, seed) for seed in range(games)]
            )


def beats(learner, gnubg, seed):
    """One game, in which the learner is White for even seeds."""
    env = gym.make("rl_triad/Backgammon-v0")
    (observation, info), is_over = env.reset(seed=seed), False
    while not is_over:
        is_ours = info["player"] == seed % 2
        action = (
            learner.act(observation, info)
            if is_ours
            else ask(gnubg, env.unwrapped.dynamics, info["dice"])
        )
        observation, _, is_over, _, info = env.step(action)
    return is_ours


def ask(gnubg, game, dice):
    """The action that makes gnubg's move. It numbers points from 1, and lists the mover second."""
    if game.afterstates() == 1:
        return 0
    position = game.position.copy()
    print(
        json.dumps([[position[SIDE:].tolist(), position[:SIDE].tolist()], dice]),
        file=gnubg.stdin,
        flush=True,
    )
    moves = json.loads(next(line for line in gnubg.stdout if line.startswith("move "))[5:])
    for source, target in zip(moves[::2], moves[1::2], strict=True):
        game.rules.plays.move(position, source - 1, target - 1)
    return next(k for k in range(game.afterstates()) if (game.rules.plays.at(k) == position).all())


def report(opponent, wins):
    low, high = binomtest(int(np.sum(wins)), len(wins)).proportion_ci()
    print(
        f"Against {opponent}: {np.mean(wins):.1%} of {len(wins):,} games (95% "
        f"interval {low:.1%} to {high:.1%})."
    )


if __name__ == "__main__":
    {"rules": check_rules, "strength": check_strength}[sys.argv[1]]()
