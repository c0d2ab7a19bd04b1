"""The site, the publish guards and exports agree on which targets are private."""

import csv
import io
from datetime import timedelta

import pytest

from tests.support.command_line import tokenpace
from tests.support.history import NOW, TO_FOLDER
from tests.support.sweeps import add_sweep
from tokenpace.errors import TokenpaceError
from tokenpace.history.exclusions import Exclusion

HOUR = timedelta(hours=1)
ELSEWHERE = '[publish]\nto = "elsewhere"\n'


def add_run(project, target, **options):
    return project.add(target, ok=2, **options)


def add_small_sweep(project, target, **options):
    return add_sweep(project, {1: 1_000}, target=target, requests=4, **options)[0]


def exported_privacy(project):
    rows = csv.DictReader(io.StringIO(tokenpace("export", "--config", project.file).stdout))
    return {(row["target"], row["private"]) for row in rows}


@pytest.mark.parametrize(
    ("add", "settings"),
    [(add_run, ""), (add_small_sweep, ""), (add_run, "retired = true"), (None, "")],
    ids=["headline", "sweep", "retired", "unmeasured"],
)
def test_snapshots_that_name_a_private_target_reach_no_new_destination(project, add, settings):
    project.configure("", TO_FOLDER, a="", hush=settings)
    add_run(project, "a")
    if add:
        add(project, "hush")
    project.publish()
    project.configure("", ELSEWHERE, a="", hush="private = true")
    with pytest.raises(TokenpaceError, match="shows hush, which is private now"):
        project.publish(NOW + HOUR)
    assert list(project.files(project.folder / "elsewhere")) in ([], [".tokenpace.lock"])


def test_that_holds_after_the_private_target_has_left_the_config(project):
    project.configure("", TO_FOLDER, a="", hush="")
    add_run(project, "hush", at=NOW - HOUR)
    project.publish()
    add_run(project, "hush", private=True)
    project.configure("", ELSEWHERE)
    with pytest.raises(TokenpaceError, match="shows hush, which is private now"):
        project.publish(NOW + HOUR)


@pytest.mark.parametrize("add", [add_run, add_small_sweep])
def test_a_public_target_that_left_the_config_keeps_its_page(project, add):
    project.configure("", TO_FOLDER, a="", gone="")
    add(project, "gone")
    project.publish()
    project.configure("", TO_FOLDER)
    project.publish(NOW + HOUR)
    page = (project.public / "targets/gone/index.html").read_text()
    assert ("gone-model" in page, "retired" in page, "tok/s" in page) == (True, True, True)
    assert "Nothing has been measured" not in project.page()
    assert exported_privacy(project) == {("gone", "false")}


@pytest.mark.parametrize("excluded", [False, True])
@pytest.mark.parametrize("add", [add_run, add_small_sweep])
def test_the_latest_run_of_any_kind_hides_a_target_that_left_the_config(project, add, excluded):
    add_run(project, "hush", at=NOW - 5 * HOUR)
    latest = add(project, "hush", at=NOW - HOUR, private=True)
    if excluded:
        Exclusion(time=NOW, reason="r", runs=[latest.id]).save(project.data)
    assert exported_privacy(project) == {("hush", "true")}
    for as_of in (NOW, NOW - 3 * HOUR):
        assert not [path for path, content in project.build(as_of).items() if b"hush" in content]


def test_a_body_field_named_private_hides_nothing(project):
    add_run(project, "gone", method={"body": {"private": True}})
    assert exported_privacy(project) == {("gone", "false")}
    assert "targets/gone/index.html" in project.build()
