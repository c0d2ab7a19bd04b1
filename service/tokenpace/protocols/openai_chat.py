"""OpenAI Chat Completions, with the dialects of the many servers that imitate it."""

from tokenpace.protocols.base import Call, Message, Protocol
from tokenpace.protocols.provider_errors import error_in
from tokenpace.protocols.reply import Reply
from tokenpace.protocols.values import Json, count, mapping, mappings, string, total

# Besides `usage`, these are the fields in which servers report their own timings.
_TIMING_FIELDS = frozenset(
    {"timings", "time_info", "perf_metrics", "latency_checkpoint", "metrics", "stats", "nvext"}
)
_EXTRA_FIELDS = _TIMING_FIELDS | {"x_groq"}
_LABELS = (("model", "model"), ("system_fingerprint", "fingerprint"), ("provider", "upstream"))


def common_body(call: Call) -> Json:
    body: Json = {"model": call.model, "stream": True, call.cap_field: call.output_tokens}
    if call.stream_options:
        body["stream_options"] = {"include_usage": True}
    return body


def _body(call: Call) -> Json:
    messages = list(map(_message, call.messages))
    shared, own = call.split()
    if shared and call.prefix_marker:
        prefix = {"type": "text", "text": shared, **call.prefix_marker}
        messages[-1]["content"] = [prefix, *_parts(Message("user", own, call.images))]
    return common_body(call) | {"messages": messages}


def _message(message: Message) -> Json:
    return {"role": message.role, "content": _parts(message) if message.images else message.text}


def _parts(message: Message) -> list[Json]:
    parts: list[Json] = [{"type": "text", "text": message.text}] if message.text else []
    return parts + [{"type": "image_url", "image_url": {"url": i.url}} for i in message.images]


def _read(name: str, event: Json, reply: Reply) -> None:
    for choice in mappings(event.get("choices")):
        delta = mapping(choice.get("delta"))
        if len(delta) == 1 and type(text := delta.get("content")) is str:  # The usual case.
            reply.answer(text)
        else:
            _read_delta(delta, reply)
        if choice.get("error"):
            reply.fail(error_in(choice))
        if reason := choice.get("finish_reason"):
            reply.finish(reason)
    read_common(event, reply)


def _read_delta(delta: Json, reply: Reply) -> None:
    reply.reasoning(delta.get("reasoning") or delta.get("reasoning_content"))
    content = delta.get("content")
    reply.answer(content or delta.get("refusal"))
    if isinstance(content, list):
        _read_parts(content, reply)
    for tool_call in mappings(delta.get("tool_calls")):
        function = mapping(tool_call.get("function"))
        reply.answer(string(function.get("name")) + string(function.get("arguments")))


def _read_parts(parts: object, reply: Reply) -> None:
    """Mistral sends content as a list of text and thinking parts."""
    for part in mappings(parts):
        for thought in mappings(part.get("thinking")):
            reply.reasoning(thought.get("text"))
        reply.answer(part.get("text"))


def read_common(event: Json, reply: Reply) -> None:
    """Reads the labels, usage and timings, which chat and legacy completions have in common."""
    for field, label in _LABELS:
        if (value := event.get(field)) != reply.labels.get(label):
            reply.label(label, value)
    if event.get("object") == "error":  # Older vLLM and SGLang send errors in this form.
        reply.fail(error_in(event))
    if not event.get("usage") and _EXTRA_FIELDS.isdisjoint(event):
        return
    groq = mapping(event.get("x_groq"))
    if groq.get("error"):
        reply.fail(error_in(groq))
    for field in _TIMING_FIELDS.intersection(event):
        reply.report(field, event[field])
    if timings := mapping(event.get("timings")):  # llama.cpp has counts here even without usage.
        reply.count(
            input=total(timings.get("prompt_n"), timings.get("cache_n")),
            output=timings.get("predicted_n"),
            cached=timings.get("cache_n"),
        )
    for usage in (groq.get("usage"), event.get("usage")):
        if usage:
            _read_usage(mapping(usage), reply)


def _read_usage(usage: Json, reply: Reply) -> None:
    reply.report("usage", usage)
    prompt, output = count(usage.get("prompt_tokens")), count(usage.get("completion_tokens"))
    details = mapping(usage.get("completion_tokens_details"))
    reasoning = count(details.get("reasoning_tokens", usage.get("reasoning_tokens")))
    if prompt is not None and output is not None:
        # xAI and others leave reasoning out of completion_tokens, but include it in total_tokens.
        outside = (count(usage.get("total_tokens")) or 0) - prompt - output
        if outside > 0 and reasoning in (None, outside):
            output, reasoning = output + outside, outside
    reply.count(input=prompt, output=output, reasoning=reasoning)
    reply.count(cached=usage.get("cached_tokens"))  # Together
    reply.count(cached=usage.get("prompt_cache_hit_tokens"))  # DeepSeek
    reply.count(cached=mapping(usage.get("prompt_tokens_details")).get("cached_tokens"))


PROTOCOL = Protocol(
    path="/chat/completions",
    body=_body,
    read=_read,
    cap_fields=("max_tokens", "max_completion_tokens"),
    has_stream_options=True,
)
