"""A workload kind that exists only here, whose calls each depend on the reply before."""

import itertools
import uuid
from collections import defaultdict
from functools import partial

import pytest

from tests.support.servers import measure, serving
from tests.support.streams import delta, ending, usage
from tokenpace.measure.workloads import kinds
from tokenpace.measure.workloads.base import WorkloadKind
from tokenpace.measure.workloads.calls import build_call
from tokenpace.measure.workloads.prompts import nonce
from tokenpace.measure.workloads.scripts import PlannedCall
from tokenpace.protocols.base import Message
from tokenpace.records import StopReason

TURNS = 3
FIRST_CAP = 20


class FollowUps:
    """Sends each reply back, and then asks for five more tokens than that reply had."""

    def __init__(self, model, needs_reply_text):
        self.needs_reply_text, self.results = needs_reply_text, []
        self._model, self._messages = model, (Message("user", f"{nonce()} is the topic here."),)

    def next_call(self, last):
        if last is None:
            return partial(self._build, FIRST_CAP)
        self.results.append(last)
        if last.sample.error or len(self.results) == TURNS:
            return None
        self._messages += (Message("assistant", f" {last.text}"), Message("user", " Go on."))
        return partial(self._build, last.sample.usage.output + 5)

    def _build(self, cap, tuning):
        return PlannedCall(build_call(self._model, self._messages, cap, tuning, max_input_tokens=1))


@pytest.fixture
def kind(monkeypatch):
    class FollowUpWorkload(WorkloadKind):
        calls_per_script = TURNS
        needs_reply_text = True

        @staticmethod
        def applies_to(workload):
            return True

        @staticmethod
        def method_fields(workload):
            return {"prompts": "follow-ups-1", "input_tokens": 0}

        def usual_input_tokens(self):
            return 100

        def scripts(self, plan):
            def new_script(index, role):
                script = FollowUps(plan.endpoint.target.model, self.needs_reply_text)
                self.started[role].append(script)
                return script

            return new_script

    FollowUpWorkload.started = defaultdict(list)
    monkeypatch.setattr(kinds, "WORKLOAD_KINDS", [FollowUpWorkload, *kinds.WORKLOAD_KINDS])
    return FollowUpWorkload


@pytest.mark.parametrize("load", [{"concurrency": 3}, {"concurrency": 3, "rate": 50}])
def test_scripts_run_side_by_side_and_each_call_follows_from_the_last_reply(simulator, kind, load):
    model = uuid.uuid4().hex
    run = measure(simulator.url, model, requests=6, **load)
    assert (run.status, run.method.prompts, len(run.measured)) == ("complete", "follow-ups-1", 18)

    sent, spans = simulator.sent(model), []
    assert len(sent) == len(run.samples)
    conversations = defaultdict(list)
    for entry in sent:
        conversations[entry["prompt_start"]].append(entry)
    whole = [entries for entries in conversations.values() if entries[-1]["output_tokens"] > 20]
    assert [[entry["output_tokens"] for entry in entries] for entries in whole] == [
        [20, 25, 30]
    ] * 6
    for first, second, third in whole:
        # The simulator counts a word as a token. "Go on." adds three.
        assert second["input_tokens"] - first["input_tokens"] == 20 + 3
        assert third["input_tokens"] - second["input_tokens"] == 25 + 3
        for before, after in itertools.pairwise((first, second, third)):
            assert after["arrived_s"] > before["arrived_s"] + before["last_ms"] / 1000
        spans.append((first["arrived_s"], third["arrived_s"] + third["last_ms"] / 1000))
    assert max(sum(start <= at < end for start, end in spans) for at, _ in spans) == 3

    # At a rate, only a script's first call has a deadline.
    for script in kind.started["measured"]:
        has_deadline = [result.sample.queued_ms is not None for result in script.results]
        assert has_deadline == ["rate" in load, False, False]


def test_a_script_gets_the_answer_without_its_reasoning(kind):
    def respond(request):
        stream = delta(reasoning="hm") + delta(content="<think>no</think> Yes ") + ending(usage(9))
        request.reply(200, stream)

    with serving(respond) as server:
        run = measure(server.url, requests=1)
    assert [result.text for result in kind.started["measured"][0].results] == ["Yes"] * TURNS
    assert "Yes" not in run.model_dump_json()


def test_reply_text_is_collected_only_for_a_script_that_needs_it(simulator, kind):
    kind.needs_reply_text = False
    measure(simulator.url, requests=1)
    assert [result.text for result in kind.started["measured"][0].results] == [None] * TURNS


def test_a_script_can_end_at_a_failure_while_the_others_go_on(kind):
    def respond(request):
        return request.reply(500) if len(request.server.seen) == 3 else request.stream()

    with serving(respond) as server:
        run = measure(server.url, requests=2)
    assert [bool(sample.error) for sample in run.measured] == [False, True, False, False, False]
    assert run.status == "complete"


def test_a_run_that_stops_in_the_middle_of_a_script_is_partial(kind):
    def respond(request):
        is_second_turn = len(request.body["messages"]) > 1
        return request.reply(429, retry_after="900") if is_second_turn else request.stream()

    with serving(respond) as server:
        run = measure(server.url, requests=2)
    assert (run.status, run.reason_code, len(run.measured)) == ("partial", StopReason.OTHER, 2)
