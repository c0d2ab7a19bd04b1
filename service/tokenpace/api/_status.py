"""`Project.status`."""

from datetime import UTC, datetime

from tokenpace.api._reports import StatusReport
from tokenpace.config.model import Config
from tokenpace.scheduler.status import status_of


def status(config: Config) -> StatusReport:
    document = status_of(config, datetime.now(UTC))
    return StatusReport(serving=document["serving"], _config=config, _document=document)
