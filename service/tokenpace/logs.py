"""Logs go to standard error: readable on a terminal, a JSON object a line otherwise."""

import logging
import sys
from contextlib import suppress

import structlog
from structlog.typing import Processor


class _Logger:
    def msg(self, message: str) -> None:
        with suppress(OSError):  # a full disk must not stop the work
            sys.stderr.write(f"{message}\n")
            sys.stderr.flush()

    info = warning = error = exception = msg


def configure_logs() -> None:
    shared: list[Processor] = [
        structlog.processors.add_log_level,
        structlog.processors.TimeStamper(fmt="iso", utc=True),
        structlog.processors.format_exc_info,  # plain: a rich traceback would show local keys
    ]
    renderer: Processor = (
        structlog.dev.ConsoleRenderer(
            sort_keys=False, exception_formatter=structlog.dev.plain_traceback
        )
        if sys.stderr.isatty()
        else structlog.processors.JSONRenderer()
    )
    structlog.configure(
        processors=[*shared, renderer],
        logger_factory=lambda *_: _Logger(),
    )
    # Libraries' warnings take the same form.
    handler = logging.StreamHandler()
    handler.setFormatter(
        structlog.stdlib.ProcessorFormatter(processor=renderer, foreign_pre_chain=shared)
    )
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.captureWarnings(True)
