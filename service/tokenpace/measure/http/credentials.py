"""Reads an endpoint's secrets, and removes them from any text that will be stored."""

import base64
import os
from collections.abc import Callable, Iterator
from functools import lru_cache
from urllib.parse import unquote, urlsplit

import httpx

from tokenpace.config.providers import header_value
from tokenpace.errors import UsageError
from tokenpace.files import read_text
from tokenpace.measure.http.aws import Signer
from tokenpace.measure.http.endpoint import PUBLIC_QUERY, Endpoint
from tokenpace.measure.http.redaction import Redactor
from tokenpace.text import printable

LOOPBACK = ("127.0.0.1", "localhost", "::1")
_MAX_STORED_CHARS = 1_000
_CACHED_TEXTS = 512


class Credentials:
    """Raises UsageError when a secret is missing."""

    def __init__(self, endpoint: Endpoint) -> None:
        provider = endpoint.provider
        variables = provider.headers_env | endpoint.target.headers_env
        self.headers = {name: _from_environment(variable) for name, variable in variables.items()}
        self._secrets = {*self.headers.values(), *_other_secrets(endpoint)}
        self._signer = None
        if key := _key(endpoint):
            name = provider.key_header or endpoint.preset.key_header or endpoint.protocol.key_header
            self.headers[name] = f"Bearer {key}" if name == "authorization" else key
            self._secrets.add(key)
        elif endpoint.protocol.signs_with_aws:
            self._signer = Signer(provider)
        self._clean = _cleaner(self._secrets)

    def sign(self, request: httpx.Request) -> None:
        if self._signer and not self._secrets.issuperset(used := self._signer.sign(request)):
            self._secrets.update(used)
            self._clean = _cleaner(self._secrets)

    def clean(self, text: str) -> str:
        """Makes a provider's text safe to store: printable, short and free of secrets."""
        return self._clean(text[: 4 * _MAX_STORED_CHARS])


def _cleaner(secrets: set[str]) -> Callable[[str], str]:
    redactor = Redactor(secrets)

    # Every reply of a run repeats the same model name and finish reason.
    @lru_cache(_CACHED_TEXTS)
    def clean(text: str) -> str:
        return redactor.redact(printable(text))[:_MAX_STORED_CHARS]

    return clean


def _key(endpoint: Endpoint) -> str | None:
    provider, preset = endpoint.provider, endpoint.preset
    if provider.api_key_file:
        return _checked(read_text(provider.api_key_file), str(provider.api_key_file))
    if provider.api_key_env:
        return _from_environment(provider.api_key_env)
    for variable in preset.key_envs:
        if os.environ.get(variable):
            return _from_environment(variable)
    if preset.key_envs and not preset.key_optional and endpoint.base_url.host not in LOOPBACK:
        return _from_environment(preset.key_envs[0])
    return None


def _from_environment(variable: str) -> str:
    return _checked(os.environ.get(variable, ""), f"The environment variable {variable}")


def _checked(secret: str, place: str) -> str:
    if not secret.strip():
        raise UsageError(f"{place} is empty or not set. Put the key in it.")
    try:
        return header_value(secret.strip())
    except ValueError:
        raise UsageError(f"{place} must hold only the key, on one line of ASCII.") from None


def _other_secrets(endpoint: Endpoint) -> Iterator[str]:
    yield from (v for k, v in endpoint.base_url.params.multi_items() if k != PUBLIC_QUERY)
    for name, value in (*endpoint.headers.items(), *endpoint.body.items()):
        if name.lower() in endpoint.secret_names:
            yield from _strings_in(value)
    proxy = urlsplit(endpoint.proxy or "")
    if proxy.password:
        password = unquote(proxy.password)
        login = f"{unquote(proxy.username or '')}:{password}"
        yield from (password, proxy.password, base64.b64encode(login.encode()).decode())


def _strings_in(value: object) -> Iterator[str]:
    if isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from _strings_in(inner)
    elif not isinstance(value, bool):
        yield str(value)
