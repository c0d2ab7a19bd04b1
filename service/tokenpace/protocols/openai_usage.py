"""Finds token counts in the events of OpenAI-compatible servers, wherever a server puts them."""

from tokenpace.protocols.reply import Reply
from tokenpace.protocols.values import Json, count, mapping
from tokenpace.quirks.replies import USAGE_FIELDS, USAGE_PATHS

# Each path as the name of an inner object, which may be empty, and a key.
_PATHS = {
    name: [path.rpartition(".")[::2] for path in paths] for name, paths in USAGE_PATHS.items()
}


def read_usage_in(holder: Json, reply: Reply) -> None:
    """`holder` is an event, one of its choices or a delta."""
    for field in USAGE_FIELDS:
        if field in holder and (found := mapping(holder[field])):
            usage = mapping(found.get("usage")) or found
            if _read_counts(usage, reply) or field == "usage" or usage is not found:
                reply.report("usage", usage)


def _read_counts(usage: Json, reply: Reply) -> bool:
    """Returns whether it has an input or output count."""
    prompt, output, total = (_count(usage, name) for name in ("input", "output", "total"))
    reasoning = _count(usage, "reasoning")
    if prompt is not None and total is not None and (outside := total - prompt - (output or 0)) > 0:
        if output is None:
            output = outside
        # xAI and others leave reasoning out of the output count, but include it in the total.
        elif reasoning in (None, outside):
            output, reasoning = output + outside, outside
    reply.count(input=prompt, output=output, reasoning=reasoning, cached=_count(usage, "cached"))
    return prompt is not None or output is not None


def _count(usage: Json, name: str) -> int | None:
    for inner, key in _PATHS[name]:
        holder = mapping(usage.get(inner)) if inner else usage
        if key in holder and (found := count(holder[key])) is not None:
            return found
    return None
