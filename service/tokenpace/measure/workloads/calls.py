"""Decides what each request says: generated prose, or a row of a dataset."""

from dataclasses import replace

from tokenpace.measure.plan import RunPlan
from tokenpace.measure.tuning import Tuning
from tokenpace.measure.workloads.images import new_image
from tokenpace.measure.workloads.lengths import lengths_of, longest
from tokenpace.measure.workloads.prompts import Prompts, nonce
from tokenpace.protocols.base import Call, Message
from tokenpace.records import RequestedTokens

PlannedCall = tuple[Call, RequestedTokens | None]

# For a server's context and a budget, where nothing has counted the tokens.
_DENSEST_CHARS_A_TOKEN = 3
_TOKENS_AN_IMAGE = 2_000
_NONCE_TOKENS = 30  # with a chat template
_ROWS_TO_JUDGE_BY = 1_000


class Calls:
    def __init__(self, plan: RunPlan) -> None:
        self._plan, self._workload = plan, plan.workload
        self._prompts = Prompts(plan.endpoint.method(plan.workload), plan.seed, plan.shared_nonce)
        self._most_in, self._most_out = longest(plan.workload)
        if plan.dataset:
            self._most_in = max(_rough_tokens(row.messages) for row in plan.dataset.rows)
        self._most_in += _TOKENS_AN_IMAGE * bool(plan.workload.image_size)

    def at(self, index: int, tuning: Tuning, *, warmup: bool) -> PlannedCall:
        plan, workload = self._plan, self._workload
        if plan.dataset:
            row = plan.dataset.rows[(plan.first_index + index) % len(plan.dataset.rows)]
            cap = min(row.output_tokens or workload.output_tokens, workload.output_tokens)
            # Even so a warm-up must not put a measured row into the cache.
            as_it_is = workload.verbatim and not warmup
            turns = row.messages if as_it_is else _with_nonce(row.messages)
            return self._call(turns, cap, tuning), RequestedTokens(output=cap)
        call, asked = self.text(tuning, *lengths_of(workload, index))
        if workload.image_size:
            return replace(call, images=(new_image(workload.image_size),)), asked
        return call, asked if workload.draws_lengths else None

    def text(self, tuning: Tuning, tokens_in: int, tokens_out: int) -> tuple[Call, RequestedTokens]:
        usual = self._plan.text_tokens or tuning.target_tokens
        each = self._plan.chars_a_token or tuning.chars / tuning.target_tokens
        chars = round(tuning.chars + (tokens_in - tuning.target_tokens) * each)
        prompt = self._prompts.next(max(chars, 1), tokens_out)
        call = self._call((Message("user", prompt.text),), tokens_out, tuning, prompt.shared_chars)
        # A prompt can be only so short, and it ends with a whole word.
        expected = max(round(usual + (len(prompt.text) - tuning.chars) / each), 1)
        return call, RequestedTokens(input=expected, output=tokens_out)

    def _call(self, turns: tuple[Message, ...], cap: int, tuning: Tuning, shared: int = 0) -> Call:
        return Call(
            model=self._plan.endpoint.target.model,
            prompt=turns[-1].text,
            images=turns[-1].images,
            history=turns[:-1],
            shared_chars=shared,
            input_tokens=self._most_in,
            output_tokens=cap,
            most_output_tokens=self._most_out,
            cap_field=tuning.cap_field or "",
            stream_options=bool(tuning.stream_options),
        )


def usual_size(plan: RunPlan) -> tuple[float, float]:
    """A request's tokens in and out, before any is sent. It errs on the high side."""
    workload = plan.workload
    tokens_in: float = workload.input_tokens + _TOKENS_AN_IMAGE * bool(workload.image_size)
    if plan.dataset:
        rows = plan.dataset.rows[:_ROWS_TO_JUDGE_BY]
        tokens_in = _NONCE_TOKENS + sum(_rough_tokens(row.messages) for row in rows) / len(rows)
    return tokens_in, workload.output_tokens


def _with_nonce(turns: tuple[Message, ...]) -> tuple[Message, ...]:
    return (replace(turns[0], text=f"{nonce()}\n\n{turns[0].text}"), *turns[1:])


def _rough_tokens(turns: tuple[Message, ...]) -> int:
    return sum(
        len(turn.text.encode()) // _DENSEST_CHARS_A_TOKEN + _TOKENS_AN_IMAGE * len(turn.images)
        for turn in turns
    )
