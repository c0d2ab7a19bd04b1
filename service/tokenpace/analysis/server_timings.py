"""Converts each provider's own timing fields to our definitions, in milliseconds."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Literal

Queue = Literal["included", "excluded", "unknown"]
Reported = Mapping[str, float]


@dataclass(frozen=True, slots=True)
class ServerTiming:
    source: str
    queue: Queue  # whether time spent waiting in the provider's queue is inside TTFT
    ttft_ms: float | None = None
    decode_ms: float | None = None  # from the first token to the last
    e2e_ms: float | None = None
    stated_tps: float | None = None  # only where the provider defines speed as we do


def server_timing(reported: Reported) -> ServerTiming | None:
    for read in _SOURCES:
        timing = read(reported)
        if (timing.ttft_ms, timing.decode_ms, timing.e2e_ms, timing.stated_tps) != (None,) * 4:
            return timing
    return None


def acceptance(reported: Reported) -> tuple[float | None, float | None]:
    """Speculative decoding: the share of drafts accepted, and the tokens accepted per step."""
    drafted, accepted = reported.get("timings.draft_n"), reported.get("timings.draft_n_accepted")
    share = accepted / drafted if drafted and accepted is not None else None
    # SambaNova's "rate" counts tokens per step, which cannot be under 1; others send a share.
    rate = reported.get("usage.acceptance_rate") or None
    return (rate, None) if rate is not None and rate < 1 else (share, rate)


def _ms(value: float | None, factor: float) -> float | None:
    return None if value is None else value * factor


def _sum(*values: float | None) -> float | None:
    return None if None in values else sum(value or 0.0 for value in values)


def _between(start: float | None, end: float | None) -> float | None:
    return None if start is None or end is None else end - start


def _sambanova(fields: Reported) -> ServerTiming:
    ttft = _ms(fields.get("usage.time_to_first_token"), 1000)
    latency = _ms(fields.get("usage.total_latency"), 1000)
    # Its stated speed uses end_time minus start_time, and total_latency is sometimes shorter.
    span = _ms(_between(fields.get("usage.start_time"), fields.get("usage.end_time")), 1000)
    speed = fields.get("usage.completion_tokens_after_first_per_sec") or None
    decode = _between(ttft, span or latency)
    return ServerTiming("sambanova", "unknown", ttft, decode, latency or span, speed)


def _queue_prompt_completion(fields: Reported, source: str, place: str) -> ServerTiming:
    queue, prompt, decode, total = (
        _ms(fields.get(f"{place}.{name}_time"), 1000)
        for name in ("queue", "prompt", "completion", "total")
    )
    e2e = _sum(total, queue or 0) if source == "groq" else total  # Groq's total omits the queue
    inside: Queue = "excluded" if queue is None else "included"
    return ServerTiming(source, inside, _sum(prompt, queue or 0), decode, e2e)


def _groq(fields: Reported) -> ServerTiming:
    return _queue_prompt_completion(fields, "groq", "usage")


def _cerebras(fields: Reported) -> ServerTiming:
    return _queue_prompt_completion(fields, "cerebras", "time_info")


def _fireworks(fields: Reported) -> ServerTiming:
    ttft = _ms(fields.get("perf_metrics.server-time-to-first-token"), 1000)
    e2e = _ms(fields.get("perf_metrics.server-processing-time"), 1000)
    return ServerTiming("fireworks", "unknown", ttft, _between(ttft, e2e), e2e)


def _azure(fields: Reported) -> ServerTiming:
    def get(name: str) -> float | None:
        path = f"latency_checkpoint.{name}_ms"
        return fields.get(path, fields.get(f"usage.{path}"))

    # The service's clock covers what a customer waits for; the engine's covers generation.
    ttft, e2e = get("service_ttft"), get("service_ttlt")
    decode = _between(get("engine_ttft"), get("engine_ttlt")) or _between(ttft, e2e)
    return ServerTiming("azure", "unknown", ttft, decode, e2e)


def _vllm(fields: Reported) -> ServerTiming:
    queue = fields.get("metrics.queue_time_ms")
    ttft = _sum(fields.get("metrics.time_to_first_token_ms"), queue or 0)
    decode = fields.get("metrics.generation_time_ms")
    inside: Queue = "excluded" if queue is None else "included"
    return ServerTiming("vllm", inside, ttft, decode, _sum(ttft, decode))


def _nim(fields: Reported) -> ServerTiming:
    # Whether generation_time_in_ms holds the wait for the first token is not documented.
    ttft = fields.get("stats.response_tokens.time_to_first_token_in_ms")
    gap = fields.get("stats.response_tokens.token_to_token_time_in_ms")
    tokens = fields.get("usage.completion_tokens")
    decode = gap * (tokens - 1) if gap and tokens else None
    return ServerTiming("nim", "unknown", ttft, decode, _sum(ttft, decode))


def _dynamo(fields: Reported) -> ServerTiming:
    ttft, e2e = fields.get("nvext.timing.ttft_ms"), fields.get("nvext.timing.total_time_ms")
    return ServerTiming("dynamo", "unknown", ttft, _between(ttft, e2e), e2e)


def _llama_cpp(fields: Reported) -> ServerTiming:
    # predicted_ms starts at the first token, so its own predicted_per_second counts one too many.
    ttft, decode = fields.get("timings.prompt_ms"), fields.get("timings.predicted_ms")
    return ServerTiming("llama.cpp", "excluded", ttft, decode, _sum(ttft, decode))


def _ollama(fields: Reported) -> ServerTiming:
    load, prompt, decode, total = (
        _ms(fields.get(f"ollama.{name}_duration"), 1e-6)
        for name in ("load", "prompt_eval", "eval", "total")
    )
    # Only the total includes the wait for a slot. It includes sampling too, so the wait is unknown.
    return ServerTiming("ollama", "excluded", _sum(prompt, load or 0), decode, total)


def _bedrock(fields: Reported) -> ServerTiming:
    return ServerTiming("bedrock", "unknown", e2e_ms=fields.get("metrics.latencyMs"))


_SOURCES: tuple[Callable[[Reported], ServerTiming], ...] = (
    _sambanova,
    _llama_cpp,
    _cerebras,
    _groq,
    _fireworks,
    _azure,
    _vllm,
    _nim,
    _dynamo,
    _ollama,
    _bedrock,
)
