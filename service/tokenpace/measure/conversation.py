"""A conversation in which each reply is timed like any other request."""

import asyncio

from tokenpace.garbage_collection import gc_paused
from tokenpace.measure.http.endpoint import Endpoint
from tokenpace.measure.http.exchange import Watch
from tokenpace.measure.http.sender import Sender
from tokenpace.measure.process import unless_stopped
from tokenpace.measure.tuning import Tuning
from tokenpace.protocols.base import Call, Message
from tokenpace.protocols.reply import Piece
from tokenpace.records import DATASET_PROMPTS, Method, Sample


class Conversation:
    """Raises UsageError when the endpoint's key, CA or proxy cannot be used."""

    def __init__(self, endpoint: Endpoint, system: str | None, cap: int, timeout_s: float) -> None:
        # As with a dataset, replies end where they will, and a cache may hold the earlier turns.
        self.method = Method(
            api=endpoint.api,
            prompts=f"{DATASET_PROMPTS}chat",
            input_tokens=0,
            output_tokens=cap,
            verbatim=True,
        )
        self.sender = Sender(endpoint, timeout_s)
        self._endpoint = endpoint
        self._tuning = Tuning(0, 0, endpoint.cap_field, endpoint.stream_options, settled=True)
        self._opening = self._turns = tuple([Message("system", system)] if system else [])

    def reset(self) -> None:
        self._turns = self._opening

    async def say(self, text: str, watch: Watch, stop: asyncio.Event) -> Sample | None:
        """None if it was stopped. A turn that fails or is stopped is forgotten."""
        samples: list[Sample] = []
        answer: list[str] = []

        def hear(pieces: list[Piece]) -> None:
            answer.extend(piece.text for piece in pieces if not piece.reasoning)
            watch(pieces)

        async def ask() -> None:
            before = None
            while before is not self._tuning:  # again, if a refused field was changed
                before = self._tuning
                samples.append(await self.sender.send(self._call(text), warmup=False, watch=hear))
                self._tuning = before.after(samples[-1], self._endpoint.protocol)

        with gc_paused(), self.sender.lag.watching():
            if not await unless_stopped(ask(), stop):
                return None
        # Half a character cannot be sent back.
        said = "".join(answer).rpartition("</think>")[2].strip().encode(errors="replace").decode()
        if said and not samples[-1].error:
            self._turns += (Message("user", text), Message("assistant", said))
        return samples[-1]

    def _call(self, text: str) -> Call:
        size = len(text.encode()) + sum(len(turn.text.encode()) for turn in self._turns)
        return Call(
            model=self._endpoint.target.model,
            prompt=text,
            history=self._turns,
            input_tokens=size // 4,
            output_tokens=self.method.output_tokens,
            cap_field=self._tuning.cap_field or "",
            stream_options=bool(self._tuning.stream_options),
        )
