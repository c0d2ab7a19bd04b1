"""The shift detector beside asv's, and the quarterly interval's coverage, on simulated series.

asv is no dependency. Its column is filled where `import asv` works.
"""

import statistics
from dataclasses import replace

import numpy as np

from tests.support.noisy_series import DAYS, FIRST_DAY, RUNS_A_DAY, USUAL, series
from tokenpace.analysis.change import change_between, over_days
from tokenpace.analysis.run_medians import DAY_S, RunMedians
from tokenpace.analysis.shifts import find_shifts
from tokenpace.scheduler.drift_alerts import CONFIRMED_AFTER

NOISES = {
    "Usual": USUAL,
    "Half the noise": replace(USUAL, run=0.015, day=0.01),
    "6% between runs": replace(USUAL, run=0.06),
    "4% between days": replace(USUAL, day=0.04),
    "Days correlate by 0.8": replace(USUAL, memory=0.8),
    "10 spells, 10% tails": replace(USUAL, spells=10, tail=0.1),
}


def ours(levels):
    return [shift.day for shift in find_shifts(levels)]


def asv(levels):
    from asv.step_detect import detect_steps

    # Given single runs, it takes far more bad spells for steps.
    daily = np.median(levels.p50.reshape(-1, RUNS_A_DAY), axis=1)
    return [FIRST_DAY + step[0] for step in detect_steps(daily.tolist())[1:]]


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


def quarters(trials, noise=USUAL, kept=lambda time: time >= 0, change=0.0):
    """The share of intervals that hold the true change, and of each verdict."""
    results = []
    for seed in range(trials):
        whole, estimates = series(20_000 + seed, 0, noise)[0], []
        for start, factor in ((0, 1), (91, 1 + change)):
            part = whole.between((FIRST_DAY + start) * DAY_S, (FIRST_DAY + start + 90) * DAY_S)
            keep = kept(part.time - part.time[0])
            part = RunMedians(part.time[keep], factor * part.p50[keep], part.n[keep])
            estimates.append(over_days(float(np.median(part.p50)), part))
        results.append(change_between(*estimates, 0.05, "ttft_ms"))
    shares = {"covered": statistics.fmean(one.low <= change <= one.high for one in results)}
    verdicts = ("worse", "better", "steady")
    return shares | {v: statistics.fmean(one.verdict == v for one in results) for v in verdicts}


def _detectors():
    print("| Noise | False alarms | 10% shifts | 7% shifts | asv: false alarms | 10% | 7% |")
    print("| --- | --: | --: | --: | --: | --: | --: |")
    for name, noise in NOISES.items():
        cells = []
        for detect, trials in ((ours, 2_000), (asv, 200)):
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
    alarms = [first_alarm(series(n)[0], FIRST_DAY) is not None for n in range(trials)]
    print(f"After every run, flat series with an alarm at any time: {statistics.fmean(alarms):.1%}")
    for size in (0.1, 0.07):
        cases = [series(10_000 + n, size) for n in range(trials)]
        delays = [first_alarm(s, at, lambda day, at=at: abs(day - at) <= 3) for s, at in cases]
        known = sorted(999 if delay is None else delay for delay in delays)
        print(f"Delay at {size:.0%}: p50 {known[trials // 2]}, p90 {known[trials * 9 // 10]} days")


def _confirmed(trials=200):
    """As the webhook does it, though once a day."""

    def confirmed(levels):
        ends = range(FIRST_DAY + 1, FIRST_DAY + DAYS + 1)
        found = ((day, end) for end in ends for day in ours(levels.between(0, end * DAY_S)))
        return (day for day, end in found if end - day > CONFIRMED_AFTER.days)

    flat = statistics.fmean(any(confirmed(series(n)[0])) for n in range(trials))
    cases = (series(10_000 + n, 0.1) for n in range(trials))
    told = statistics.fmean(any(abs(day - at) <= 3 for day in confirmed(s)) for s, at in cases)
    print(f"Confirmed for the webhook: {flat:.1%} of flat series, {told:.1%} of 10% shifts")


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


if __name__ == "__main__":
    _detectors()
    _after_every_run()
    _confirmed()
    _quarters()
