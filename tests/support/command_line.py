"""Runs a command in the test's own process, which saves a second of imports each time.

For commands that measure, ask a question or depend on the environment, use `processes.tokenpace`.
"""

import io
import logging
import sys
from contextlib import redirect_stderr, redirect_stdout
from subprocess import CompletedProcess
from unittest.mock import patch

import pytest
import structlog

from tokenpace.cli import main


def tokenpace(*arguments):
    command = ["tokenpace", *map(str, arguments)]
    streams = [io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True) for _ in range(2)]
    with (
        patch.object(sys, "argv", command),
        patch.object(logging.root, "handlers", []),
        redirect_stdout(streams[0]),
        redirect_stderr(streams[1]),
        pytest.raises(SystemExit) as ended,
    ):
        main()
    structlog.reset_defaults()
    texts = [stream.buffer.getvalue().decode() for stream in streams]
    return CompletedProcess(command, ended.value.code or 0, *texts)
