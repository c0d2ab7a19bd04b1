"""How often `reproduce` calls an endpoint different, on seeded, simulated timings."""

import random
from collections import Counter

from tokenpace.analysis.agreement import judge, overall
from tokenpace.cli.reproduce import DEFAULT_RUNS, DEFAULT_TOLERANCE

DAY_NOISE, REQUEST_NOISE = 0.02, 0.02
TTFT_MS, DECODE_MS = 388, 1_401
# How much longer the wait for the first token, and the rest of the reply, take.
ENDPOINTS = {"unchanged": (1, 1), "20% slower": (1.2, 1.2), "only TTFT 20% slower": (1.2, 1)}


def _days(rng, runs_by_day, factors, run_noise, together):
    """Runs of ten requests. The wait and the rest scatter on their own, unless `together`."""

    def luck(noise):
        first = rng.lognormvariate(0, noise)
        return first, first if together else rng.lognormvariate(0, noise)

    runs = []
    for count in runs_by_day:
        day = luck(DAY_NOISE)
        for _ in range(count):
            parts = zip((TTFT_MS, DECODE_MS), factors, day, luck(run_noise), strict=True)
            wait, rest = (base * slower * of_day * of_run for base, slower, of_day, of_run in parts)
            runs.append([(wait * a, rest * b) for a, b in (luck(REQUEST_NOISE) for _ in range(10))])
    return runs


def shares(published_by_day, endpoint, trials, run_noise=0.03, together=False):
    rng, verdicts = random.Random(f"{published_by_day} {endpoint}"), Counter()
    figures = (
        (lambda w, r: w, True),
        (lambda w, r: 999_000 / r, False),
        (lambda w, r: w + r, True),
    )
    for _ in range(trials):
        published = _days(rng, published_by_day, (1, 1), run_noise, together)
        yours = _days(rng, [DEFAULT_RUNS], ENDPOINTS[endpoint], run_noise, together)
        found = []
        for figure, is_time in figures:
            sides = [[[figure(*s) for s in run] for run in side] for side in (published, yours)]
            found.append(judge(*sides, DEFAULT_TOLERANCE, is_time=is_time).verdict)
        verdicts[overall(found)] += 1
    return {verdict: count / trials for verdict, count in verdicts.items()}


if __name__ == "__main__":
    print(f"| Published | Run noise | {' | '.join(ENDPOINTS)} | Unchanged: consistent |")
    print("| --- | --- | --: | --: | --: | --: |")
    for name, days in {"1 run": [1], "24 runs": [8, 8, 8]}.items():
        for noise, together in ((0.03, False), (0.03, True), (0.08, False)):
            results = [shares(days, one, 10_000, noise, together) for one in ENDPOINTS]
            cells = [*(r.get("different", 0) for r in results), results[0].get("consistent", 0)]
            kind = f"{noise:.0%}{', shared' if together else ''}"
            print(f"| {name} | {kind} | {' | '.join(f'{c:.1%}' for c in cells)} |", flush=True)
