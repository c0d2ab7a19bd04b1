"""A long id or name does not stop an import, and two that differ stay apart."""

import csv
import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.history import make_run
from tests.support.importing import stored, take, write
from tokenpace.history.importers.names import as_id
from tokenpace.records import ID_PATTERN

PROFILE = "arn:aws:bedrock:us-east-1:123456789012:inference-profile/us.anthropic.claude-"
ROW = {"time": "2026-01-01T10:00Z", "target": "a", "ttft_ms": 400}
NAMES = st.from_regex(r"[a-z0-9]([a-z0-9._-]{0,9}[a-z0-9])?", fullmatch=True)


def json_lines(project, rows):
    return write(project, "rows.jsonl", "".join(f"{json.dumps(row)}\n" for row in rows))


@given(st.integers(0, 80), NAMES, NAMES)
def test_an_id_is_valid_and_equals_only_that_of_the_same_name(length, ending, other_ending):
    name, other = "m" * length + ending, "m" * length + other_ending
    assert re.fullmatch(ID_PATTERN, as_id(name))
    assert (as_id(name) == as_id(other.upper())) == (name == other)
    assert (as_id(name) == name) == (len(name) <= 64)


@pytest.mark.parametrize(
    "column",
    ["target", "workload", "vantage", "method", "run_id", "sweep", "model", "fingerprint"],
)
def test_cells_that_differ_only_at_their_end_stay_apart(project, column):
    rows = [ROW | {column: PROFILE * 4 + end, "ttft_ms": n} for n, end in enumerate("xyx", 1)]
    file = json_lines(project, rows)
    assert (take(project, file), take(project, file)) == (3, 0)
    found = dict(stored(project, f"ttft_ms, {column}"))
    assert found[1] == found[3] != found[2]


def test_a_long_model_name_finds_its_target_or_gets_a_page(project):
    project.configure(a=f'name = "{PROFILE}haiku"')
    rows = [ROW | {"target": PROFILE + model} for model in ("haiku", "opus")]
    take(project, json_lines(project, rows))
    configured, new = sorted(target for (target,) in stored(project, "target"))
    project.build()
    assert configured == "a"
    assert f"{PROFILE}opus" in project.page(f"targets/{new}/index.html")


def test_llmperfs_results_for_long_model_names_stay_apart(project):
    for model in ("haiku", "opus"):
        summary = {"model": PROFILE + model, "timestamp": 1_750_000_000}
        summary["results_ttft_s_quantiles_p50"] = 0.4
        take(project, write(project, f"{model}_summary.json", json.dumps(summary)))
    assert len(set(stored(project, "target"))) == 2


def test_renamed_runs_with_long_ids_stay_apart(project):
    run = make_run(ok=1)
    runs = [run.model_copy(update={"id": run.id.ljust(63, "0") + end}) for end in "12"]
    files = [write(project, f"{one.id}.json", one.model_dump_json()) for one in runs]
    assert (take(project, *files, target="b"), take(project, *files, target="b")) == (2, 0)


def test_a_long_first_line_is_still_json_lines(project):
    assert take(project, json_lines(project, [ROW | {"prompt": "word " * 50_000}, ROW])) == 2


def test_long_numbers_as_run_ids_stay_apart(project):
    take(project, json_lines(project, [ROW | {"run_id": 10**21 + n} for n in (1, 2)]))
    assert len(set(stored(project, "run_id"))) == 2


def test_a_long_cell_does_not_stop_a_csv(project):
    rows = f"2026-01-01,a,400,{'word ' * 50_000}\n" + "2026-01-02,a,400,hi\n" * 6_000
    usual_limit = csv.field_size_limit()
    assert (
        take(project, write(project, "a.csv", f"time,target,ttft_ms,prompt\n{rows * 2}")) == 12_002
    )
    assert csv.field_size_limit() == usual_limit
