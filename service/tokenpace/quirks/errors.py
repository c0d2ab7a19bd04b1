"""How providers word their errors, and which kind of failure each is."""

from typing import NamedTuple


class ErrorMark(NamedTuple):
    """Words that show an error's cause better than its HTTP status does.

    Both patterns are regular expressions that must also be valid in JavaScript.
    """

    kind: str
    statuses: str  # An error inside a stream has the status 200.
    phrases: tuple[str, ...]  # In lower case. A space also matches "_", "-" or nothing.
    hint: str = ""  # The next step, if the advice for the kind does not give it.


_ANY = "..."
_BELOW_500 = "[24].."
# Some servers answer 500 to every exception. A higher status comes from a failing service.
_UP_TO_500 = "[24]..|500"
_PER_PERIOD = r"(per (sec|min|hour|day)|\b[rt]p[md]\b)"
_USED_UP = "(exceed|reach|exhaust)"
_LIMIT_PER_PERIOD = (
    f"(limit|quota|exceed).{{0,60}}{_PER_PERIOD}",
    f"{_PER_PERIOD}.{{0,20}}(limit|quota|exceed)",
)
_PLAN_HINT = "Waiting cannot help. Use a smaller workload or a higher plan."

# The first row that matches decides. A row that takes a 5xx off the provider's error rate needs
# words that a failing server would not use about itself.
ERROR_MARKS = (
    # Bedrock answers 403 to a cache marker if the model cannot cache.
    ErrorMark(
        "bad_request",
        "40[03]",
        ("prompt caching", "cache point"),
        "This model has no prompt cache. Measure it without a shared prefix.",
    ),
    # Groq and OpenAI: one request is larger than the plan's tokens per minute.
    ErrorMark("quota", "413", ("rate limit", _PER_PERIOD), _PLAN_HINT),
    ErrorMark("quota", _BELOW_500, (f"request too large.{{0,300}}{_PER_PERIOD}",), _PLAN_HINT),
    # OpenRouter: `is_byok` means that the upstream key was the user's own.
    ErrorMark("rate_limit", _ANY, ("rate limited upstream.*is_byok",)),
    # A gateway's limits and keys at its own suppliers are not the user's.
    ErrorMark(
        "overloaded",
        _ANY,
        (
            "rate limited (by (the |an )?)?upstream",
            "(upstream|backend) (provider |server )?(is )?rate limit",
            "not (due to |caused by )?your (usage|rate) limit",
        ),
    ),
    ErrorMark(
        "server_error",
        "5..",
        ("(upstream|backend|database).{0,60}(key|auth|quota|credit|balance)",),
    ),
    ErrorMark(
        "quota",
        _ANY,
        (
            "insufficient (account )?(quota|balance|credit|funds)",
            "balance is (too low|insufficient)",
            "(out of|not enough|used all (available|your)) credits",
            "api usage limits",  # Anthropic sends this with 400 at a spend limit.
            f"{_USED_UP}.{{0,30}}monthly (usage )?limit",
            f"{_USED_UP}.{{0,40}}(spend(ing)?|billing|credit) (limit|cap)",
            f"(spend(ing)?|billing|credit) (hard )?(limit|cap).{{0,20}}{_USED_UP}",
            "budget (has been )?exceeded",
            "billing (is |has )?not (been )?(enabled|active)",
            "(trial|subscription) (has )?(expired|ended)",
            "arrearage",  # Alibaba
            "余额不足",  # "The balance is too low."
        ),
    ),
    ErrorMark(
        "auth",
        _ANY,
        (
            "(invalid|incorrect|expired|missing|wrong) ((x )?api key|authentication)",
            "unauthori[sz]ed: invalid",
            "(api|your) key (is |was |has (been )?)?(not valid|invalid|expired|revoked|disabled)",
            "(account|organi[sz]ation) (is|was|has been) (suspended|deactivated|disabled)",
        ),
    ),
    # LM Studio answers 200 to a path that it lacks.
    ErrorMark(
        "bad_request",
        "200|40[045]",
        (
            r"(unexpected|unknown|unrecognized|unsupported|invalid|no such) "
            r"(api |request )?(endpoint|route|path|url)\b",
            r"\b(endpoint|route|path|page|url)( \S*/\S*)? (not found|does not exist)",
            "cannot post /",
            "(^|titled ')(404 )?not found",
        ),
        "Check the base URL. If it does not end in /v1, try adding that.",
    ),
    ErrorMark(
        "bad_request",
        _ANY,
        (
            "maximum context length",
            "context (length|window) exceeded",
            r"(exceed(s|ed)?|longer than) (the )?(available |model's |max(imum)? )*"
            "(context (size|window|length)|model len)",
            "(prompt|input) (is )?too long",
        ),
    ),
    # llama.cpp and Ollama answer 500 to requests that they do not accept.
    ErrorMark(
        "bad_request",
        _UP_TO_500,
        (
            "image input is not supported",
            "required for image input",
            r"requires\s--\w",
            "cannot (use both|specify both|use custom grammar)",
            "(unsupported|unknown|unrecognized) (request )?(param|argument supplied)",
            "failed to parse (tools|messages|grammar|(the )?request)",
            "invalid tool choice",
            "response format type must be",
            "logprobs (is not supported|requires)",
            "only one completion choice",
            "roles must alternate",
            "does not support (tools|thinking|images|chat)",
            r"\bmodel\s(\S+\s)?(not found|does not exist)",
            "model_not_found",
            "(unknown|invalid) model( name| id)?:",
            "^(invalid request|input validation error):",
            "invalid (value|type) for",
            r"\b(temperature|top p|max (new |completion |output )?tokens)\W{1,2}must be",
        ),
    ),
    # A validation error may quote the prompt, whose words must not decide.
    ErrorMark(
        "bad_request", "400|422", ("validation errors? for", "[\"']loc[\"']:", "not a valid")
    ),
    # The account's own limit stays its own, even if the message goes on to mention demand.
    ErrorMark(
        "rate_limit",
        _ANY,
        (
            r"(exceed(s|ed)?|reached|hit|exhausted) your (\S+\s){0,4}(limit|quota|capacity)",
            rf"your (\S+\s){{0,3}}(limit|quota) (is |was |has been )?{_USED_UP}",
            r"your (plan|account|organi[sz]ation|project|key|provisioned|reserved)('s)? "
            r"(\w+\s){0,2}capacity",
            f"your (account|organi[sz]ation|project|api key|key) (has )?{_USED_UP}",
            f"(limit|quota) {_USED_UP}ed (for|on) your",
            "(traffic|requests) from your",
        ),
    ),
    # A full server may state its own limit with a 5xx, so for a 5xx these words come later.
    ErrorMark("rate_limit", _BELOW_500, _LIMIT_PER_PERIOD),
    ErrorMark("rate_limit", "200|429", (r"(?<!disk\s)quota exceeded",)),
    ErrorMark(
        "overloaded",
        _ANY,
        (
            "overload",
            "queue (exceeded|(is )?full)",  # Cerebras
            "server('s)? queue",
            r"(high|heavy|peak) (demand|traffic|load|volume(?! of))\b",  # Azure
            r"resources?\s(is\s|are\s)?exhausted",  # Vertex. Gemini's quotas have it with a "_".
            f"capacity (limit )?(is |has been )?(temporarily )?({_USED_UP}|unavailable)",
            r"(\b(at|over|out of|no)|insufficient|(not|n't) (have )?enough|lack of) "
            "(full |max(imum)? |available |spare |free )?capacity",
            "capacity (constraint|issue|shortage)",
            "we('re| are) (currently )?(processing|handling|receiving) too many requests(?! from)",
            r"(servers?|service|system|model|engine|workers|slots|gpus) (is |are )?"
            "(currently |too |all )?(busy|saturated|in use)",
            r"\bno (available|free|healthy) (slot|worker|server|instance|replica|backend|upstream)",
            r"\bno (slot|worker|server|instance|replica|gpu|deployment)s? (is |are )?available",
            "(service|resource|temporarily) unavailable(?! (in|for|to|on) (your|this))",
            "insufficient system resource",
            "model (is )?(not ready|(currently |still )?loading)",  # Bedrock, TGI
            "负载已饱和|繁忙",  # "The load is saturated", "busy".
        ),
    ),
    ErrorMark(
        "server_error",
        "4..|500",
        (
            "internal (server )?(error|exception)",
            "server (had|encountered) an error",
            "(wrong|error|problem) on our (end|side)",
            "(down for|under|undergoing) maintenance",
            "(model|engine|worker|server) (has )?crashed",
            "(instances|replicas|backends) are unhealthy",
            "cuda (error|out of memory)",
            "engine (is )?dead",
            "upstream (connect error|(request )?time(d )?out)",
            "bad gateway|gateway time out",
        ),
    ),
    ErrorMark("rate_limit", "5..", _LIMIT_PER_PERIOD),
    # These are mostly labels, which servers also put on errors that are not of their kind.
    ErrorMark("quota", _BELOW_500, ("credit balance", "billing_", "payment required")),
    ErrorMark("rate_limit", _ANY, (f"rate limit (is |was |has been )?({_USED_UP}|error)",)),
    ErrorMark("rate_limit", "200|400", (r"rate limit(?!er)", "throttling", "too many requests")),
    ErrorMark("auth", "200|400|500", ("authentication_error",)),
    ErrorMark("auth", "200", ("^unauthori[sz]ed", "you do not have (access|permission)")),
    ErrorMark(
        "bad_request",
        "200|500",
        ("invalid_request_error", "bad request error", "validation exception"),
    ),
)

# The kind of an error that has no mark.
KIND_BY_STATUS = {
    200: "stream_error",
    401: "auth",
    402: "quota",
    403: "auth",
    407: "proxy",
    408: "timeout",
    424: "server_error",  # Bedrock sends this when the model failed.
    429: "rate_limit",
    498: "overloaded",  # Groq sends this when it has no capacity.
    503: "overloaded",
    529: "overloaded",
}
# What an upstream's refusal means to the user, if the key that it refused is OpenRouter's own.
KIND_ON_SHARED_KEY = {"rate_limit": "overloaded", "quota": "overloaded", "auth": "server_error"}
# The fields of an error that name its cause.
ERROR_LABELS = ("type", "code", "status", "param", "error_type")
# With these errors in Proxy-Status or X-Squid-Error, the proxy did reach the provider, which then
# failed to answer.
PROXY_ERRORS_OF_THE_PROVIDER = frozenset(
    {"connection_read_timeout", "connection_terminated", "http_response_timeout"}
    | {"http_response_incomplete", "err_read_timeout", "err_zero_size_object"}
)
