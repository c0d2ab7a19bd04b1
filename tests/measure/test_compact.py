import tracemalloc

from tests.support.servers import measure, serving
from tokenpace.measure.compact import compact
from tokenpace.records import Sample


def test_a_long_runs_samples_take_half_the_memory_and_keep_their_values():
    with serving() as server:
        texts = [sample.model_dump_json() for sample in measure(server.url).samples] * 100
    tracemalloc.start()
    try:
        samples = list(map(Sample.model_validate_json, texts))
        before, _ = tracemalloc.get_traced_memory()
        for sample in samples:
            compact(sample)
        after, _ = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert after < before / 2
    assert [sample.model_dump_json() for sample in samples] == texts
