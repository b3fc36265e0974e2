"""How often does a 95% band on the cliff cover the true mean? Prints a Markdown table."""

import rl_triad as rt
from rl_triad.results.statistics import t_interval

SIZES = (5, 10, 30, 100, 1000)

if __name__ == "__main__":
    print("| Seeds |", " | ".join(f"{size:,}" for size in SIZES), "|")
    print("|---|" + "--:|" * len(SIZES))
    for agent in ("Sarsa", "QLearning"):
        results = rt.run(
            "CliffWalking", f"{agent}(alpha=0.5)", episodes=500, seeds=100_000, metrics="return"
        )
        (returns,) = results.curves().values()
        returns = returns[:, 100:]
        truth, shares = returns.mean(0), []
        for size in SIZES:
            groups = returns[: len(returns) // size * size].reshape(size, -1, len(truth))
            _, low, high = t_interval(groups)
            shares.append(((low <= truth) & (truth <= high)).mean())
        print(f"| `{agent}` |", " | ".join(f"{share:.0%}" for share in shares), "|")
