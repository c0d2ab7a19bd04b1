"""Gives MinIO the habits of other S3 stores, through a proxy on loopback."""

from contextlib import contextmanager
from http.client import HTTPConnection

from tests.support.servers import Handler, serving


class _StoreHandler(Handler):
    def do_DELETE(self):
        self.do_POST()


@contextmanager
def store_that_refuses(minio, refusal):
    """`refusal` is given each request, and returns its status and error code, or None."""

    def respond(request):
        if refused := refusal(request):
            status, code = refused
            body = f"<Error><Code>{code}</Code><Message>No</Message></Error>".encode()
            return request.reply(status, body, content_length=str(len(body)), connection="close")
        # The Host header is passed on, since the signature covers it.
        headers = {name: value for name, value in request.headers.items() if name != "Expect"}
        upstream = HTTPConnection(minio.removeprefix("http://"))
        upstream.request(request.command, request.path, request.raw, headers)
        with upstream.getresponse() as reply:
            kept = {k: v for k, v in reply.getheaders() if k not in ("Date", "Transfer-Encoding")}
            request.reply(reply.status, reply.read(), **kept | {"Connection": "close"})
        return upstream.close()

    with serving(respond) as server:
        server.RequestHandlerClass = _StoreHandler
        yield server


def quoted_etags(request):
    """As DigitalOcean Spaces does."""
    return (412, "PreconditionFailed") if '"' in request.headers.get("if-match", "") else None


def conditional_writes(request):
    is_conditional = "if-match" in request.headers or "if-none-match" in request.headers
    return (501, "NotImplemented") if is_conditional else None


def uploads_without_checksum(request):
    """As S3 does under Object Lock with a default retention."""
    lacks_checksum = request.command == "PUT" and "content-md5" not in request.headers
    return (400, "InvalidRequest") if lacks_checksum else None


def unsigned_requests(request):
    """The status says nothing about who may read the bucket."""
    return None if "authorization" in request.headers else (400, "InvalidArgument")
