"""No file of the site quotes what a provider said about a failure."""

from tests.support.error_bodies import from_openrouter, said
from tests.support.processes import tokenpace
from tests.support.servers import serving
from tests.support.service import configure, stored
from tests.support.streams import delta, ending, sse, usage

WORDS = "org-hush is to blame"
FAILURES = {
    "status": (500, said(WORDS, code=WORDS)),
    "upstream": (502, from_openrouter(WORDS)),
    "page": (200, f"<title>{WORDS}</title>".encode()),
    "stream": (200, delta(content="hi") + sse(said(WORDS))),
    "finish": (200, ending(usage(0, 500), WORDS)),
}


def test_a_providers_words_are_stored_but_not_published(project):
    def fail_once(request):
        model = request.body["model"]
        number = sum(seen.body["model"] == model for seen in request.server.seen)
        return request.reply(*FAILURES[model]) if number == 3 else request.stream()

    with serving(fail_once) as server:
        configure(project, **{name: (server.url, name, "") for name in FAILURES})
        tokenpace("run", "--config", project.file)
    assert [WORDS in run.samples[-1].error.message for run in stored(project)] == [True] * 5
    files = project.files()
    assert sum(name.startswith("data/runs/") for name in files) == 5
    assert [name for name, content in files.items() if b"org-hush" in content] == []
    assert tokenpace("verify", project.data / "site").returncode == 0
