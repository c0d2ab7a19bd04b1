"""The shift detector beside asv's, and the quarterly interval's coverage, on simulated series.

asv is no dependency. Its column is filled where `import asv` works. Name parts to run only those:
`python -m tests.benchmarks.drift confirmed failing`.
"""

import statistics
import sys
from dataclasses import replace

import numpy as np

from tests.support.noisy_series import (
    DAYS,
    FIRST_DAY,
    USUAL,
    errors_of,
    hourly,
    series,
    single_requests,
    with_more_failures,
)
from tokenpace.analysis.attempts import DAY_S
from tokenpace.analysis.change import change_between
from tokenpace.analysis.resampling import over_days
from tokenpace.analysis.shifts import find_shifts

RUNS_A_DAY = USUAL.runs_a_day
FAR_SLOWER = replace(USUAL, tail=0.05, tail_factor=2)
NOISES = {
    "Usual": USUAL,
    "Half the noise": replace(USUAL, run=0.015, day=0.01),
    "6% between runs": replace(USUAL, run=0.06),
    "4% between days": replace(USUAL, day=0.04),
    "Days correlate by 0.8": replace(USUAL, memory=0.8),
    "10 spells, 10% tails": replace(USUAL, spells=10, tail=0.1),
}
MORE_NOISES = {
    "5% of runs over twice as slow": FAR_SLOWER,
    "The same, 2 runs a day": replace(FAR_SLOWER, runs_a_day=2),
    "The same, 1 run a day": replace(FAR_SLOWER, runs_a_day=1),
    "30% of runs fail": replace(USUAL, failing=0.3),
}
# The scatter of the logarithm, and the share of requests that fail outside an outage.
ROUGH = {"steady": (0.08, 0.005), "busy": (0.35, 0.05), "rough": (0.8, 0.28)}


def ours(levels):
    return [shift.day for shift in find_shifts(levels)]


def shown(levels):
    return [shift.day for shift in find_shifts(levels) if shift.confirmed]


def asv(levels):
    from asv.step_detect import detect_steps

    # Given single runs, it takes far more bad spells for steps.
    daily = np.median(levels.values.reshape(DAYS, -1), axis=1)
    known = [float(day) if np.isfinite(day) else None for day in daily]
    return [FIRST_DAY + step[0] for step in detect_steps(known)[1:]]


def false_alarms(detect, trials, noise=USUAL, **ramp):
    return statistics.fmean(bool(detect(series(n, 0, noise, **ramp)[0])) for n in range(trials))


def dated(detect, shift, trials, noise=USUAL, **ramp):
    """The share of shifts that are found within three days of their date."""
    cases = (series(10_000 + n, shift, noise, **ramp) for n in range(trials))
    return statistics.fmean(any(abs(d - at) <= 3 for d in detect(levels)) for levels, at in cases)


def first_alarm(levels, since_day, wanted=lambda day: True):
    """The days from `since_day` until an alarm, if the detector runs after every run."""
    for count in range((since_day - FIRST_DAY) * RUNS_A_DAY + 1, DAYS * RUNS_A_DAY + 1):
        if any(map(wanted, ours(levels.between(0, levels.time[count - 1] + 1)))):
            return count / RUNS_A_DAY - (since_day - FIRST_DAY)
    return None


def ever_shown(levels, builds_a_day=1):
    """Whether any build of the site shows a shift while the series grows."""
    ends = np.arange(FIRST_DAY * DAY_S, levels.time[-1] + DAY_S, DAY_S // builds_a_day)
    return any(shown(levels.between(0, end)) for end in ends)


def after_failures(seed):
    """A series, and the same one with failures from some day on. Also gives its true change."""
    rng = np.random.default_rng(seed)
    size, noise = rng.choice((0, 0.07, 0.2)), replace(USUAL, runs_a_day=rng.choice((1, 4, 24)))
    levels, at = series(seed, size, noise)
    since = at if rng.random() < 0.5 else rng.integers(at, FIRST_DAY + DAYS)
    share = rng.choice((0.02, 0.1, 0.3, 0.45, 0.7))
    failing = with_more_failures(
        levels, since, share, rng.choice(("slowest", "fastest", "any")), rng
    )
    return levels, failing, levels.values[-1] / series(seed, 0, noise)[0].values[-1] - 1


def ways(levels):
    """The directions of its confirmed shifts."""
    return {"worse" if one.change > 0 else "better" for one in find_shifts(levels) if one.confirmed}


def quarters(trials, noise=USUAL, kept=lambda time: time >= 0, change=0.0):
    """The share of intervals that hold the true change, and of each verdict."""
    results = []
    for seed in range(trials):
        whole, estimates = series(20_000 + seed, 0, noise)[0], []
        for start, factor in ((0, 1), (91, 1 + change)):
            part = whole.between((FIRST_DAY + start) * DAY_S, (FIRST_DAY + start + 90) * DAY_S)
            keep = kept(part.time - part.time[0])
            estimates.append(
                over_days(single_requests(part.time[keep], factor * part.values[keep]))
            )
        results.append(change_between(*estimates, 0.05, "ttft_ms"))
    shares = {"covered": statistics.fmean(one.low <= change <= one.high for one in results)}
    verdicts = ("worse", "better", "steady")
    return shares | {v: statistics.fmean(one.verdict == v for one in results) for v in verdicts}


def _detectors():
    print("| Noise | False alarms | 10% shifts | 7% shifts | asv: false alarms | 10% | 7% |")
    print("| --- | --: | --: | --: | --: | --: | --: |")
    for name, noise in NOISES.items():
        cells = []
        for detect, trials in ((ours, 500), (asv, 200)):
            try:
                found = [dated(detect, size, trials, noise) for size in (0.1, 0.07)]
                cells += [f"{share:.1%}" for share in (false_alarms(detect, trials, noise), *found)]
            except ImportError:
                cells += ["–"] * 3
        print(f"| {name} | {' | '.join(cells)} |", flush=True)
    for ramp, days in ((0.1, DAYS), (0.2, DAYS), (0.1, 91), (0.2, 91)):
        share = false_alarms(ours, 500, ramp=ramp, ramp_days=days)
        print(f"A ramp of {ramp:.0%} over {days} days taken for a shift: {share:.1%}")
    print(f"10% shifts on a ramp of 20%: {dated(ours, 0.1, 500, ramp=0.2):.1%}", flush=True)


def _after_every_run(trials=200):
    for size in (0.1, 0.07):
        cases = [series(10_000 + n, size) for n in range(trials)]
        delays = [first_alarm(s, at, lambda day, at=at: abs(day - at) <= 3) for s, at in cases]
        known = sorted(999 if delay is None else delay for delay in delays)
        print(f"Delay at {size:.0%}: p50 {known[trials // 2]}, p90 {known[trials * 9 // 10]} days")


def _confirmed(trials=100):
    print("| Noise | Flat series that ever show a shift | 10% shifts | 7% shifts |")
    print("| --- | --: | --: | --: |")
    for name, noise in (NOISES | MORE_NOISES).items():
        flat = statistics.fmean(ever_shown(series(n, 0, noise)[0]) for n in range(trials))
        cells = flat, *(dated(shown, size, 5 * trials, noise) for size in (0.1, 0.07))
        print(f"| {name} | {' | '.join(f'{share:.1%}' for share in cells)} |", flush=True)
    for name, roughness in ROUGH.items():
        cases = (hourly(n, *roughness) for n in range(trials // 2))
        flat = statistics.fmean(ever_shown(one) or ever_shown(errors_of(one)) for one in cases)
        print(f"| Hourly, {name} | {flat:.1%} | | |", flush=True)
    flat = statistics.fmean(ever_shown(series(n)[0], RUNS_A_DAY) for n in range(trials))
    print(f"Usual, built after every run: {flat:.1%}", flush=True)


def _failing(trials=2_000):
    invented, hidden = [], []
    for levels, failing, change in map(after_failures, range(trials)):
        before, after = ways(levels), ways(failing)
        if change >= 0 and "better" not in before:
            invented.append("better" in after)
        if change > 0 and "worse" in before:
            hidden.append("worse" not in after | ways(errors_of(failing)))
    print(f"Failures invent an improvement: {sum(invented)} of {len(invented)}")
    print(f"Failures hide a slowdown, with no shift of errors: {sum(hidden)} of {len(hidden)}")


def _quarters():
    schedules = {
        "4 runs a day": (USUAL, lambda time: time >= 0),
        "The same, days correlate by 0.8": (NOISES["Days correlate by 0.8"], lambda t: t >= 0),
        "1 run a week": (USUAL, lambda time: time % (7 * DAY_S) == 0),
        "12 runs in 3 days": (USUAL, lambda time: time < 3 * DAY_S),
    }
    print("| Each quarter | Coverage | No change: steady | better or worse | 10% slower: worse |")
    print("| --- | --: | --: | --: | --: |")
    for name, (noise, kept) in schedules.items():
        flat, slower = (quarters(1_000, noise, kept, change) for change in (0, 0.1))
        cells = flat["covered"], flat["steady"], flat["better"] + flat["worse"], slower["worse"]
        print(f"| {name} | {' | '.join(f'{share:.1%}' for share in cells)} |", flush=True)


_PARTS = {
    "detectors": _detectors,
    "delay": _after_every_run,
    "confirmed": _confirmed,
    "failing": _failing,
    "quarters": _quarters,
}

if __name__ == "__main__":
    for part in sys.argv[1:] or _PARTS:
        _PARTS[part]()
