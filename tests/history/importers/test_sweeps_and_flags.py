"""Rows that must not count in full: a sweep's levels, and figures that a flag spoils."""

import json
import shutil
from pathlib import Path

import duckdb
import pytest

from tests.support.command_line import tokenpace
from tests.support.history import NOW, Project, make_run
from tests.support.importing import notes_of, stored, take, write
from tests.support.sweeps import add_sweep
from tokenpace.errors import NewerFormatError
from tokenpace.flags import FLAG_ADVICE
from tokenpace.history.database import open_history
from tokenpace.history.queries import Queries
from tokenpace.history.run_files import RunFiles
from tokenpace.metrics import COLUMNS
from tokenpace.records import ImportedFigures


def series_in(project):
    with open_history(project.data) as history:
        return Queries(history, NOW).all_series()


def export(project, form="csv"):
    file = project.folder / f"export.{form}"
    tokenpace("export", "--config", project.file, "--out", file)
    return file


@pytest.mark.parametrize("form", ["csv", "jsonl", "parquet"])
def test_a_sweep_stays_a_sweep_through_two_exports(project, tmp_path_factory, form):
    first_level, _ = add_sweep(project, {1: 500, 4: 900}, requests=5)
    source = project
    for name in ("second", "third"):
        copy = Project(tmp_path_factory.mktemp(name))
        file = export(source, form)
        assert "10 row(s) belong to a sweep" in notes_of(copy, file)
        assert set(stored(copy, "sweep, load_level")) == {(first_level.id, 1), (first_level.id, 4)}
        assert (series_in(copy), take(copy, file), notes_of(copy, file)) == ([], 0, "")
        source = copy


def test_sweep_rows_do_not_join_the_series_of_their_neighbours(project):
    cells = ["100,,", "100,false,high", "900,s,4", "900,s,8"]
    lines = "".join(f"2026-06-30T11:00Z,a,{row}\n" for row in cells)
    take(project, write(project, "a.csv", f"time,target,ttft_ms,sweep,load_level\n{lines}"))
    with open_history(project.data) as history:
        counted = history.execute("SELECT ttft_ms FROM counted.samples").fetchall()
        runs = history.execute("SELECT sweep, attempts, level FROM runs ORDER BY ALL").fetchall()
    assert counted == [(100,), (100,)]
    assert runs == [("s", 1, None), ("s", 1, None), (None, 2, None)]


def test_load_levels_that_are_pooled_are_pointed_out(project):
    content = "time,target,ttft_ms,load_level\n2026-06-30,a,100,1\n2026-06-30,a,900,8\n"
    assert "several load levels" in notes_of(project, write(project, "a.csv", content))


def test_each_flag_withholds_what_it_withholds_from_a_measured_request(project):
    names = [name for name, (_, metric) in COLUMNS.items() if not metric.derive]
    lines = [
        f"2026-06-30T00:{minute:02}Z,a,{flag},{','.join('5' * len(names))}"
        for minute, flag in enumerate(FLAG_ADVICE)
    ]
    file = write(project, "a.csv", "\n".join([f"time,target,flags,{','.join(names)}", *lines]))
    assert [take(project, file), take(project, file)] == [len(FLAG_ADVICE), 0]
    for flag, *values in stored(project, f"flags, {', '.join(COLUMNS)}"):
        spoiled = [bool(metric.spoiling(side, [flag])) for side, metric in COLUMNS.values()]
        assert [value is None for value in values] == spoiled, flag


@pytest.mark.parametrize(
    "cell",
    [
        "buffered short_output",
        "\uff42uffered short_output",  # a full-width b
        "Buffered, SHORT-OUTPUT",
        "['buffered', 'short_output']",
        "buffered;short output|retried",
    ],
)
def test_a_flagged_speed_is_no_headline_however_the_flag_is_spelt(project, cell):
    lines = "".join(f'2026-06-30T0{hour}:00Z,a,388,90000,"{cell}"\n' for hour in range(10))
    file = write(project, "a.csv", f"time,target,ttft_ms,output_tps,flags\n{lines}")
    notes = notes_of(project, file)
    assert "10 row(s) have a flag that spoils" in notes
    assert ("not known, so they withhold no figure: retried." in notes) == ("retried" in cell)
    assert set(stored(project, "flags")) == {("buffered short_output",)}
    project.build()
    headline = project.latest()["a"]["headline"]
    assert (headline["ttft_ms"]["p50"], headline["output_tps"]["p50"]) == (388, None)


def test_a_word_that_only_contains_a_flag_is_not_that_flag(project):
    content = "time,target,output_tps,flags\n2026-06-30,a,500,unbuffered non-cached cached-ish\n"
    take(project, write(project, "a.csv", content))
    assert stored(project, "flags, output_tps") == [("", 500)]


def test_flags_apply_to_the_stated_figures_of_a_run_file(project):
    stated = ImportedFigures(ttft_ms=388, output_tps=90_000, flags="buffered")
    run = make_run(ok=1, edit={"stated": stated})
    take(project, write(project, "run.json", json.dumps(run.model_dump(mode="json"))))
    assert stored(project, "ttft_ms, output_tps") == [(388, None)]


@pytest.mark.parametrize("with_database", [True, False])
def test_an_import_of_format_1_is_corrected_and_not_repeated(project, with_database):
    shutil.unpack_archive(Path(__file__).with_name("import-format-1.zip"), project.folder)
    if not with_database:
        (project.data / "history.duckdb").unlink()
    # The release that stored these dropped the third row's flag, BUFFERED, and the last's sweep.
    expected = [(500, 2), (None, None), (80_000, 0.0125), (250, 4)]
    assert stored(project, "output_tps, tpot_ms") == expected
    assert "2 row(s) are already in the history" in notes_of(
        project, project.folder / "flagged.csv"
    )
    assert stored(project, "output_tps, tpot_ms") == expected


def test_a_run_file_replaces_its_imported_rows_also_after_a_rebuild(project, tmp_path_factory):
    run, other = project.add(), Project(tmp_path_factory.mktemp("other"))
    take(other, export(project))
    RunFiles(other.data).save(run)
    (other.data / "history.duckdb").unlink()
    assert stored(other, "origin") == [("measured",)] * 10


def test_an_import_file_of_a_newer_format_is_refused(project):
    (project.data / "imports").mkdir(parents=True)
    duckdb.sql("SELECT 999 AS format").write_parquet(str(project.data / "imports" / "a.parquet"))
    with pytest.raises(NewerFormatError, match="format 999"):
        stored(project)
