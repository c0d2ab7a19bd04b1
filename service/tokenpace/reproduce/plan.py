"""Turns a published method into requests. It is a stranger's data, so it is bounded and inert."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, replace

from pydantic import ValidationError

from tokenpace.analysis.headline import headline_key
from tokenpace.analysis.published import Json
from tokenpace.config.fields import unknown
from tokenpace.config.presets import PRESETS, Preset
from tokenpace.config.problems import problems
from tokenpace.config.providers import Price, Provider, Target
from tokenpace.config.workloads import Workload
from tokenpace.errors import TokenpaceError, UsageError
from tokenpace.measure.http.endpoint import Endpoint
from tokenpace.measure.runner import MAX_RETUNINGS
from tokenpace.measure.workloads import prose
from tokenpace.protocols.base import Call
from tokenpace.records import Run
from tokenpace.snapshots.recompute import RecomputedSeries
from tokenpace.snapshots.verify import Verification

LIMITS = {"input_tokens": 200_000, "output_tokens": 32_000, "concurrency": 64}
MAX_REQUESTS_A_RUN = 100
MAX_TOKENS = 10_000_000
MAX_EXTRA_CHARS = 4_000
MAX_TIMEOUT_S = 600.0
# These would multiply the bill, or send the key to another site behind the same address.
_FORBIDDEN_FIELDS = {"best_of", "n_predict", "max_new_tokens", "candidateCount", "tools"}
_FORBIDDEN_HEADERS = {"host", "x-forwarded-host"}


class _Keyless(Provider):
    """A preset names the variables that hold its key. A download must not get to choose those."""

    @property
    def defaults(self) -> Preset:
        return replace(super().defaults, key_envs=[], base_url_env=None)


@dataclass(frozen=True)
class Choices:
    """What the customer says, and a download cannot."""

    target: str
    runs: int
    vantage: str | None = None
    workload: str | None = None
    base_url: str | None = None
    model: str | None = None
    api_key_env: str | None = None
    aws: bool = False
    ca_file: str | None = None


@dataclass(frozen=True)
class ReproductionPlan:
    published: RecomputedSeries
    endpoint: Endpoint
    workload: Workload
    runs: int
    price: Price | None
    notes: list[str]

    @property
    def like(self) -> Run:
        return self.published.runs[-1]

    @property
    def requests(self) -> int:
        return self.runs * (self.workload.requests + self.workload.warmup)

    @property
    def most_requests(self) -> int:
        """With all those that may go on sizing the prompt and adapting the request."""
        return self.requests + self.runs * MAX_RETUNINGS

    @property
    def cost(self) -> float | None:
        each = self.price.of_request(self.like.method) if self.price else None
        return each and self.requests * each


def plan_for(snapshot: Verification, choices: Choices) -> ReproductionPlan:
    entry = _entry(snapshot.latest["targets"], choices)
    workloads = [reading["workload"] for reading in (entry, *entry["other_workloads"])]
    if (workload := choices.workload or workloads[0]) not in workloads:
        if any(sweep["workload"] == workload for sweep in snapshot.sweeps.values()):
            raise UsageError(f"{workload} is a sweep. The target's page has its own command.")
        raise UsageError(f"--workload: {unknown('workload', workload, workloads)}")
    published = snapshot.recomputed.series[headline_key(entry["id"], entry["vantage"], workload)]
    like = published.runs[-1]
    _check_method(like)
    if like.method.api == "bedrock" and not (choices.api_key_env or choices.aws):
        raise UsageError("This method is for Bedrock. Pass --api-key-env, or --aws to sign it.")
    plan = ReproductionPlan(
        published,
        _endpoint(like, choices),
        _workload(like),
        choices.runs,
        Price.model_validate(entry["price"]) if entry["price"] else None,
        [],
    )
    tokens = plan.requests * (like.method.input_tokens + like.method.output_tokens)
    if tokens > MAX_TOKENS:
        raise _refusal(f"it would use {tokens:,} tokens, over the limit of {MAX_TOKENS:,}")
    return replace(plan, notes=list(_notes(plan)))


def _entry(entries: list[Json], choices: Choices) -> Json:
    own = {entry["vantage"]: entry for entry in entries if entry["id"] == choices.target}
    if not own:
        names = dict.fromkeys(entry["id"] for entry in entries)
        raise UsageError(f"--target: {unknown('target', choices.target, names)}")
    if choices.vantage and choices.vantage not in own:
        raise UsageError(f"--vantage: {unknown('vantage point', choices.vantage, own)}")
    return own[choices.vantage or next(iter(own))]


def _refusal(why: str) -> TokenpaceError:
    return TokenpaceError(
        f"The published method is not run, because {why}. Nothing was sent. "
        "`tokenpace measure` runs what you choose yourself."
    )


def _check_method(like: Run) -> None:
    method = like.method
    if method.is_imported:
        raise _refusal("its figures were imported from another tool")
    if method.is_dataset:
        raise _refusal("its prompts are the publisher's own, and are not published")
    if not method.is_fixed:
        raise _refusal("it has a rate, drawn lengths or an image, so its cost is not known ahead")
    if method.prompts != prose.VERSION:
        raise _refusal(f"this tokenpace cannot make its prompts ({method.prompts[:40]})")
    for name, limit in LIMITS.items():
        if (value := getattr(method, name)) > limit:
            raise _refusal(f"its {name} is {value:,}, over the limit of {limit:,}")
    extras = [method.body, method.headers, like.setup.base_url, like.setup.model]
    if len(json.dumps(extras)) > MAX_EXTRA_CHARS:
        raise _refusal(f"its URL, fields and headers are over {MAX_EXTRA_CHARS:,} characters")
    for name in _FORBIDDEN_HEADERS.intersection(map(str.lower, method.headers)):
        raise _refusal(f"it sets the header {name}")
    for name in _FORBIDDEN_FIELDS.intersection(path[-1] for path in _leaves(method.body)):
        raise _refusal(f"it sets the field {name}, which changes the cost")


def _endpoint(like: Run, choices: Choices) -> Endpoint:
    method, setup = like.method, like.setup
    ours = {"api_key_env": choices.api_key_env, "ca_file": choices.ca_file}
    theirs = {
        "preset": setup.preset if setup.preset in PRESETS else None,
        "base_url": choices.base_url or setup.base_url,
        "key_header": setup.key_header,
        "cap_field": setup.cap_field,
        "stream_options": setup.stream_options,
        **method.model_dump(include={"api", "headers", "body", "ignore_eos"}),
    }
    try:
        provider = _Keyless.model_validate(theirs | ours)
        target = Target(provider="published", model=choices.model or setup.model)
    except ValidationError as error:
        key, advice = problems(error, Provider)[0]
        if getattr(choices, key, None):
            raise UsageError(f"--{key.replace('_', '-')}: {advice}") from None
        raise _refusal(f"its {key or 'request'} is not valid: {advice}") from None
    endpoint = Endpoint(provider, target)
    # The cap and the prompt decide the cost that is shown, so no extra field may replace them.
    plain = endpoint.protocol.body(Call("model", "prompt", 1, 1))
    own, extra = set(_leaves(plain)), set(_leaves(method.body))
    for path in extra:
        if any(path[: len(mine)] == mine or mine[: len(path)] == path for mine in own):
            raise _refusal(f"it replaces the request's own field {'.'.join(path)}")
    return endpoint


def _workload(like: Run) -> Workload:
    shape = like.method.model_dump(include={*LIMITS, "shared_prefix"})
    try:
        return Workload(
            **shape,
            requests=max(min(like.setup.requests, MAX_REQUESTS_A_RUN), like.method.concurrency),
            warmup=min(max(like.setup.warmup, 0), 3),
            timeout=min(like.setup.timeout_s, MAX_TIMEOUT_S),
        )
    except ValidationError as error:
        raise _refusal("its {} is not valid: {}".format(*problems(error, Workload)[0])) from None


def _leaves(fields: Json, above: tuple[str, ...] = ()) -> Iterator[tuple[str, ...]]:
    for name, value in fields.items():
        if isinstance(value, dict) and value:
            yield from _leaves(value, (*above, name))
        else:
            yield (*above, name)


def _notes(plan: ReproductionPlan) -> Iterator[str]:
    theirs, ours = plan.like.setup, plan.endpoint.setup(plan.workload)
    if ours.base_url != theirs.base_url:
        yield f"The URL is overridden: {ours.base_url} in place of {theirs.base_url}."
    if ours.model != theirs.model:
        yield f"The model name is overridden: {ours.model} in place of {theirs.model}."
    if ours.requests != theirs.requests:
        yield f"A run has {ours.requests:,} requests in place of {theirs.requests:,}."
    if plan.endpoint.method(plan.workload).connection != plan.like.method.connection:
        yield "Only one side measured through a proxy, which adds to client-side times."
    if theirs.secret_settings:
        yield (
            f"The published requests had {theirs.secret_settings} secret header(s) or field(s), "
            "which yours lack. They may matter to the speed."
        )
    if plan.like.origin == "simulated":
        yield "The published figures are simulated."
