"""The reference pages say what the code has, no more and no less."""

import re
import tomllib
from pathlib import Path
from typing import get_args

import pytest
from pydantic import BaseModel
from typer.main import get_command

from tokenpace.cli import app
from tokenpace.config.model import Config
from tokenpace.config.presets import PRESETS
from tokenpace.failures import KINDS
from tokenpace.flags import FLAG_ADVICE
from tokenpace.simulator.behaviours import NAMED

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
FLAGS = {
    name: {flag for option in command.params for flag in option.opts if flag.startswith("--")}
    for name, command in get_command(app).commands.items()
}


def page(name):
    return (ROOT / "docs" / f"{name}.md").read_text("utf-8")


def rows(text):
    """The cells of each table row that begins with code."""
    return [
        re.split(r"(?<!\\)\|", line)[1:-1] for line in text.splitlines() if line.startswith("| `")
    ]


def test_every_command_and_flag_is_listed_and_no_other():
    text = page("commands")
    shared = dict(re.findall(r"^- \*\*(\w+)\*\*: (.*?)\.$", text, re.MULTILINE | re.DOTALL))
    listed = {}
    for command, flags, _ in rows(text.partition("## Shared flags")[0]):
        flags += "".join(shared[name] for name in re.findall(r"\*\*(\w+)\*\*", flags))
        listed[command.strip(" `").split()[0]] = set(re.findall(r"--[a-z][a-z-]*", flags))
    assert listed == FLAGS


def models_in(annotation):
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
    for inner in get_args(annotation):
        yield from models_in(inner)


def keys_of(model):
    return {field.alias or name: field for name, field in model.model_fields.items()}


def test_every_config_key_is_listed_and_no_other():
    sections = re.findall(r"^## (.+)\n((?:(?!## ).*\n)*)", page("config"), re.MULTILINE)
    listed = {
        re.sub(r"[`\[\]]|\.ID", "", title): {
            key for cells in rows(text) for key in re.findall(r"`(\w+)`", cells[0])
        }
        for title, text in sections
    }
    shared = listed.pop("On a provider or a target")
    listed |= {name: listed[name] | shared for name in ("providers", "targets")}
    tables = {name: next(models_in(f.annotation), None) for name, f in keys_of(Config).items()}
    assert listed.pop("Top level") == {name for name, model in tables.items() if not model}
    for name, keys in listed.items():
        model = Config
        for part in name.split("."):
            model = next(models_in(keys_of(model)[part].annotation))
        assert keys == set(keys_of(model)), name
    assert {name for name, model in tables.items() if model} <= set(listed)


@pytest.mark.parametrize(
    ("name", "words"),
    [("method", [*FLAG_ADVICE, *KINDS]), ("providers", list(PRESETS)), ("simulator", list(NAMED))],
)
def test_every_name_is_explained(name, words):
    assert [word for word in words if f"`{word}`" not in page(name)] == []


@pytest.mark.parametrize("path", PAGES, ids=lambda path: path.name)
def test_links_and_examples_hold(path):
    text = path.read_text("utf-8")
    prose = re.sub(r"`[^`\n]+`", "", text)
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose):
        target = path.parent / file if file else path
        assert target.exists(), file
        if anchor:
            titles = re.findall(r"^#+ (.+)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", t.lower()).replace(" ", "-") for t in titles]
    examples = re.findall(r"(?:^|`)tokenpace (\w+)((?:\\\n|[^\n`#|])*)", text, re.MULTILINE)
    for command, rest in examples:
        used = set(re.findall(r" (--[a-z][a-z-]*)", rest)) - {"--help"}
        assert not used or used <= FLAGS[command], (command, rest)
    for example in re.findall(r"```toml\n(.*?)```", text, re.DOTALL):
        assert tomllib.loads(example).keys() <= keys_of(Config).keys()


def test_the_readme_leads_to_every_page_and_the_architecture_names_every_part():
    readme, parts = PAGES[0].read_text("utf-8"), ROOT.glob("service/tokenpace/*/__init__.py")
    assert [path.name for path in PAGES[1:] if f"docs/{path.name}" not in readme] == []
    assert [
        part.parent.name for part in parts if f"`{part.parent.name}/`" not in page("architecture")
    ] == []
