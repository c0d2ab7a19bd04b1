"""A key that a provider echoes is never kept, in whatever form it comes."""

import base64
import gzip
import json
import string
from urllib.parse import quote

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.error_bodies import said
from tests.support.processes import tokenpace
from tests.support.servers import serving
from tests.support.service import configure
from tests.support.streams import delta, ending, usage
from tokenpace.measure.http.redaction import Redactor

SECRET = "sk-Zq7/Lm+4Xw_9Rt~?>Vb2Nc8Hd5Kf1"


def in_base64(text, encode=base64.b64encode):
    return encode(text.encode()).decode()


FORMS = {
    "plain": str,
    "upper case": str.upper,
    "lower case": str.lower,
    "base64": in_base64,
    "base64 after one byte": lambda key: in_base64(f":{key}"),
    "base64 after two bytes": lambda key: in_base64(f"a:{key}"),
    "URL-safe base64": lambda key: in_base64(key, base64.urlsafe_b64encode),
    "base64 of upper case": lambda key: in_base64(key.upper()),
    "percent-encoded base64": lambda key: quote(in_base64(key), safe=""),
    "hex": lambda key: key.encode().hex(),
    "hex with colons": lambda key: key.encode().hex(":").upper(),
    "percent-encoded": lambda key: quote(key, safe=""),
    "percent-encoded twice": lambda key: quote(quote(key, safe="")),
    "all percent-encoded": lambda key: "%" + key.encode().hex("%"),
    "JSON escapes": lambda key: "".join(f"\\u{ord(char):04x}" for char in key),
    "escaped slashes": lambda key: key.replace("/", "\\/"),
    "HTML escapes": lambda key: "".join(f"&#{ord(char)};" for char in key),
    "a list of bytes": lambda key: str(list(key.encode())),
    "cut short": lambda key: key[:12],
    "base64 cut short": lambda key: in_base64(key)[:14],
}
KEYS = st.text(string.ascii_letters + string.digits, min_size=20, max_size=60).map("sk-{}".format)


@pytest.mark.parametrize("form", FORMS)
@given(KEYS | st.just(SECRET))
def test_no_form_of_a_key_survives(form, key):
    before, *left, after = Redactor([key]).redact(f"« {FORMS[form](key)} »").split("[redacted]")
    # Only the edges of base64 and punctuation may be left.
    assert len(before + "".join(left) + after) <= len("«  »") + 8


@pytest.mark.parametrize("secret", [SECRET, "x", "token-abc123"])
def test_other_text_is_left_alone(secret):
    text = "İ: max_tokens is 100% over the limit of Llama-3.3-70B &amp; gpt-5-2025-08-07 \\u0041"
    assert Redactor([secret]).redact(text) == text


def test_a_short_secret_is_redacted_as_a_word_and_when_encoded():
    text = f"HUNTER {in_base64('hunter')} hunters"
    assert Redactor(["hunter"]).redact(text) == "[redacted] [redacted] hunters"


def test_an_echoed_key_reaches_no_log_file_or_page(project, monkeypatch):
    echoes = [form(SECRET) for form in FORMS.values()]
    text = " ".join(echoes[:10])

    def echo(request):
        if request.body["model"] == "labels":
            labels = dict.fromkeys(["model", "system_fingerprint", "provider"], text)
            return request.reply(200, delta(content="hi") + ending(usage(1, 500), text, **labels))
        if request.body["model"] == "redirect":
            return request.reply(302, location=text)
        return request.reply(500, said(" ".join(echoes)), x_amzn_errortype=echoes[3])

    monkeypatch.setenv("TEST_KEY", SECRET)
    with serving(echo) as server:
        names = ("labels", "redirect", "error")
        configure(project, **{n: (server.url, n, 'api_key_env = "TEST_KEY"') for n in names})
        results = [tokenpace(name, "--config", project.file) for name in ("run", "build", "export")]
    kept = [(result.stdout + result.stderr).encode() for result in results]
    files = project.files(project.data)
    kept += [gzip.decompress(v) if name.endswith(".gz") else v for name, v in files.items()]
    everything = b"".join(kept)
    assert "site/index.html" in files
    assert b"[redacted]" in everything
    assert [e for e in echoes if json.dumps(e[4:-4])[1:-1].encode() in everything] == []
