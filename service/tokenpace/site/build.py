"""Builds the whole site. The same history, config and time give the same bytes."""

from datetime import datetime

from tokenpace.config.model import Config
from tokenpace.garbage_collection import gc_paused
from tokenpace.history.run_files import RunFiles
from tokenpace.site.collect import collect
from tokenpace.site.output import write_site
from tokenpace.site.render import SitePages
from tokenpace.snapshots.archive import Archive
from tokenpace.snapshots.seal import next_id, seal


@gc_paused()  # collecting would take a tenth of the build, and free almost nothing
def build_site(config: Config, as_of: datetime) -> None:
    """Writes only at the end, so that a failed build leaves the last one as it was."""
    archive, runs = Archive(config.data_dir), RunFiles(config.data_dir)
    content = collect(config, as_of)
    pages, name = SitePages(config, content), next_id(archive, as_of)
    sealed = seal(name, pages.for_snapshot(name), content.result, content.evidence, archive, runs)
    write_site(sealed.files | pages.live(sealed), archive, config.site_dir)
