import json

import pytest

from tokenpace.errors import UsageError
from tokenpace.measure.workloads.datasets.load import load_dataset


@pytest.fixture
def load(tmp_path):
    """Loads bytes or text as they are, and a list as JSON lines."""

    def load(content, name="prompts.jsonl"):
        if isinstance(content, list):
            content = "".join(json.dumps(entry) + "\n" for entry in content)
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return load_dataset(tmp_path / name)

    return load


@pytest.fixture
def refusal(load):
    """Returns the error, which must be one line, name the file and not quote the word SECRET."""

    def refusal(content, name="prompts.jsonl"):
        with pytest.raises(UsageError) as caught:
            load(content, name)
        message = str(caught.value)
        assert name in message and "\n" not in message and "SECRET" not in message
        return message

    return refusal
