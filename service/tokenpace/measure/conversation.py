"""An interactive conversation in which each reply is timed like any other request."""

import asyncio
from functools import partial

from tokenpace.garbage_collection import gc_paused
from tokenpace.measure.http.endpoint import Endpoint
from tokenpace.measure.http.exchange import Watch
from tokenpace.measure.http.sender import Sender
from tokenpace.measure.load.request_loop import RequestLoop
from tokenpace.measure.process import unless_stopped
from tokenpace.measure.tuning import Tuning
from tokenpace.measure.workloads.calls import build_call
from tokenpace.measure.workloads.scripts import PlannedCall, SingleCall
from tokenpace.protocols.base import Message
from tokenpace.records import DATASET_PROMPTS, Method, Sample

_BYTES_PER_TOKEN = 4


class Conversation:
    """Raises UsageError if the endpoint's key, CA file, proxy or output cap cannot be used."""

    def __init__(self, endpoint: Endpoint, system: str | None, cap: int, timeout_s: float) -> None:
        endpoint.require_cap(cap)
        # As with a verbatim dataset, neither a short reply nor a cache hit is flagged.
        self.method = Method(
            api=endpoint.api,
            prompts=f"{DATASET_PROMPTS}chat",
            input_tokens=0,
            output_tokens=cap,
            verbatim=True,
        )
        self.sender = Sender(endpoint, timeout_s)
        self._tuning = Tuning(0, 0, endpoint.cap_field, endpoint.stream_options, settled=True)
        self._opening = self._history = tuple([Message("system", system)] if system else [])

    def reset(self) -> None:
        self._history = self._opening

    async def say(self, text: str, watch: Watch, stop: asyncio.Event) -> Sample | None:
        """Sends the user's next message. Returns None if `stop` was set before the reply ended.

        A turn that fails or is stopped is left out of the history.
        """
        messages = (*self._history, Message("user", text))
        # Each turn has its own loop, so that earlier failures never end or delay the conversation.
        requests = RequestLoop(self.sender, self._tuning)

        async def send_turn() -> None:
            script = SingleCall(partial(self._build, messages), needs_reply_text=True)
            result = await requests.run_script(script, "measured", watch=watch)
            if result and result.text and not result.sample.error:
                self._history = (*messages, Message("assistant", result.text))

        with gc_paused(), self.sender.lag.watching():
            finished = await unless_stopped(send_turn(), stop)
        self._tuning = requests.tuning
        return requests.samples[-1] if finished else None

    def _build(self, messages: tuple[Message, ...], tuning: Tuning) -> PlannedCall:
        model, cap = self.sender.endpoint.target.model, self.method.output_tokens
        tokens = sum(len(message.text.encode()) for message in messages) // _BYTES_PER_TOKEN
        return PlannedCall(build_call(model, messages, cap, tuning, max_input_tokens=tokens))
