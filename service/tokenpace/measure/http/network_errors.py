"""Tells whose fault it is when a transfer fails."""

import errno
import socket
import ssl

import httpx

from tokenpace.failures import failure
from tokenpace.records import Failure

_OUR_NETWORK = {errno.ENETUNREACH, errno.ENETDOWN, errno.EADDRNOTAVAIL, errno.EPERM, errno.EACCES}
_CERTIFICATE_EXPIRED = 10  # OpenSSL's verify code


def transfer_failure(error: Exception) -> Failure:
    said = str(error) or type(error).__name__
    if isinstance(error, httpx.ProxyError):
        # A proxy that answers 502 or 504 works, and could not reach the provider.
        return failure("connection" if said.startswith(("502", "504")) else "proxy", said)
    if isinstance(error, httpx.DecodingError):
        return failure("bad_response", said)
    cause: BaseException | None = error
    while cause is not None and not isinstance(cause, OSError):
        cause = cause.__cause__ or cause.__context__
    if isinstance(cause, OSError):
        return _system_failure(cause, said)
    if isinstance(error, httpx.TransportError):
        return failure("connection", said)
    return failure("internal", f"{type(error).__name__}: {said}")


def _system_failure(error: OSError, said: str) -> Failure:
    if isinstance(error, socket.gaierror):
        return failure("network", f"the host name could not be resolved: {said}")
    if isinstance(error, ssl.SSLCertVerificationError):
        return failure("connection" if error.verify_code == _CERTIFICATE_EXPIRED else "tls", said)
    if isinstance(error, ssl.SSLError):
        cut = isinstance(error, ssl.SSLEOFError | ssl.SSLWantReadError | ssl.SSLZeroReturnError)
        return failure("connection" if cut else "tls", said)
    if error.errno in (errno.EMFILE, errno.ENFILE):
        return failure("config", "too many open files: raise the limit with `ulimit -n`")
    if error.errno in _OUR_NETWORK:
        return failure("network", said)
    return failure("timeout" if isinstance(error, TimeoutError) else "connection", said)
