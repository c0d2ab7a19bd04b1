"""Loads the provider presets."""

import re
import tomllib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from tokenpace.config.fields import unknown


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
    min_tokens_field: str | None = None  # the field that forces the length, if not ignore_eos
    body: dict[str, Any] = field(default_factory=dict)
    uncached_body: dict[str, Any] = field(default_factory=dict)  # sent unless a prefix is shared

    def forced_length(self, tokens: int) -> dict[str, Any]:
        """Returns the body fields that implement `ignore_eos` for this provider."""
        return {self.min_tokens_field: tokens} if self.min_tokens_field else {"ignore_eos": True}


_TABLES = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
PRESETS = {name: Preset(**table) for name, table in _TABLES.items()}


def preset_id(spelling: str) -> str:
    """Accepts `llama-cpp` and `LlamaCpp` for `llama.cpp`."""
    for name in PRESETS:
        if re.sub(r"[\W_]", "", spelling.lower()) == name.replace(".", ""):
            return name
    raise ValueError(unknown("preset", spelling, PRESETS))
