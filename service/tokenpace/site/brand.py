"""The publisher's colours and images."""

import colorsys
from pathlib import Path

from tokenpace.config.site import SiteConfig
from tokenpace.errors import UsageError
from tokenpace.files import read_bounded

_IMAGE_SUFFIXES = (".svg", ".png", ".jpg", ".jpeg", ".webp")
# The least favourable background of each theme in style.css.
_LIGHT, _DARK = "#f1efe9", "#1f2326"
_MIN_CONTRAST = 4.6


def accents(site: SiteConfig) -> tuple[str, str]:
    """The accent colours of the light and the dark theme."""
    # A colour chosen for a light page looks dull on a dark one at the minimum contrast.
    contrast = _MIN_CONTRAST if site.accent_dark else 7.5
    dark = _readable(site.accent_dark or site.accent, _DARK, 1, contrast)
    return _readable(site.accent, _LIGHT, 0, _MIN_CONTRAST), dark


def _readable(colour: str, on: str, toward: float, contrast: float) -> str:
    """The colour, darkened or lightened just enough for text on that background."""
    hue, lightness, saturation = colorsys.rgb_to_hls(*(c / 255 for c in bytes.fromhex(colour[1:])))
    background = _luminance(bytes.fromhex(on[1:]))
    for step in range(101):
        level = lightness + (toward - lightness) * step / 100
        mixed = bytes(round(255 * c) for c in colorsys.hls_to_rgb(hue, level, saturation))
        darker, lighter = sorted((_luminance(mixed), background))
        if (lighter + 0.05) / (darker + 0.05) >= contrast:
            break
    return f"#{mixed.hex()}"


def _luminance(channels: bytes) -> float:
    """As WCAG 2 defines it."""
    shares = [c / 255 for c in channels]
    linear = [s / 12.92 if s <= 0.04045 else ((s + 0.055) / 1.055) ** 2.4 for s in shares]
    return 0.2126 * linear[0] + 0.7152 * linear[1] + 0.0722 * linear[2]


def read_image(path: Path, key: str) -> bytes:
    if path.suffix.lower() not in _IMAGE_SUFFIXES:
        raise UsageError(f"site.{key}: {path.name} is not one of {', '.join(_IMAGE_SUFFIXES)}.")
    return read_bounded(path)
