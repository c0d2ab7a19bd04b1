"""The flags that say what to measure, for the commands that need no config."""

import inspect
import json
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

from typer import Option

from tokenpace.errors import UsageError

if TYPE_CHECKING:
    from pydantic import BaseModel

    from tokenpace.measure.http.endpoint import Endpoint

T = TypeVar("T", bound="BaseModel")
Command = Callable[..., None]
Keys = dict[str, Any]  # of a config table


def option(panel: str, metavar: str | None, text: str, *names: str) -> Any:
    return Option(*names, metavar=metavar, help=text, rich_help_panel=panel)


def with_flags(**groups: Callable[..., object]) -> Callable[[Command], Command]:
    """Gives a command each group's flags, and passes it what the group makes of them."""

    def decorate(command: Command) -> Command:
        flags = {name: inspect.signature(group).parameters for name, group in groups.items()}

        @wraps(command)
        def whole(**values: object) -> None:
            made = {n: groups[n](**{flag: values.pop(flag) for flag in flags[n]}) for n in groups}
            command(**made, **values)

        parameters = [
            flag.replace(kind=flag.KEYWORD_ONLY)
            for name, own in inspect.signature(command).parameters.items()
            for flag in (flags[name].values() if name in flags else [own])
        ]
        whole.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        whole.__annotations__ = {flag.name: flag.annotation for flag in parameters}
        return whole

    return decorate


def from_flags(table: type[T], **values: object) -> T:
    """Flags obey the same rules as the config's keys."""
    from pydantic import ValidationError

    from tokenpace.config.problems import problems

    try:
        return table.model_validate({k: v for k, v in values.items() if v is not None})
    except ValidationError as error:
        key, advice = problems(error, table)[0]
        name, _, inner = key.removeprefix("sweep.").partition(".")
        flag = name.partition("[")[0].replace("_", "-")
        flag = {"headers": "header", "like": "workload", "slo": f"slo {inner}"}.get(flag, flag)
        named = flag not in ("", "sweep")
        raise UsageError(f"--{flag.strip()}: {advice}" if named else advice) from None


def endpoint_flags(
    model: Annotated[str, option("Endpoint", "NAME", "The model's name.", "--model")],
    base_url: Annotated[str | None, option("Endpoint", "URL", "Like https://host/v1.")] = None,
    preset: Annotated[str | None, option("Endpoint", "NAME", "A provider, like groq.")] = None,
    api: Annotated[
        str | None,
        option(
            "Endpoint",
            "NAME",
            "openai-chat (the default), openai-completions, openai-responses, anthropic, gemini, "
            "bedrock or ollama.",
        ),
    ] = None,
    api_key_env: Annotated[
        str | None, option("Endpoint", "VAR", "The variable that holds the key.")
    ] = None,
    api_key_file: Annotated[
        Path | None, option("Endpoint", "FILE", "The file that holds the key.")
    ] = None,
    key_header: Annotated[
        str | None, option("Endpoint", "NAME", "The header for the key, if not the API's own.")
    ] = None,
    region: Annotated[str | None, option("Endpoint", "NAME", "Bedrock's AWS region.")] = None,
    ca_file: Annotated[
        Path | None, option("Endpoint", "FILE", "Certificates to trust, as PEM.")
    ] = None,
    proxy: Annotated[
        str | None, option("Endpoint", "URL", "A proxy. By default HTTPS_PROXY and its kin.")
    ] = None,
    header: Annotated[
        list[str] | None, option("Request", "'NAME: VALUE'", "An extra header. Repeatable.")
    ] = None,
    body: Annotated[str | None, option("Request", "JSON", "Extra body fields.")] = None,
    ignore_eos: Annotated[
        bool, option("Request", None, "Make the server write the whole length.", "--ignore-eos")
    ] = False,
    cap_field: Annotated[
        str | None, option("Request", "NAME", "max_tokens or max_completion_tokens.")
    ] = None,
) -> "Endpoint":
    from tokenpace.config.providers import Provider, Target
    from tokenpace.measure.http.endpoint import Endpoint

    if not (base_url or preset or api == "bedrock"):
        raise UsageError("Say where to measure: pass --base-url or --preset.")
    provider = from_flags(
        Provider,
        preset=preset,
        base_url=base_url,
        api=api,
        api_key_env=api_key_env,
        api_key_file=api_key_file,
        key_header=key_header,
        region=region,
        ca_file=ca_file,
        proxy=proxy,
        headers=_headers(header or []),
        body=_body(body),
        ignore_eos=ignore_eos,
        cap_field=cap_field,
    )
    return Endpoint(provider, from_flags(Target, provider="adhoc", model=model))


def workload_flags(
    workload: Annotated[
        str | None, option("Workload", "NAME", "Start from standard, short, chat or vision.")
    ] = None,
    input_tokens: Annotated[int | None, option("Workload", "N", "Tokens in each prompt.")] = None,
    output_tokens: Annotated[int | None, option("Workload", "N", "Tokens asked for.")] = None,
    input_stddev: Annotated[
        int | None, option("Workload", "N", "Draw each prompt's length, with this spread.")
    ] = None,
    output_stddev: Annotated[int | None, option("Workload", "N", "The same for replies.")] = None,
    distribution: Annotated[
        str | None, option("Workload", "NAME", "normal (the default), lognormal or uniform.")
    ] = None,
    shared_prefix: Annotated[
        float | None, option("Workload", "SHARE", "How much of each prompt all have in common.")
    ] = None,
    image_size: Annotated[
        int | None, option("Workload", "PIXELS", "Add a generated square image.")
    ] = None,
    dataset: Annotated[Path | None, option("Workload", "FILE", "Send your own prompts.")] = None,
    verbatim: Annotated[
        bool,
        option("Workload", None, "Send a dataset unchanged, so caches can help.", "--verbatim"),
    ] = False,
    requests: Annotated[int | None, option("Load", "N", "Requests to measure.")] = None,
    duration: Annotated[str | None, option("Load", "SECONDS", "Or measure for this long.")] = None,
    warmup: Annotated[int, option("Load", "N", "Requests to send first, uncounted.")] = 1,
    concurrency: Annotated[
        int | None, option("Load", "N", "Requests in flight at once. With a rate, at most.")
    ] = None,
    arrivals: Annotated[
        str | None, option("Load", "NAME", "At a rate: constant (the default), uniform or poisson.")
    ] = None,
    slo: Annotated[
        list[str] | None,
        option("Load", "NAME=VALUE", "ttft_ms, tpot_ms, e2e_ms or percentile. Repeatable."),
    ] = None,
    workers: Annotated[int, option("Load", "N", "Processes that share the load.")] = 1,
    ray: Annotated[
        str | None,
        option("Load", "ADDRESS", "Run them on this Ray cluster: auto, local or a host."),
    ] = None,
    timeout: Annotated[str, option("Load", "SECONDS", "For one whole request.")] = "600",
) -> Keys:
    keys = dict(locals())  # each flag is the config's key of the same name
    del keys["workload"]
    return keys | {"like": workload, "slo": _slo(slo) if slo else None}


def _slo(settings: list[str]) -> Keys:
    pairs = [part.partition("=") for setting in settings for part in setting.split(",")]
    if not all(equals for _, equals, _ in pairs):
        raise UsageError("--slo: write it like ttft_ms=500, or tpot_ms=false for no limit.")
    return {name.strip(): value.strip() != "false" and value for name, _, value in pairs}


def _headers(lines: list[str]) -> dict[str, str]:
    if any(":" not in line for line in lines):
        raise UsageError("--header: write it as 'Name: value'.")
    return {name.strip(): value for name, value in (line.split(":", 1) for line in lines)}


def _body(text: str | None) -> object:
    try:
        fields = json.loads(text or "{}")
    except (ValueError, RecursionError):
        fields = None
    if not isinstance(fields, dict):
        raise UsageError("""--body: write a JSON object, like '{"reasoning_effort": "low"}'.""")
    return fields
