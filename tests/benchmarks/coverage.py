"""How often the 95% intervals hold the true median, on seeded, simulated timings."""

import random

from tokenpace.analysis.statistics import median, median_interval, window_interval

REQUESTS_A_RUN = 10

# Each gives one run's level, and one request's factor on it.
NOISES = {
    "3% between runs, 2% within": (
        lambda rng: rng.lognormvariate(0, 0.03),
        lambda rng: rng.lognormvariate(0, 0.02),
    ),
    "10% between runs, 1% within": (
        lambda rng: rng.lognormvariate(0, 0.10),
        lambda rng: rng.lognormvariate(0, 0.01),
    ),
    "none between runs, 20% within": (lambda rng: 1, lambda rng: rng.lognormvariate(0, 0.2)),
    "bad spells and a heavy tail": (
        lambda rng: rng.lognormvariate(0, 0.03) * (1.5 if rng.random() < 0.1 else 1),
        lambda rng: (
            rng.lognormvariate(0, 0.05) * (rng.paretovariate(2) if rng.random() < 0.1 else 1)
        ),
    ),
}


def coverage(noise, runs, trials):
    """The share of intervals that hold the truth: ours, and one that treats requests as free."""
    level, factor = NOISES[noise]
    rng = random.Random(f"{noise} {runs}")
    truth = median([level(rng) * factor(rng) for _ in range(100 * trials)])
    ours = naive = 0
    for _ in range(trials):
        levels = [level(rng) for _ in range(runs)]
        window = [[base * factor(rng) for _ in range(REQUESTS_A_RUN)] for base in levels]
        pooled = [value for run in window for value in run]
        low, high = window_interval(window)
        ours += low <= truth <= high
        low, high = median_interval(pooled)
        naive += low <= truth <= high
    return ours / trials, naive / trials


if __name__ == "__main__":
    print("| Simulated noise | 6 runs | 8 runs | 24 runs | 72 runs | 24 runs, by requests |")
    print("| --- | --: | --: | --: | --: | --: |")
    for name in NOISES:
        results = {runs: coverage(name, runs, 4000) for runs in (6, 8, 24, 72)}
        shares = [*(ours for ours, _ in results.values()), results[24][1]]
        print(f"| {name} | {' | '.join(f'{share:.1%}' for share in shares)} |")
