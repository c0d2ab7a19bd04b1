"""Seeded, simulated half-years of API timings, with every kind of noise that misleads a test."""

from dataclasses import dataclass, replace

import numpy as np

from tokenpace.analysis.attempts import DAY_S, ERROR_RATE, Attempts

FIRST_DAY = 20_454  # 1 January 2026
DAYS = 181


@dataclass(frozen=True)
class Noise:
    runs_a_day: int = 4
    run: float = 0.03
    day: float = 0.02
    memory: float = 0.5  # the correlation of a day with the day before
    daily_cycle: float = 0.04
    weekend: float = 0.03
    tail: float = 0.03  # the share of runs that are far slower
    tail_factor: float = 1  # by which they are slower at least
    spells: int = 3  # of one or two days, 15 to 50% slower
    failing: float = 0  # the share of runs that fail


USUAL = Noise()


def series(seed, shift=0.0, noise=USUAL, ramp=0.0, days=DAYS, ramp_days=None):
    """Gives the levels of a time of about 400 ms, and the day of the shift."""
    rng = np.random.default_rng(seed)
    of_day = np.empty(days)
    of_day[0] = rng.normal(0, noise.day)
    for day, news in enumerate(rng.normal(0, noise.day, days - 1), 1):
        of_day[day] = noise.memory * of_day[day - 1] + np.sqrt(1 - noise.memory**2) * news
    of_day -= noise.weekend * np.isin((FIRST_DAY + np.arange(days)) % 7, (2, 3))
    for start in rng.integers(0, days, noise.spells):
        of_day[start : start + rng.integers(1, 3)] += np.log(rng.uniform(1.15, 1.5))
    at = int(rng.integers(days // 6, days - days // 6))
    of_day[at:] += np.log1p(shift * rng.choice((-1, 1)))
    of_day += np.log1p(ramp) * np.clip(
        (np.arange(days) - days / 2) / (ramp_days or days), -0.5, 0.5
    )

    time = FIRST_DAY * DAY_S + np.arange(days * noise.runs_a_day) * (DAY_S // noise.runs_a_day)
    logs = np.repeat(of_day, noise.runs_a_day) + rng.normal(0, noise.run, len(time))
    logs += noise.daily_cycle * np.cos(2 * np.pi * (time % DAY_S / DAY_S - 0.6))
    is_slow = rng.random(len(time)) < noise.tail
    logs += is_slow * (np.log(noise.tail_factor) + rng.exponential(0.3, len(time)))
    logs[rng.random(len(time)) < noise.failing] = np.inf
    return single_requests(time, 400 * np.exp(logs)), FIRST_DAY + at


def hourly(seed, scatter, failing, days=DAYS):
    """A flat series as rough as a public API's: a request an hour, with failures and outages."""
    rng, hours = np.random.default_rng(seed), 24 * days
    mood = np.convolve(rng.normal(0, 0.35 * scatter, hours), 0.8 ** np.arange(40))[:hours]
    values = 400 * np.exp(mood + rng.normal(0, 0.8 * scatter, hours))
    values[rng.random(hours) < failing] = np.inf
    for start in rng.integers(0, hours, 3):
        values[start : start + rng.choice((2, 9, 40))] = np.inf
    return single_requests(FIRST_DAY * DAY_S + 3_600 * np.arange(hours), values)


def with_more_failures(attempts, since_day, share, chosen, rng):
    """From that day on, this share of the requests fails: the slowest, the fastest or any."""
    order = {"slowest": -attempts.values, "fastest": attempts.values}.get(
        chosen, rng.random(len(attempts))
    )
    late = np.flatnonzero(attempts.time >= since_day * DAY_S)
    values = attempts.values.copy()
    values[late[np.argsort(order[late])][: int(share * len(late))]] = np.inf
    return replace(attempts, values=values)


def as_speeds(attempts):
    speeds = np.where(np.isinf(attempts.values), -np.inf, 1e5 / attempts.values)
    return replace(attempts, metric="output_tps", values=speeds)


def single_requests(time, values, metric="ttft_ms"):
    return Attempts(metric, time, np.arange(len(time)), values)


def errors_of(attempts):
    return replace(attempts, metric=ERROR_RATE, values=np.isinf(attempts.values).astype(float))
