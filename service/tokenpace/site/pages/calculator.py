"""The opt-in page on which a visitor estimates speed from a model's size and its hardware."""

from dataclasses import asdict

from tokenpace.analysis.estimate import estimate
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


def render_calculator(out: Renderer) -> None:
    """The page opens with a worked example, so that it is useful without JavaScript too."""
    example = estimate(_HARDWARE, *_SIZES.values())
    assert example
    out.page(
        "estimate/index.html",
        "estimate.html",
        groups=_GROUPS,
        given=_HARDWARE.model_dump() | _SIZES,
        limits=_limits(),
        example=asdict(example),
        script=out.asset("estimate", ".js", out.source("estimate.js").encode()),
        simulated=False,
    )


def _limits() -> dict[str, tuple[float, float]]:
    """The range of each input, as `tokenpace estimate` accepts it."""
    found = dict.fromkeys(_SIZES, (1.0, 1e9))
    for name, field in Hardware.model_json_schema()["properties"].items():
        number = field.get("anyOf", [field])[0]
        found[name] = number.get("minimum", 0), number.get("maximum", 0)
    return found
