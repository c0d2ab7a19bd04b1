"""Where providers put text and counts in a reply, and how their counts must be read."""

import re
from dataclasses import asdict, dataclass
from functools import lru_cache
from typing import Any

from tokenpace.quirks.scope import Addressee, QuirkScope


@dataclass(frozen=True)
class CountQuirks:
    """How a model's token counts must be read. The defaults hold for every other model."""

    reasoning_step: int = 0  # A reasoning count that is a multiple of this may be rounded down.
    always_rounds: bool = False  # It is known to be rounded, even if it is 0.
    zero_reasoning_is_exact: bool = False
    dense_tokenizer: bool = False  # Its count of plain text may be twice our estimate.
    cap_leaves_out_reasoning: bool = False
    preamble_tokens: int = 64  # The most that it puts before each prompt, and reports as cached.


# A row applies by the API and by the model that the reply names. All rows that apply are combined.
COUNT_QUIRKS: dict[QuirkScope, dict[str, Any]] = {
    # A deployment or gateway may give OpenAI's models any name.
    QuirkScope(api="openai-.*"): {"reasoning_step": 64},
    QuirkScope(api="openai-.*", model=r"\bgpt-5(?![.\d])|\bo\d-mini"): {"always_rounds": True},
    QuirkScope(api="anthropic"): {"zero_reasoning_is_exact": True},
    QuirkScope(model=r"opus-4[-.][78]\b"): {"dense_tokenizer": True},
    QuirkScope(model=r"\bgrok"): {"preamble_tokens": 768},
    QuirkScope(api="openai-chat", model=r"\bgrok"): {"cap_leaves_out_reasoning": True},
}


@lru_cache(256)
def count_quirks(api: str, model: str | None) -> CountQuirks:
    replier = Addressee("", api, model or "")
    rows = [row for scope, row in COUNT_QUIRKS.items() if scope.covers(replier)]
    return CountQuirks(**{name: value for row in rows for name, value in row.items()})


# The fields of a chat delta that hold reasoning. Several may hold the same text.
REASONING_FIELDS = (
    "reasoning",
    "reasoning_content",
    "reasoning_text",
    "reasoning_details",
    "thinking",
    "thinking_blocks",
    "thought",
)
# Reasoning may be a list of parts. These fields of a part hold text, and not encrypted data.
REASONING_PART_FIELDS = ("text", "summary", "thinking", "content")

# The tags with which model families open and close reasoning inside the content.
THINK_TAGS = {
    "<think>": "</think>",
    "<thinking>": "</thinking>",
    "<thought>": "</thought>",
    "<reasoning>": "</reasoning>",
    "<seed:think>": "</seed:think>",
    "[THINK]": "[/THINK]",
    "◁think▷": "◁/think▷",
    "<|begin_of_thought|>": "<|end_of_thought|>",
    "<|START_THINKING|>": "<|END_THINKING|>",
    "<|channel>thought": "<channel|>",
    "<|channel|>analysis": "<|channel|>final<|message|>",
}
# Some chat templates put the opening tag in the prompt, so the reply has only this closing one.
LONE_CLOSING_TAG = "</think>"

# The fields of a chat event or choice that hold token counts, directly or in their own `usage`.
# Where several do, the later one counts.
USAGE_FIELDS = (
    "amazon-bedrock-invocationMetrics",
    "usageMetadata",
    "usage_metadata",
    "token_usage",
    "metadata",
    "meta",
    "x_groq",
    "usage",
)
# The paths of each count within such a field. The first that is present counts.
USAGE_PATHS = {
    "input": (
        *("prompt_tokens", "input_tokens", "promptTokens", "inputTokens"),
        *("promptTokenCount", "inputTokenCount"),
    ),
    "output": (
        *("completion_tokens", "output_tokens", "completionTokens", "outputTokens"),
        *("candidatesTokenCount", "outputTokenCount"),
    ),
    "total": ("total_tokens", "totalTokens", "totalTokenCount"),
    "reasoning": (
        "completion_tokens_details.reasoning_tokens",
        "output_tokens_details.reasoning_tokens",
        "reasoning_tokens",
        "thoughtsTokenCount",
    ),
    "cached": (
        "prompt_tokens_details.cached_tokens",
        "input_tokens_details.cached_tokens",
        "prompt_cache_hit_tokens",  # DeepSeek
        "cached_tokens",  # Together
        "cachedContentTokenCount",
    ),
}
# The fields of a chat event in which servers report their own timings, besides `usage`.
TIMING_FIELDS = (
    *("timings", "time_info", "perf_metrics", "latency_checkpoint"),
    *("metrics", "stats", "nvext"),
)

CAP_FINISHES = ("length", "max_tokens", "max_output_tokens")
# A finish reason that matches this, in lower case, names an error.
FAILED_FINISH = (
    r"(?<!no.)error|fail|abort|exception|crash|time.?out|timed.out|deadline|cancel|interrupt"
    r"|disconnect|overload|unavailable|insufficient.system"
)
# With these finish reasons, a reply without output is not the provider's fault.
EMPTY_REPLY_KINDS = {
    "max_output_tokens": "no_visible_output",  # The Responses API may then count 0 tokens.
    "stop_sequence": "bad_request",  # One of the request's stop sequences matched at once.
}


def for_browser(api: str) -> dict[str, Any]:
    """The tables with which the browser test reads a reply of this API."""
    rows = [(one.model, row) for one, row in COUNT_QUIRKS.items() if re.fullmatch(one.api, api)]
    return {
        "counts": [("", asdict(CountQuirks())), *rows],
        "reasoningFields": REASONING_FIELDS,
        "reasoningPartFields": REASONING_PART_FIELDS,
        "thinkTags": THINK_TAGS,
        "loneClosingTag": LONE_CLOSING_TAG,
        "usageFields": USAGE_FIELDS,
        "usagePaths": USAGE_PATHS,
        "timingFields": TIMING_FIELDS,
        "capFinishes": CAP_FINISHES,
        "failedFinish": FAILED_FINISH,
        "emptyReplyKinds": list(EMPTY_REPLY_KINDS.items()),
    }
