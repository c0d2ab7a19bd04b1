"""The opt-in page on which a visitor estimates speed from a model's size and its hardware."""

from dataclasses import asdict
from typing import NamedTuple

from tokenpace.analysis.estimate import MAX_SIZES, estimate
from tokenpace.records import Hardware
from tokenpace.site.renderer import Renderer

_HARDWARE = Hardware(params_b=13, bandwidth_gbs=3_350, tflops=989, gpus=1, hourly_price=3)
_SIZES = {"batch": 1, "input_tokens": 10_000, "output_tokens": 1_000}
_GROUPS = {
    "model": ("params_b", "active_params_b", "bits"),
    "hardware": ("gpus", "bandwidth_gbs", "tflops", "hourly_price"),
    "requests": tuple(_SIZES),
    "assumptions": ("exponent", "utilization"),
}
_OPTIONAL = ("active_params_b", "tflops", "hourly_price")


class NumberField(NamedTuple):
    example: float | None
    least: float
    most: float
    whole: bool
    optional: bool = False


def render_calculator(out: Renderer) -> None:
    """The page opens with a worked example, so that it is useful without JavaScript too."""
    example = estimate(_HARDWARE, *_SIZES.values())
    assert example
    out.page(
        "estimate/index.html",
        "estimate.html",
        groups=_GROUPS,
        fields=_fields(),
        example=asdict(example),
        script=out.asset("estimate", ".js", out.source("estimate.js").encode()),
        simulated=False,
    )


def _fields() -> dict[str, NumberField]:
    """Each input with the range that `tokenpace estimate` accepts."""
    found = {name: NumberField(_SIZES[name], 1, most, True) for name, most in MAX_SIZES.items()}
    for name, schema in Hardware.model_json_schema()["properties"].items():
        number = schema.get("anyOf", [schema])[0]
        if "maximum" in number:
            limits = number.get("minimum", 0), number["maximum"]
            whole, optional = number["type"] == "integer", name in _OPTIONAL
            found[name] = NumberField(getattr(_HARDWARE, name), *limits, whole, optional)
    return found
