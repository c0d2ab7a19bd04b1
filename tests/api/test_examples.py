import re
import subprocess
import sys
from pathlib import Path

from tests.support import command_line

PAGE = Path(__file__).parents[2] / "docs" / "api.md"
DEFAULT_URL = "http://127.0.0.1:8080/v1"


def test_the_examples_in_the_docs_run(simulator, tmp_path):
    config = tmp_path / "tokenpace.toml"
    command_line.tokenpace("init", "--template", "local", "--config", config)
    script = "\n".join(re.findall(r"```python\n(.*?)```", PAGE.read_text("utf-8"), re.DOTALL))
    assert DEFAULT_URL in script and DEFAULT_URL in config.read_text()
    config.write_text(config.read_text().replace(DEFAULT_URL, simulator.url))
    command = [sys.executable, "-c", script.replace(DEFAULT_URL, simulator.url)]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=120)
    assert (done.returncode, done.stderr) == (0, "")
    shown_outputs = re.findall(r"print\(.*\)  # (.*)", script)
    assert len(shown_outputs) == 2
    assert set(shown_outputs) <= set(done.stdout.splitlines())
    created = {path.name for path in tmp_path.iterdir()}
    assert created == {"tokenpace.toml", "data", "public", "history.parquet"}
