import tracemalloc

from tests.support.servers import measure, serving
from tokenpace.measure.compact import compact
from tokenpace.records import Sample


def memory_of(make, texts):
    tracemalloc.start()
    try:
        samples = [make(text) for text in texts]
        return samples, tracemalloc.get_traced_memory()[0]
    finally:
        tracemalloc.stop()


def test_a_long_runs_samples_take_half_the_memory_and_keep_their_values():
    with serving() as server:
        texts = [sample.model_dump_json() for sample in measure(server.url).samples] * 100
    plain, before = memory_of(Sample.model_validate_json, texts)
    small, after = memory_of(lambda text: compact(Sample.model_validate_json(text)), texts)
    assert after < before / 2
    assert small == plain
    assert [sample.model_dump_json() for sample in small] == texts


def test_changing_a_copy_leaves_the_samples_that_share_its_parts_alone():
    with serving() as server:
        first, second = measure(server.url).measured
    before = second.model_dump_json()
    changed = first.with_role("filler").model_copy(update={"reads": 0})
    assert (changed.role, first.role, second.model_dump_json()) == ("filler", "measured", before)
