"""How a simulated model behaves. A request chooses by the model's name, as in `cut+tps=50`."""

from functools import lru_cache
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

Reasoning = Literal["none", "visible", "tagged", "summary", "hidden", "uncounted"]
Fault = Literal[
    "none", "cut", "stream-error", "plain-error", "empty", "html", "keep-alive", "endless"
]


class Behaviour(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    ttft_ms: float = Field(388, ge=0, le=3_600_000)
    tps: float = Field(713, ge=0.01, le=1_000_000)
    slots: int | None = Field(None, ge=1)  # further requests wait in a queue
    crowding: float = Field(0, ge=0, le=1)  # n streams at once each get tps / n^crowding
    padded: bool = False  # as at OpenAI, the bytes around the text change from event to event
    image_tokens: int = Field(256, ge=0)
    chunk: int = Field(1, ge=1)  # tokens an event
    first_chunk: float = Field(0, ge=0, le=1)  # the share of the reply in the first event
    buffered: bool = False
    reasoning: Reasoning = "none"
    reasoning_share: float = Field(0.6, ge=0, le=1)
    usage: Literal["final", "missing", "late", "cumulative"] = "final"
    timings: bool = True
    timing_scale: float = Field(1, gt=0)  # other than 1, its own timings are wrong
    output_share: float = Field(1, gt=0, le=10)
    density: float = Field(1, gt=0, le=10)  # tokens a word
    context: int | None = Field(None, ge=1)  # a longer prompt is silently cut
    always_cached: bool = False
    fault: Fault = "none"
    status: int = Field(200, ge=200, le=599)
    every: int = Field(1, ge=1)  # the fault or status hits the first of every so many requests
    retry_after: float | None = Field(None, ge=0)
    refuses: str = ""  # request fields, separated by commas


NAMED: dict[str, dict[str, Any]] = {
    "chunky": {"chunk": 4},
    "big-first-chunk": {"first_chunk": 0.25},
    "padded": {"padded": True},
    "blind": {"image_tokens": 0},
    "buffered": {"buffered": True},
    "visible-reasoning": {"reasoning": "visible"},
    "tagged-reasoning": {"reasoning": "tagged"},
    "summarised-reasoning": {"reasoning": "summary"},
    "hidden-reasoning": {"reasoning": "hidden"},
    "uncounted-reasoning": {"reasoning": "uncounted"},
    "only-reasoning": {"reasoning": "hidden", "reasoning_share": 1},
    "no-usage": {"usage": "missing"},
    "late-usage": {"usage": "late"},
    "cumulative-usage": {"usage": "cumulative"},
    "no-timings": {"timings": False},
    "wrong-timings": {"timing_scale": 3},
    "short": {"output_share": 0.5},
    "long": {"output_share": 2},
    "dense": {"density": 1.15},
    "small-context": {"context": 2_050},
    "cached": {"always_cached": True},
    "strict": {"refuses": "max_tokens,stream_options"},
    "cut": {"fault": "cut"},
    "stream-error": {"fault": "stream-error"},
    "plain-error": {"fault": "plain-error"},
    "empty": {"fault": "empty"},
    "html": {"fault": "html"},
    "keep-alive": {"fault": "keep-alive"},
    "endless": {"fault": "endless"},
    "rate-limited": {"status": 429, "every": 3, "retry_after": 1},
    "bad-key": {"status": 401},
    "no-credit": {"status": 402},
    "down": {"status": 503},
}


@lru_cache(256)
def behaviour_of(model: str, base: Behaviour) -> Behaviour:
    """Any other name is a model that behaves. Raises ValueError for a bad setting."""
    settings = base.model_dump()
    for part in model.split("+"):
        name, is_setting, value = part.partition("=")
        settings |= {name: value} if is_setting else NAMED.get(name, {})
    return Behaviour.model_validate(settings)
