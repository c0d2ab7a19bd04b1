import hashlib
import re
from itertools import islice

import pytest

from tests.support.servers import measure, serving
from tokenpace.analysis.summary import summarise
from tokenpace.measure.workloads import prose
from tokenpace.measure.workloads.prompts import Prompts
from tokenpace.records import Method

METHOD = Method(api="openai-chat", prompts=prose.VERSION, input_tokens=10_000, output_tokens=1_000)

TOKENIZERS = {
    "four characters": lambda text: len(text) // 4,
    "dense": lambda text: round(len(text) / 2.7),
    "words": lambda text: len(text.split()),
    "pieces and a template": lambda text: len(re.findall(r"\d|\w{1,6}|\S", text)) + 70,
    "bytes": len,
}


def test_the_prose_of_this_version_never_changes():
    text = " ".join(islice(prose.sentences(1), 2000))
    digest = hashlib.sha256(text.encode()).hexdigest()[:12]
    assert (prose.VERSION, digest) == ("prose-1", "e66e1edcd8b2")


def test_the_standard_methods_hash_never_changes():
    assert METHOD.hash == "fd80d7cb73"


def test_prose_is_varied():
    sentences = list(islice(prose.sentences(7), 500))
    assert len(set(sentences)) > 490
    assert all(re.fullmatch(r"[A-Z][a-z ,]+[.?]", sentence) for sentence in sentences)


def test_prompts_share_no_opening_even_with_one_seed():
    texts = [Prompts(METHOD, seed=1).next(2000).text for _ in range(500)]
    assert len({text[:12] for text in texts}) == 500


def test_prompts_of_a_run_differ_throughout_and_are_equally_long():
    prompts = Prompts(METHOD, seed=1)
    one, two = prompts.next(46_000).text, prompts.next(46_000).text
    assert len(one) == len(two) == pytest.approx(46_000, rel=0.005)
    assert not any(one[start : start + 500] in two for start in range(0, 45_000, 500))
    assert "at least 2000 words" in one[-200:]


@pytest.mark.parametrize("tokenizer", TOKENIZERS)
@pytest.mark.parametrize(("size", "warmup"), [(400, 1), (10_000, 1), (10_000, 0)])
def test_the_input_size_is_reached_within_two_percent(tokenizer, size, warmup):
    with serving(lambda request: request.stream(TOKENIZERS[tokenizer](request.prompt))) as server:
        run = measure(server.url, input_tokens=size, warmup=warmup)
    assert [s.usage.input for s in run.measured] == pytest.approx([size] * 2, rel=0.02)
    assert len(run.samples) == len(server.seen) <= 6


@pytest.mark.parametrize("context", [2_050, 8_192])
def test_a_cut_prompt_is_flagged_and_not_calibrated_from(context):
    with serving(lambda request: request.stream(min(len(request.prompt) // 4, context))) as server:
        run = measure(server.url, input_tokens=10_000)
    assert summarise(run)["flags"]["input_mismatch"] == 2
    assert summarise(run)["total_tps"] is None
    assert {s.prompt_chars for s in run.measured} == {run.samples[0].prompt_chars}
