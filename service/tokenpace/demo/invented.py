"""Invents runs from the facts of a reply, so that they pass through the real formulas."""

import math
import random
from collections.abc import Iterator
from datetime import datetime, timedelta

from tokenpace.failures import failure
from tokenpace.records import Read, Run, Sample, Text, Usage, new_id
from tokenpace.simulator.behaviours import Behaviour

_CHARS_A_TOKEN = 5
UPGRADE_DAYS_AGO = 58
_OUTAGE_DAYS_AGO = 33
_PAUSE_DAYS_AGO = range(74, 79)


def invented_sample(
    like: Run, time: datetime, ttft_ms: float, tps: float, network_ms: float, thinking: int = 0
) -> Sample:
    """`ttft_ms` is the server's. The client sees everything `network_ms` later."""
    tokens, step_ms = like.method.output_tokens, 1000 / tps

    def read(token: int) -> Read:
        return Read(ms=ttft_ms + network_ms + token * step_ms, chars=_CHARS_A_TOKEN, events=1)

    def text(count: int) -> Text:
        return Text(chars=count * _CHARS_A_TOKEN, events=count, estimated_tokens=count)

    return Sample(
        time=time,
        http_status=200,
        first=read(0),
        first_answer=read(thinking),
        last=read(tokens - 1),
        end_ms=read(tokens).ms,
        reads=tokens,
        answer=text(tokens - thinking),
        reasoning=text(thinking),
        usage=Usage(input=like.method.input_tokens, output=tokens),
        reported={
            "usage.time_to_first_token": ttft_ms / 1000,
            "usage.total_latency": (ttft_ms + (tokens - 1) * step_ms) / 1000,
        },
        finish_reason="length",
        model=like.setup.model,
    )


def invented_run(like: Run, started: datetime, samples: list[Sample]) -> Run:
    changes = {"id": new_id(started), "started": started, "ended": started, "samples": samples}
    return like.model_copy(update=changes | {"origin": "simulated"})


def invented_past(like: Run, behaviour: Behaviour, days: int) -> Iterator[Run]:
    """Runs before `like`, with a daily cycle, noisy days, an upgrade, an outage and a pause."""
    rng = random.Random(f"{like.target} {like.workload}")
    day_levels = [rng.gauss(0, 0.012) for _ in range(days + 1)]
    thinking = 0 if behaviour.reasoning == "none" else round(behaviour.reasoning_share * 1000)
    prompt_share = like.method.input_tokens / 10_000
    outage = failure("overloaded", "HTTP 503: simulated failure")
    hours_ago = 0
    # Thinner further back, to keep the demo quick. These steps visit every hour of the day.
    while (hours_ago := hours_ago + (3 if hours_ago < 216 else 7 if hours_ago < 2_200 else 23)) < (
        24 * days
    ):
        started, days_ago = like.started - timedelta(hours=hours_ago), hours_ago // 24
        if days_ago in _PAUSE_DAYS_AGO:
            continue
        busy = math.cos((started.hour - 15) * math.pi / 12)
        load = day_levels[days_ago] + rng.gauss(0, 0.012) + 0.02 * busy
        load += 0.16 * (days_ago >= UPGRADE_DAYS_AGO) + 0.07 * (days_ago >= 220)
        tps = behaviour.tps * math.exp(-load) * (1.12 - 0.12 * prompt_share)
        ttft_ms = behaviour.ttft_ms * math.exp(1.5 * load) * (0.2 + 0.8 * prompt_share)
        samples = [
            Sample(time=started, http_status=503, error=outage)
            if rng.random() < (0.7 if days_ago == _OUTAGE_DAYS_AGO else 0.002)
            else invented_sample(
                like,
                started,
                ttft_ms * rng.lognormvariate(0, 0.06),
                tps * rng.lognormvariate(0, 0.025),
                network_ms=25 + rng.expovariate(1 / 12),
                thinking=thinking,
            )
            for _ in range(like.setup.requests)
        ]
        yield invented_run(like, started, samples)
