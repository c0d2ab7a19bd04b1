"""What is sent for drawn lengths, images and datasets."""

import base64
import io
import json
import re
import statistics
import uuid
from itertools import islice, pairwise

import pytest
from PIL import Image

from tests.support.servers import measure, serving
from tokenpace.analysis.summary import summarise
from tokenpace.cli.wording import describe_dataset
from tokenpace.config.workloads import BUILT_IN, Workload
from tokenpace.errors import UsageError
from tokenpace.history.run_files import decode_run, encode_run
from tokenpace.measure.load.pacing import arrival_times
from tokenpace.measure.workloads.images import new_image
from tokenpace.measure.workloads.lengths import lengths_of, longest
from tokenpace.protocols import PROTOCOLS, base
from tokenpace.snapshots.formats import public_run

WITH_IMAGES = [api for api in PROTOCOLS if api != "openai-completions"]


def flags_of(run):
    return set(summarise(run)["flags"]) - {"client_bound", "buffered"}  # other tests run beside


@pytest.mark.parametrize("kind", ["normal", "lognormal", "uniform"])
def test_drawn_lengths_have_their_mean_and_spread(kind):
    sizes = {"input_tokens": 2_000, "input_stddev": 600, "output_stddev": 200}
    workload = Workload(distribution=kind, **sizes)
    ins, outs = zip(*(lengths_of(workload, index) for index in range(2_000)), strict=True)
    for drawn, mean, stddev in ((ins, 2_000, 600), (outs, 1_000, 200)):
        assert statistics.mean(drawn) == pytest.approx(mean, rel=0.005)
        assert statistics.stdev(drawn) == pytest.approx(stddev, rel=0.02)
        assert statistics.mean(drawn[:20]) == pytest.approx(mean, rel=0.05)
    assert abs(statistics.correlation(ins, outs)) < 0.02
    assert (max(ins), max(outs)) == pytest.approx(longest(workload), rel=0.001)


@pytest.mark.parametrize(("kind", "spread"), [("constant", 0), ("uniform", 0.577), ("poisson", 1)])
def test_arrivals_have_their_rate_and_spread(kind, spread):
    gaps = [b - a for a, b in pairwise(islice(arrival_times(kind, 40, seed=1), 20_000))]
    assert statistics.mean(gaps) == pytest.approx(1 / 40, rel=0.02)
    assert 40 * statistics.stdev(gaps) == pytest.approx(spread, abs=0.03)


@pytest.mark.parametrize("density", ["density=1", "dense"])
def test_each_drawn_length_is_met_by_the_servers_count(simulator, density):
    mix = {"like": "chat", "input_tokens": 1_000, "requests": 12, "concurrency": 6}
    run = measure(simulator.url, f"{density}+tps=2000", **mix)
    workload = Workload(**mix, output_tokens=40)
    wanted = sorted(lengths_of(workload, index) for index in range(12))
    counted = sorted((sample.usage.input, sample.usage.output) for sample in run.measured)
    assert [n for n, _ in counted] == pytest.approx([n for n, _ in wanted], rel=0.04, abs=20)
    assert sorted(n for _, n in counted) == sorted(n for _, n in wanted)
    assert flags_of(run) == set()


def test_an_image_is_a_real_png_and_new_each_time():
    one, two = (Image.open(io.BytesIO(base64.b64decode(new_image(100).base64))) for _ in range(2))
    assert (one.format, one.size) == ("PNG", (100, 100))
    assert len(one.convert("RGB").getcolors()) > 200
    assert one.convert("RGB").tobytes()[:300] != two.convert("RGB").tobytes()[:300]


@pytest.mark.parametrize(
    ("api", "last_turn"),
    {
        "openai-chat": {"type": "image_url", "image_url": {"url": "data:image/png;base64,QQ=="}},
        "openai-responses": {"type": "input_image", "image_url": "data:image/png;base64,QQ=="}
        | {"detail": "auto"},
        "anthropic": {"type": "image"}
        | {"source": {"type": "base64", "media_type": "image/png", "data": "QQ=="}},
        "gemini": {"inlineData": {"mimeType": "image/png", "data": "QQ=="}},
        "bedrock": {"image": {"format": "png", "source": {"bytes": "QQ=="}}},
        "ollama": {"role": "user", "content": "Two?", "images": ["QQ=="]},
    }.items(),
)
def test_each_protocol_spells_a_conversation_with_an_image(api, last_turn):
    turns = [("system", "Rules"), ("user", "One?"), ("assistant", "Yes")]
    history = tuple(base.Message(*turn) for turn in turns)
    call = base.Call("m", "Two?", 9, 9, images=(base.Image("image/png", "QQ=="),), history=history)
    text = json.dumps(PROTOCOLS[api].body(call))
    assert json.dumps(last_turn) in text
    assert re.findall(r"One\?|Yes|Two\?|QQ", text) == ["One?", "Yes", "Two?", "QQ"]
    roles = ["user", "model" if api == "gemini" else "assistant", "user"]
    inline = ["system"] * (api in ("openai-chat", "openai-responses", "ollama"))
    assert (re.findall(r'"role": "(\w+)"', text), text.count("Rules")) == (inline + roles, 1)


@pytest.mark.parametrize("api", WITH_IMAGES)
def test_vision_is_sized_by_its_text_and_sent_with_its_image(simulator, api):
    model, provider = uuid.uuid4().hex, {"api": api, "api_key_env": "TEST_KEY"}
    run = measure(simulator.url_for(api), model, provider, like="vision", output_tokens=16)
    assert [entry["images"] for entry in simulator.sent(model)][-2:] == [1, 1]
    assert summarise(run)["input_tokens"]["p50"] == pytest.approx(500 + 256, abs=10)
    assert (flags_of(run), run.method.image_size) == (set(), 1_024)


def test_a_dropped_image_withholds_the_figures(simulator):
    run = measure(simulator.url, "blind", like="vision", output_tokens=5)
    assert (flags_of(run), summarise(run)["client"]["ttft_ms"]) == ({"input_mismatch"}, None)


def test_an_api_without_images_is_refused_before_anything_is_sent():
    with serving() as server, pytest.raises(UsageError, match="takes no images"):
        measure(server.url, provider={"api": "openai-completions"}, like="vision")
    assert server.seen == []


@pytest.fixture
def prompts(tmp_path):
    turns = [("system", "Be brief."), ("user", "Secret one"), ("assistant", "No"), ("user", "Why")]
    rows = [
        {"messages": [{"role": role, "content": text} for role, text in turns], "max_tokens": 7},
        {"prompt": "Secret two"},
        {"prompt": ""},
        {"prompt": "Secret two"},
    ]
    path = tmp_path / "prompts.jsonl"
    path.write_text("\n".join(map(json.dumps, rows)))
    return path


def test_a_small_dataset_says_that_it_repeats_and_meets_no_cache(prompts):
    with serving() as server:
        run = measure(server.url, dataset=prompts, requests=7, output_tokens=100)
    first = server.seen[1].body
    assert [turn["content"] for turn in first["messages"]][1:] == ["Secret one", "No", "Why"]
    assert (first["max_tokens"], server.seen[2].body["max_tokens"]) == (7, 100)
    assert len({request.prompt[:12] for request in server.seen}) == len(server.seen) == 8
    use = summarise(run)["dataset"]
    assert (use["rows"], use["duplicates"], use["repeats"]) == (3, 1, 4)
    assert sum(use["dropped"].values()) == 1
    assert flags_of(run) == {"long_output"}  # only the row that asked for 7 tokens


def test_a_field_that_is_not_sent_is_reported_but_not_published(prompts):
    prompts.write_text(json.dumps({"prompt": "Hi", "lore": "The mill turns until dusk."}))
    with serving() as server:
        run = measure(server.url, dataset=prompts)
    summary = summarise(decode_run(encode_run(run), "run"))
    assert "1 sent without the field lore" in describe_dataset(
        summary["dataset"], summary["method"]
    )
    assert b"lore" not in public_run(run)


def test_verbatim_rows_are_sent_unchanged_and_not_primed(prompts):
    with serving() as server:
        run = measure(server.url, dataset=prompts, verbatim=True)
        salted = measure(server.url, dataset=prompts, requests=1)
    assert [request.prompt for request in server.seen[1:3]] == ["Be brief.", "Secret two"]
    assert server.seen[0].prompt[0].isdigit()
    assert run.method.hash != salted.method.hash


def test_an_error_that_quotes_a_prompt_is_not_stored(prompts):
    with serving(lambda request: request.reply(500, {"error": request.raw.decode()})) as server:
        run = measure(server.url, dataset=prompts)
    assert "Secret" in summarise(run)["error_messages"]["server_error"]
    stored = decode_run(encode_run(run), "run")
    assert (summarise(stored)["errors"], run.status) == ({"server_error": 2}, "partial")
    assert not re.search("Secret|prompts.jsonl", stored.model_dump_json())


def test_a_table_changes_a_built_in_unless_it_is_older_than_that(project):
    tables = "[workloads.chat]\ninput_tokens = 500\n[workloads.vision]\nrequests = 3\n"
    project.configure(rest=tables + '[workloads.mine]\nlike = "chat"\ninput_tokens = 500')
    config = project.config
    assert config.workload("chat") == Workload(input_tokens=500)
    assert config.workload("vision").image_size == BUILT_IN["vision"].image_size
    assert (config.workload("mine").input_stddev, config.workload("mine").requests) == (500, 20)
