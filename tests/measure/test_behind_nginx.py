"""A real gateway: nginx in front of llama.cpp, with buffering on and off."""

import pytest

from tests.support import real_parts
from tests.support.processes import free_port, serving_nginx
from tests.support.servers import measure
from tokenpace.analysis.summary import summarise

PROVIDER = {"preset": "llama.cpp", "api_key_env": "TEST_KEY", "ignore_eos": True}
# llama.cpp asks nginx not to buffer, and nginx passes on a fast reader's bytes at once anyway.
# It holds a stream back when it also compresses it.
BUFFERING = (
    "proxy_buffering on; proxy_ignore_headers X-Accel-Buffering; "
    "gzip on; gzip_types text/event-stream;"
)


@pytest.fixture
def behind_nginx(tmp_path):
    if not (program := real_parts.nginx()):
        pytest.skip("nginx is not installed; `make test` tries to install it, and says why not")

    def summary(upstream, settings, **provider):
        with serving_nginx(program, tmp_path, upstream.removesuffix("/v1"), settings) as origin:
            sizes = {"input_tokens": 512, "output_tokens": 48, "requests": 3}
            return summarise(measure(f"{origin}/v1", "smol", PROVIDER | provider, **sizes))

    return summary


@pytest.mark.parametrize(
    "s",
    [
        "proxy_buffering off;",
        BUFFERING,
        "proxy_buffering on;",
        "proxy_buffering on; proxy_ignore_headers X-Accel-Buffering;",
        "proxy_buffering on; proxy_ignore_headers X-Accel-Buffering; proxy_buffer_size 64k; proxy_buffers 4 64k; proxy_busy_buffers_size 128k;",
    ],
)
def test_probe(llama, behind_nginx, s):
    r = behind_nginx(llama, s)
    print(
        s,
        r["flags"],
        r["errors"],
        [
            (r[x] or {}).get(m) and r[x][m]["p50"]
            for x in ("client", "server")
            for m in ("ttft_ms", "output_tps")
        ],
    )
