"""Files as people save them, and files that are not datasets."""

import csv
import gzip
import io
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tokenpace.errors import UsageError
from tokenpace.measure.workloads.datasets import entries
from tokenpace.measure.workloads.datasets.load import load_dataset

PROMPTS = ["Größe, bitte?", "Name a bird"]
OBJECTS = [{"prompt": prompt} for prompt in PROMPTS]
LINES = "".join(json.dumps(one, ensure_ascii=False) + "\n" for one in OBJECTS)
TABLE = 'id,prompt\n1,"Größe, bitte?"\n2,Name a bird\n'


def texts(dataset):
    return [row.messages[-1].text for row in dataset.rows]


SAVED = {
    "bom.jsonl": "\ufeff" + LINES.replace("\n", "\r\n\r\n"),
    "joined.jsonl": LINES.replace("\n", "\n\ufeff"),
    "wide.jsonl": LINES.encode("utf-16"),
    "jq.jsonl": "\n".join(json.dumps(one, indent=2) for one in OBJECTS),
    "misnamed.csv": LINES,
    "array.txt": json.dumps(OBJECTS, indent=2),
    "strings.json": json.dumps(PROMPTS),
    "wrapped.json": json.dumps({"version": 2, "prompts": PROMPTS}),
    "wrapped-objects.json": json.dumps({"version": 2, "cases": OBJECTS}),
    "plain.txt": "Größe, bitte?\r\r  Name a bird",
    "excel.csv": "sep=;\r\nID;Prompt;\r\n1;Größe, bitte?;\r\n;;\r\n2;Name a bird;\r\n",
    "title.csv": "Prompts, March\n" + TABLE,
    "one-column.csv": "Questions\nGröße, bitte?\nName a bird\n",
    "joined.csv": TABLE.replace("\n2", "\nid,prompt\n2"),
    "unicode.txt": "No.\tUser prompt\n1\tGröße, bitte?\n2\tName a bird\n".encode("utf-16"),
    "no-extension": TABLE,
}


@pytest.mark.parametrize("name", SAVED)
def test_a_file_reads_the_same_however_it_was_saved(load, name):
    dataset = load(SAVED[name], name)
    assert (texts(dataset), dataset.dropped) == (PROMPTS, {})
    assert dataset.digest == load(LINES).digest


@settings(max_examples=20, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.lists(
        st.text('ab ,;|\t\n"{[#é語😀\u2028\x85', min_size=1).map(str.strip).filter(bool), min_size=1
    ),
    st.sampled_from(",;\t"),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
)
def test_any_prompts_survive_json_and_csv(load, prompts, delimiter, encoding):
    table = io.StringIO()
    csv.writer(table, delimiter=delimiter).writerows([("id", "prompt"), *enumerate(prompts)])
    lines = "\n".join(json.dumps({"prompt": one}, ensure_ascii=False) for one in prompts)
    from_table = load(table.getvalue().encode(encoding), "prompts.csv")
    from_lines = load(lines.encode(encoding))
    assert texts(from_table) == texts(from_lines) == prompts
    assert from_table.digest == from_lines.digest
    assert from_table.duplicates == len(prompts) - len(set(prompts))


def test_a_guessed_encoding_is_named(load):
    dataset = load(TABLE.encode("cp1252"), "prompts.csv")
    assert (texts(dataset), dataset.form) == (PROMPTS, "CSV in Windows-1252")


@pytest.mark.parametrize(
    "first", ["[INST] Hi [/INST]", "{name} is who?", "# Title", "Put in French: cat, text, dog"]
)
def test_plain_text_is_not_taken_for_another_form(load, first):
    prompts = [first, "one\u2028line", "question"]
    dataset = load("\n".join(prompts), "prompts.txt")
    assert (texts(dataset), dataset.form) == (prompts, "plain text")


def test_a_cell_that_names_a_column_is_no_header(load, refusal):
    assert texts(load("text\nHi\nquestion\n", "a.csv")) == ["Hi", "question"]
    assert "no header" in refusal("kind,words\nquestion,SECRET\ntext,Hi\n", "a.csv")


def test_a_table_has_optional_columns_and_long_cells(load):
    long, limit = "word\n" * 40_000 + "end", csv.field_size_limit()
    rows = load(f'System,Prompt,Max tokens\nBe brief,"{long}","1,024"\n,Hi\n', "a.csv").rows
    assert [[one.text for one in row.messages] for row in rows] == [["Be brief", long], ["Hi"]]
    assert [row.output_tokens for row in rows] == [1024, None]
    assert csv.field_size_limit() == limit


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        ("a.jsonl", LINES + '\n{"prompt": "SECRET"\n\n' + LINES, "line 4: this is not JSON"),
        ("a.jsonl", LINES + '{"prompt": "SECRET', "line 3: this is not JSON"),
        ("a.jsonl", "SECRET\nSECRET\n", "line 1: this is not JSON"),
        ("a.txt", 'prompt": "SECRET"}\n' + LINES, "line 1: this is not JSON"),
        ("a.txt", "{'prompt': 'SECRET'}\n", "line 1: this is not JSON"),
        ("a.json", '[\n "a",\n SECRET\n]', "line 3: this is not JSON"),
        ("a.json", '["SECRET", 7]', "entry 2: the row has an unknown format"),
        ("a.json", '{"id": 1, "tags": ["SECRET"]}', "the row has an unknown format"),
        ("deep.json", "[" * 20_000, "nested too deeply"),
        ("a.json", "[]", "has no rows"),
        ("a.txt", " \n\n", "is empty"),
        ("a.csv", 'id,prompt\n1,"a\nb"\n2,"SECRET\n3,c\n', "line 4: the quotes"),
        ("a.csv", "id,prompt\n1,SECRET, too\n", "line 2: the row has 3 cells"),
        ("a.csv", "prompt,Prompt\na,b\n", "two columns"),
        ("a.csv", "prompt,image_path\nMy, SECRET\n", "line 2: the row's image was not found"),
        ("a.csv", ("prompt\n" + "Привет").encode("cp1251"), "as UTF-8"),
        ("a.txt", b"\1\2\3\0\0\0\0\0", "not text"),
        ("a.csv", b"PK\3\4", "workbook"),
        ("a.parquet", b"PAR1\x15\4", "Parquet"),
        ("a.jsonl.gz", gzip.compress(b"{}", mtime=0), "compressed"),
        ("a.pdf", "%PDF-1.7\n", "PDF"),
        ("a.yaml", "- SECRET\n", "not read"),
    ],
    ids=lambda value: ascii(value)[:24],
)
def test_a_bad_file_is_refused_with_its_place_and_cause(refusal, name, content, expected):
    assert expected in refusal(content, name)


@pytest.mark.parametrize(
    ("name", "start", "row"),
    [("a.txt", "", "a\n"), ("a.csv", "prompt\n", "a\n"), ("a.jsonl", "", '"a"\n')],
)
def test_rows_are_limited(load, refusal, monkeypatch, name, start, row):
    monkeypatch.setattr(entries, "MAX_ROWS", 3)
    assert len(load(start + row * 3, name).rows) == 3
    assert "limit of 3 rows" in refusal(start + row * 4, name)


def test_a_special_or_huge_file_is_refused_unread(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with (tmp_path / "huge").open("wb") as file:
        file.truncate(100_000_001)
    for path, expected in {
        tmp_path / "pipe": "a pipe",
        tmp_path: "a folder",
        Path(os.devnull): "a device",
        tmp_path / "huge": "limit of 100 MB",
        tmp_path / "missing": "Check the path",
    }.items():
        with pytest.raises(UsageError, match=expected):
            load_dataset(path)


def test_it_needs_no_utf_8_locale_and_no_heavy_library(load, tmp_path):
    digest = load("こんにちは\n", "a.txt").digest
    script = (
        "import pathlib, sys; from tokenpace.measure.workloads.datasets.load import load_dataset;"
        "print(load_dataset(pathlib.Path(sys.argv[1])).digest,"
        "*sys.modules.keys() & {'duckdb', 'numpy', 'boto3'})"
    )
    ascii_only = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    command = [sys.executable, "-c", script, tmp_path / "a.txt"]
    assert subprocess.check_output(command, env=ascii_only, text=True).strip() == digest


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", "id,prompt\r\n1,Hi\r\n"),
        ("a.txt", "Hi\n"),
        ("a.jsonl", '{"prompt": "Hi"}\n'),
        ("a.json", '[\n"Hi"\n]\n'),
    ],
)
def test_a_markdown_code_fence_is_no_row(load, name, content):
    assert load(f"```{name[2:]}\n{content}```\n", name) == load(content, name)


def test_a_line_in_a_code_fence_keeps_its_number(refusal):
    assert "line 4" in refusal('\n```json\n"Hi"\n{oops}\n```')


def test_a_row_of_totals_is_dropped_and_counted(load):
    clean = "prompt,max_tokens\nTotal,30\nHi,12\n"
    dataset = load(f"{clean}Total,42\n", "a.csv")
    assert (len(dataset.rows), dataset.rows) == (2, load(clean, "a.csv").rows)
    assert dataset.dropped == {"a spreadsheet's row of totals": 1}


def test_a_length_may_have_a_thousands_point_unless_that_is_ambiguous(load, refusal):
    assert load("prompt;max_tokens\nHi;1.200\n", "a.csv").rows[0].output_tokens == 1_200
    assert "Write it like 1024" in refusal("prompt;max_tokens\nHi;8.000\n", "a.csv")
