"""The package keeps its shape: imports run one way, and each rule has one home."""

import ast
import re
from collections import Counter
from pathlib import Path

PACKAGE = Path(__file__).parents[1] / "service" / "tokenpace"
ORDER = [
    *("protocols", "config", "analysis", "measure", "history", "snapshots", "site"),
    *("reproduce", "publish", "scheduler", "simulator", "api", "cli"),
]
SOURCES = {
    path.relative_to(PACKAGE).as_posix(): path.read_text("utf-8") for path in PACKAGE.rglob("*.py")
}
NODES = {name: list(ast.walk(ast.parse(text))) for name, text in SOURCES.items()}


def parts_used_by(name):
    for node in NODES[name]:
        if isinstance(node, ast.ImportFrom) and node.module == "tokenpace":
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module.startswith("tokenpace."):
            yield node.module.split(".")[1]


def files_matching(pattern):
    return sorted(name for name, text in SOURCES.items() if re.search(pattern, text))


def test_no_part_uses_a_later_one():
    assert {path.parent.name for path in PACKAGE.glob("*/__init__.py")} == {*ORDER, "quirks"}
    places = {part: place for place, part in enumerate(ORDER)}
    backwards = [
        f"{name} uses {used}"
        for name in SOURCES.keys() - {"__main__.py"}
        for used in parts_used_by(name)
        if places.get(used, -1) > places.get(name.partition("/")[0], -1)
    ]
    assert backwards == []


def test_no_two_classes_share_a_name():
    classes = (node for nodes in NODES.values() for node in nodes if isinstance(node, ast.ClassDef))
    names = Counter(node.name.lstrip("_") for node in classes)
    assert [name for name, count in names.items() if count > 1] == []


def test_only_datadir_knows_the_paths_in_data_dir():
    assert files_matching(r"""data_dir(\.resolve\(\))? / f?["']|data_dir\.glob""") == []


def test_the_product_patches_nothing_and_leaves_pydantics_internals_alone():
    assert files_matching(r"unittest|__pydantic_") == []
