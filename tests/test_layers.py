"""Data flows one way, so a part may use only those before it."""

import ast
from pathlib import Path

PACKAGE = Path(__file__).parents[1] / "service" / "tokenpace"
ORDER = [
    *("protocols", "config", "analysis", "measure", "history", "snapshots", "site"),
    *("reproduce", "publish", "scheduler", "simulator", "cli"),
]


def parts_used_by(path):
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.ImportFrom) and node.module.startswith("tokenpace."):
            yield node.module.split(".")[1]


def test_no_part_uses_a_later_one():
    assert {path.parent.name for path in PACKAGE.glob("*/__init__.py")} == set(ORDER)
    backwards = [
        f"{part}/{path.name} uses {used}"
        for place, part in enumerate(ORDER)
        for path in (PACKAGE / part).rglob("*.py")
        for used in parts_used_by(path)
        if used in ORDER[place + 1 :]
    ]
    assert backwards == []
