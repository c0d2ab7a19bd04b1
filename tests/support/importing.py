from tokenpace.frontend import CommandFrontend, using_frontend
from tokenpace.history.database import open_history
from tokenpace.history.importers.importer import import_files
from tokenpace.history.importers.options import ImportContext, Options
from tokenpace.history.sql import rows


def write(project, name, content):
    path = project.folder / name
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def take(project, *paths, **options):
    """Imports the files, and returns the number of rows that were added."""
    with using_frontend(CommandFrontend()):
        result = import_files(list(paths), ImportContext(project.config, Options(**options)))
    return sum(series["rows"] for series in result.series)


def notes_of(project, *paths):
    """Imports the files, and returns the notes for the user as one text."""
    context = ImportContext(project.config, Options())
    import_files(list(paths), context)
    return " ".join(context.notes)


def stored(project, columns="time, target, ttft_ms, output_tps"):
    with open_history(project.data) as history:
        query = f"SELECT {columns} FROM samples WHERE NOT warmup ORDER BY time, run_id, seq"
        return [tuple(row.values()) for row in rows(history, query)]
