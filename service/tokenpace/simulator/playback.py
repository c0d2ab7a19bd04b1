"""Plays one planned reply onto a connection, and notes what really went out and when."""

import asyncio
from collections.abc import Callable
from dataclasses import replace
from time import perf_counter

from tokenpace.simulator.behaviours import Behaviour
from tokenpace.simulator.dialect import Dialect, Json, Timings
from tokenpace.simulator.script import Counts, Step, plan

_LATE_USAGE_S = 0.5
_KEEP_ALIVE_S = 0.05
_TICK_S = 0.001


class Playback:
    def __init__(
        self,
        connection: asyncio.Transport,
        dialect: Dialect,
        behaviour: Behaviour,
        counts: Counts,
        arrived: float,
        done: Callable[[Json], None],
    ) -> None:
        self._connection, self._dialect, self._behaviour = connection, dialect, behaviour
        self._counts, self._arrived, self._done = counts, arrived, done
        reasons = behaviour.reasoning != "none"
        self._thinking = round(behaviour.reasoning_share * counts.output) if reasons else 0
        if reasons and behaviour.reasoning not in ("tagged", "uncounted"):
            counts.reasoning = self._thinking
        dialect.summarises = behaviour.reasoning == "summary"

        self._ttft_s = behaviour.ttft_ms / 1000 * (1 - 0.9 * counts.cached / counts.input)
        self._steps = plan(behaviour, counts.output, self._thinking, self._ttft_s)
        if behaviour.fault in ("cut", "stream-error"):
            self._steps = self._steps[: len(self._steps) // 2]
        self._next = 0
        self._writes: list[tuple[float, int]] = []  # seconds after arrival, and tokens
        self._first_answer_s: float | None = None
        self._loop = asyncio.get_running_loop()

    def start(self) -> None:
        self._send(self._dialect.opening(self._counts))
        if self._behaviour.fault == "keep-alive":
            self._repeat(self._dialect.keep_alive, _KEEP_ALIVE_S)
        elif self._steps:
            self._play()
        else:
            self._loop.call_later(
                self._ttft_s + self._counts.output / self._behaviour.tps, self._end
            )

    def _play(self) -> None:
        if self._connection.is_closing():
            self._log("abandoned")
            return
        steps, first, buffered = self._steps, self._next, self._behaviour.buffered
        elapsed = perf_counter() - self._arrived
        while self._next < len(steps) and steps[-1 if buffered else self._next].due_s <= elapsed:
            self._next += 1
        if due := steps[first : self._next]:
            data = b"".join(self._dialect.token(step, self._running(step)) for step in due)
            sent_s = self._send(data)
            self._writes.append((sent_s, sum(step.tokens for step in due)))
            if self._first_answer_s is None and due[-1].made > self._thinking:
                self._first_answer_s = sent_s
        if self._next == len(steps):
            self._end()
        else:
            wait = steps[-1 if buffered else self._next].due_s - (perf_counter() - self._arrived)
            self._loop.call_later(max(wait, _TICK_S), self._play)

    def _running(self, step: Step) -> Counts | None:
        if self._behaviour.usage != "cumulative":
            return None
        reasoning = self._counts.reasoning and min(self._counts.reasoning, step.made)
        return replace(self._counts, output=step.made, reasoning=reasoning)

    def _end(self) -> None:
        fault = self._behaviour.fault
        if fault == "endless":
            more = Step(0, "answer", " more" * 10_000, 10_000, 0)
            self._repeat(self._dialect.token(more, None), _TICK_S)
            return
        self._log("complete" if fault == "none" else fault)
        if fault == "cut":
            self._connection.close()
        elif fault == "stream-error":
            self._close(self._dialect.stream_error())
        else:
            usage = self._behaviour.usage
            self._send(self._dialect.finish(self._counts))
            ending = self._dialect.ending(self._counts, usage != "missing", self._timings())
            self._loop.call_later(_LATE_USAGE_S if usage == "late" else 0, self._close, ending)

    def _timings(self) -> Timings | None:
        if not (self._behaviour.timings and self._writes):
            return None
        # The server knows when the first token was made, even if it went out later or never.
        went_out_at_once = self._steps[0].made == 1 and not self._behaviour.buffered
        first = self._writes[0][0] if went_out_at_once else self._ttft_s
        scale = self._behaviour.timing_scale
        return Timings(first * scale, self._writes[-1][0] * scale)

    def _repeat(self, data: bytes, every_s: float) -> None:
        if self._connection.is_closing():
            self._log(self._behaviour.fault)
            return
        if not self._connection.get_write_buffer_size():
            self._send(data)
        self._loop.call_later(every_s, self._repeat, data, every_s)

    def _send(self, data: bytes) -> float:
        chunk = b"%x\r\n%s\r\n" % (len(data), data)
        sent_s = perf_counter() - self._arrived
        if data and not self._connection.is_closing():
            self._connection.write(chunk)
        return sent_s

    def _close(self, data: bytes) -> None:
        self._send(data)
        if not self._connection.is_closing():
            self._connection.write(b"0\r\n\r\n")
        self._connection.close()

    def _log(self, ending: str) -> None:
        writes, answer_s = self._writes, self._first_answer_s
        self._done(
            {
                "ending": ending,
                "input_tokens": self._counts.input,
                "cached_tokens": self._counts.cached,
                "output_tokens": self._counts.output,
                "streamed_tokens": sum(tokens for _, tokens in writes),
                "first_write_tokens": writes[0][1] if writes else None,
                "first_ms": 1000 * writes[0][0] if writes else None,
                "first_answer_ms": None if answer_s is None else 1000 * answer_s,
                "last_ms": 1000 * writes[-1][0] if writes else None,
            }
        )
