"""Classifies a failed transfer, which decides whose fault it is."""

import errno
import socket
import ssl

import httpx

from tokenpace.failures import failure
from tokenpace.records import Failure

_LOCAL_NETWORK_ERRORS = {
    errno.ENETUNREACH,
    errno.ENETDOWN,
    errno.EADDRNOTAVAIL,
    errno.EPERM,
    errno.EACCES,
}
_CERTIFICATE_EXPIRED = 10  # This is OpenSSL's verification error code.


def transfer_failure(error: Exception) -> Failure:
    message = str(error) or type(error).__name__
    if isinstance(error, httpx.ProxyError):
        # A 502 or 504 means that the proxy works but could not reach the provider.
        return failure("connection" if message.startswith(("502", "504")) else "proxy", message)
    if isinstance(error, httpx.DecodingError):
        return failure("bad_response", message)
    cause: BaseException | None = error
    while cause is not None and not isinstance(cause, OSError):
        cause = cause.__cause__ or cause.__context__
    if isinstance(cause, OSError):
        return _system_failure(cause, message)
    if isinstance(error, httpx.TransportError):
        return failure("connection", message)
    return failure("internal", f"{type(error).__name__}: {message}")


def _system_failure(error: OSError, message: str) -> Failure:
    if isinstance(error, socket.gaierror):
        return failure("network", f"the host name could not be resolved: {message}")
    if isinstance(error, ssl.SSLCertVerificationError):
        return failure(
            "connection" if error.verify_code == _CERTIFICATE_EXPIRED else "tls", message
        )
    if isinstance(error, ssl.SSLError):
        cut = isinstance(error, ssl.SSLEOFError | ssl.SSLWantReadError | ssl.SSLZeroReturnError)
        return failure("connection" if cut else "tls", message)
    if error.errno in (errno.EMFILE, errno.ENFILE):
        return failure("config", "too many open files: raise the limit with `ulimit -n`")
    if error.errno in _LOCAL_NETWORK_ERRORS:
        return failure("network", message)
    return failure("timeout" if isinstance(error, TimeoutError) else "connection", message)
