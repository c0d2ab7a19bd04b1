"""`tokenpace chat`."""

import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any

import typer

from tokenpace.cli.flags import endpoint_flags, option, with_flags
from tokenpace.text import printable_lines

if TYPE_CHECKING:
    from tokenpace.protocols.reply import Piece
    from tokenpace.records import Method, Sample

_EXIT_COMMANDS = ("/exit", "/quit")


@with_flags(endpoint_flags)
def chat(
    system: Annotated[str | None, option("Request", "TEXT", "A system prompt.")] = None,
    output_tokens: Annotated[int, option("Request", "N", "The most tokens in a reply.")] = 1_000,
    timeout: Annotated[str, option("Request", "SECONDS", "The time limit for one reply.")] = "600",
    **flags: Any,
) -> None:
    """Talk to a model, and see how fast each reply came. Each line of input is a turn."""
    from tokenpace.api._arguments import validated
    from tokenpace.api._request_options import endpoint_from
    from tokenpace.config.workloads import Workload
    from tokenpace.measure.conversation import Conversation
    from tokenpace.measure.process import run_until_stopped

    endpoint = endpoint_from(flags)
    limits = validated(Workload, output_tokens=output_tokens, timeout=timeout)
    conversation = Conversation(endpoint, system, limits.output_tokens, limits.timeout)
    failures: list[bool] = []
    for text in _user_messages():
        if text == "/reset":
            conversation.reset()
            print("Starting a new conversation.\n")
            continue
        printer = _ReplyPrinter()
        sample = run_until_stopped(partial(conversation.say, text, printer.show))
        printer.end()
        simulated = " (simulated)" if conversation.sender.simulated else ""
        for line in (
            _describe_reply(sample, conversation.method, simulated) if sample else ["Stopped."]
        ):
            typer.secho(f"  {line}", fg="red" if sample and sample.error else "cyan")
        print(flush=True)
        if not (sample or sys.stdin.isatty()):
            raise typer.Exit(1)
        failures += [bool(sample.error)] if sample else []
    if failures and all(failures):
        raise typer.Exit(1)


def _user_messages() -> Iterator[str]:
    if interactive := sys.stdin.isatty():
        with suppress(ImportError):
            import readline  # noqa: F401  (it gives `input` line editing)
        print(
            "/reset starts a new conversation, Ctrl-C stops a reply, and /exit or Ctrl-D quits.\n"
        )
    if hasattr(sys.stdin, "reconfigure"):
        sys.stdin.reconfigure(errors="replace")
    with suppress(EOFError, KeyboardInterrupt):
        while (
            text := input("> " if interactive else "").lstrip("\ufeff").strip()
        ) not in _EXIT_COMMANDS:
            if text:
                yield text


class _ReplyPrinter:
    """Prints a reply as it arrives, and marks its reasoning."""

    def __init__(self) -> None:
        self._reasoning = self._printed = False

    def show(self, pieces: "list[Piece]") -> None:
        for piece in pieces:
            text = printable_lines(piece.text)
            if piece.reasoning != self._reasoning:
                text = "\n\n" * self._printed + "[reasoning] " * piece.reasoning + text
            self._reasoning, self._printed = piece.reasoning, True
            typer.secho(text, nl=False, dim=piece.reasoning or None)

    def end(self) -> None:
        if self._printed:
            print("\n")


def _describe_reply(sample: "Sample", method: "Method", simulated: str) -> Iterator[str]:
    from tokenpace.analysis.figures import figures_of
    from tokenpace.cli.wording import number
    from tokenpace.failures import KINDS
    from tokenpace.flags import FLAG_ADVICE
    from tokenpace.metrics import METRICS, SideFigures

    def describe(side: SideFigures) -> str:
        values = {metric: metric.of(side) for metric in METRICS.values() if metric.headline}
        return ", ".join(
            f"{metric.short_label} {number(value)} {metric.unit if value else ''}".strip()
            for metric, value in values.items()
        )

    if sample.error:
        yield f"{sample.error.kind}: {sample.error.message}"
        yield KINDS[sample.error.kind].advice
        return
    figures, usage = figures_of(sample, method), sample.usage
    yield f"client{simulated}: {describe(figures.client)}"
    yield f"server{simulated}: {describe(figures.server) if figures.timing else 'not reported'}"
    counts = {"in": usage.input, "cached": usage.cached, "out": usage.output}
    if known := [f"{count:,} {name}" for name, count in counts.items() if count]:
        yield f"tokens: {', '.join(known)}"
    if figures.client.output_tps is None and not figures.flags:
        yield "The reply was too short to measure its speed."
    for flag in figures.flags:
        yield f"{flag}: {FLAG_ADVICE[flag]}"
