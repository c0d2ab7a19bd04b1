"""`tokenpace measure`."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

import typer
from typer import Option

from tokenpace.cli.options import AsJson, print_json
from tokenpace.errors import UsageError

if TYPE_CHECKING:
    from pydantic import BaseModel

T = TypeVar("T", bound="BaseModel")


def _option(panel: str, metavar: str | None, text: str, *names: str) -> Any:
    return Option(*names, metavar=metavar, help=text, rich_help_panel=panel)


def measure(
    model: Annotated[str, _option("Endpoint", "NAME", "The model's name.", "--model")],
    base_url: Annotated[str | None, _option("Endpoint", "URL", "Like https://host/v1.")] = None,
    preset: Annotated[str | None, _option("Endpoint", "NAME", "A provider, like groq.")] = None,
    api: Annotated[
        str | None,
        _option(
            "Endpoint",
            "NAME",
            "openai-chat (the default), openai-completions, openai-responses, anthropic, gemini, "
            "bedrock or ollama.",
        ),
    ] = None,
    api_key_env: Annotated[
        str | None, _option("Endpoint", "VAR", "The variable that holds the key.")
    ] = None,
    api_key_file: Annotated[
        Path | None, _option("Endpoint", "FILE", "The file that holds the key.")
    ] = None,
    key_header: Annotated[
        str | None, _option("Endpoint", "NAME", "The header for the key, if not the API's own.")
    ] = None,
    region: Annotated[str | None, _option("Endpoint", "NAME", "Bedrock's AWS region.")] = None,
    ca_file: Annotated[
        Path | None, _option("Endpoint", "FILE", "Certificates to trust, as PEM.")
    ] = None,
    proxy: Annotated[
        str | None, _option("Endpoint", "URL", "A proxy. By default HTTPS_PROXY and its kin.")
    ] = None,
    header: Annotated[
        list[str] | None, _option("Request", "'NAME: VALUE'", "An extra header. Repeatable.")
    ] = None,
    body: Annotated[str | None, _option("Request", "JSON", "Extra body fields.")] = None,
    ignore_eos: Annotated[
        bool, _option("Request", None, "Make the server write the whole length.", "--ignore-eos")
    ] = False,
    cap_field: Annotated[
        str | None, _option("Request", "NAME", "max_tokens or max_completion_tokens.")
    ] = None,
    input_tokens: Annotated[int, _option("Workload", "N", "Tokens in each prompt.")] = 10_000,
    output_tokens: Annotated[int, _option("Workload", "N", "Tokens asked for.")] = 1_000,
    requests: Annotated[int, _option("Workload", "N", "Requests to measure.")] = 10,
    warmup: Annotated[int, _option("Workload", "N", "Requests to send first, uncounted.")] = 1,
    concurrency: Annotated[int, _option("Workload", "N", "Requests in flight at once.")] = 1,
    shared_prefix: Annotated[
        float, _option("Workload", "SHARE", "The share of each prompt that all have in common.")
    ] = 0.0,
    timeout: Annotated[str, _option("Workload", "SECONDS", "For one whole request.")] = "600",
    as_json: AsJson = False,
) -> None:
    """Measure one endpoint now and print its figures."""
    from tokenpace.analysis.summary import summarise
    from tokenpace.cli.report import print_report, progress_bar
    from tokenpace.config.providers import Provider, Target
    from tokenpace.config.workloads import Workload
    from tokenpace.measure import runner
    from tokenpace.measure.endpoint import Endpoint
    from tokenpace.measure.process import run_until_stopped

    if not (base_url or preset or api == "bedrock"):
        raise UsageError("Say where to measure: pass --base-url or --preset.")
    provider = _from_flags(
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
    endpoint = Endpoint(provider, _from_flags(Target, provider="adhoc", model=model))
    workload = _from_flags(
        Workload,
        input_tokens=input_tokens,
        output_tokens=output_tokens,
        requests=requests,
        warmup=warmup,
        concurrency=concurrency,
        shared_prefix=shared_prefix,
        timeout=timeout,
    )
    with progress_bar(workload.requests, workload.warmup) as progress:
        run = run_until_stopped(
            lambda stop: runner.measure(endpoint, workload, runner.Labels(), stop, progress)
        )
    summary = summarise(run)
    (print_json if as_json else print_report)(summary)
    if not summary["requests"]["ok"]:
        raise typer.Exit(1)


def _from_flags(table: type[T], **values: object) -> T:
    """Flags obey the same rules as the config's keys."""
    from pydantic import ValidationError

    from tokenpace.config.problems import problems

    try:
        return table.model_validate({k: v for k, v in values.items() if v is not None})
    except ValidationError as error:
        key, advice = problems(error, table)[0]
        flag = key.partition(".")[0].replace("_", "-").replace("headers", "header")
        raise UsageError(f"--{flag}: {advice}" if flag else advice) from None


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
