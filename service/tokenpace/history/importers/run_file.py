"""Imports a tokenpace run file, compressed or not."""

from tokenpace.errors import TokenpaceError, UsageError
from tokenpace.files import read_bounded
from tokenpace.history.importers.input_file import InputFile
from tokenpace.history.importers.options import ImportContext
from tokenpace.history.run_files import MAX_RUN_BYTES, decode_run, run_from
from tokenpace.protocols.values import mapping
from tokenpace.records import Run


def recognises(file: InputFile) -> bool:
    return file.binary_format == "gzip" or {"format", "samples"} <= mapping(file.document).keys()


def read(file: InputFile, context: ImportContext) -> list[Run]:
    try:
        if file.binary_format:
            return [decode_run(read_bounded(file.path, MAX_RUN_BYTES), str(file.path))]
        return [run_from(file.document, str(file.path))]
    except TokenpaceError as error:
        raise UsageError(f"{str(error).rstrip('.')}.") from None
