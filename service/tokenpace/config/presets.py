"""Loads the provider presets."""

import re
import tomllib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from tokenpace.config.fields import unknown
from tokenpace.protocols import PROTOCOLS


@dataclass(frozen=True)
class Preset:
    name: str = ""
    api: str = "openai-chat"
    base_url: str | None = None
    base_url_env: str | None = None
    version_path: str = ""  # added to a base URL that has no path
    key_envs: list[str] = field(default_factory=list)
    key_optional: bool = False
    key_header: str | None = None
    cap_field: str = "max_tokens"
    stream_options: bool = True
    body: dict[str, Any] = field(default_factory=dict)
    uncached_body: dict[str, Any] = field(default_factory=dict)  # sent unless a prefix is shared


_TABLES = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
PRESETS = {name: Preset(**table) for name, table in _TABLES.items()}


def default_preset(api: str | None) -> Preset:
    """The settings of a provider that names no preset. AWS's host follows from the region."""
    protocol = PROTOCOLS.get(api or "")
    return PRESETS["bedrock"] if protocol and protocol.signs_with_aws else Preset()


def preset_at(url: str) -> str:
    """Returns the id of the hosted provider that has this URL's host, or "" if none has."""
    host = urlsplit(url).hostname
    for name, preset in PRESETS.items():
        known = urlsplit(preset.base_url or "")
        if known.scheme == "https" and known.hostname == host:
            return name
    return ""


def preset_id(spelling: str) -> str:
    """Accepts `llama-cpp` and `LlamaCpp` for `llama.cpp`."""
    for name in PRESETS:
        if re.sub(r"[\W_]", "", spelling.lower()) == name.replace(".", ""):
            return name
    raise ValueError(unknown("preset", spelling, PRESETS))
