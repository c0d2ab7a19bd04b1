"""How a simulated model behaves. The model's name selects this, as in `cut+tps=50`."""

from functools import lru_cache
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

Reasoning = Literal["none", "visible", "tagged", "summary", "hidden", "uncounted"]
SimulatedFault = Literal[
    "none", "cut", "stream-error", "plain-error", "empty", "html", "keep-alive", "endless"
]


class Behaviour(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    ttft_ms: float = Field(388, ge=0, le=3_600_000)
    tps: float = Field(713, ge=0.01, le=1_000_000)
    slots: int | None = Field(None, ge=1)  # Further requests wait in a queue.
    crowding: float = Field(0, ge=0, le=1)  # Each of n streams gets tps / n^crowding.
    padded: bool = False  # As at OpenAI, the bytes around the text change with each event.
    image_tokens: int = Field(256, ge=0)
    chunk: int = Field(1, ge=1)  # Tokens per event.
    first_chunk: float = Field(0, ge=0, le=1)  # The share of the reply in the first event.
    buffered: bool = False
    reasoning: Reasoning = "none"
    reasoning_share: float = Field(0.6, ge=0, le=1)
    usage: Literal["final", "missing", "late", "cumulative"] = "final"
    timings: bool = True
    timing_scale: float = Field(1, gt=0)  # Any value but 1 makes its reported timings wrong.
    output_share: float = Field(1, gt=0, le=10)
    density: float = Field(1, gt=0, le=10)  # Input tokens per word.
    context: int | None = Field(None, ge=1)  # A longer prompt is silently truncated.
    always_cached: bool = False
    fault: SimulatedFault = "none"
    status: int = Field(200, ge=200, le=599)
    every: int = Field(1, ge=1)  # The fault or status applies to the first of every N requests.
    retry_after: float | None = Field(None, ge=0)
    refuses: str = ""  # The request fields that it rejects, separated by commas.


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
    """Parses a model name, ignoring unknown parts. Raises ValueError for an invalid setting."""
    settings = base.model_dump()
    for part in model.split("+"):
        name, is_setting, value = part.partition("=")
        settings |= {name: value} if is_setting else NAMED.get(name, {})
    return Behaviour.model_validate(settings)
