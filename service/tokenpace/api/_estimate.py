"""`estimate`."""

from dataclasses import asdict

from tokenpace.analysis import estimate as hardware_model
from tokenpace.api._arguments import validated, whole_number
from tokenpace.api._reports import EstimateReport
from tokenpace.errors import UsageError
from tokenpace.frontend import argument
from tokenpace.records import Hardware


def estimate(
    *,
    params_b: float,
    bandwidth_gbs: float,
    active_params_b: float | None = None,
    bits: float = 16,
    gpus: int = 1,
    tflops: float | None = None,
    hourly_price: float | None = None,
    currency: str = "USD",
    exponent: float = 0.85,
    utilization: float = 0.5,
    batch: int = 1,
    input_tokens: int = 10_000,
    output_tokens: int = 1_000,
) -> EstimateReport:
    """Estimates speed, latency and cost from a model's size and its hardware. Sends nothing."""
    declared = {name: value for name, value in locals().items() if name in Hardware.model_fields}
    hardware = validated(Hardware, **declared)
    sizes = {"batch": batch, "input_tokens": input_tokens, "output_tokens": output_tokens}
    sizes = {key: whole_number(key, n, hardware_model.MAX_SIZES[key]) for key, n in sizes.items()}
    result = hardware_model.estimate(hardware, *sizes.values())
    if result is None:
        raise UsageError(
            f"An estimate needs both {argument('params_b')} and {argument('bandwidth_gbs')}."
        )
    inputs = {name: getattr(hardware, name) for name in declared} | sizes
    return EstimateReport(
        total_tps=result.total_tps,
        per_user_tps=result.per_user_tps,
        ttft_ms=result.ttft_ms,
        e2e_ms=result.e2e_ms,
        cost_per_request=result.cost_per_request,
        _document={"estimate": True, **asdict(result), "inputs": inputs},
    )
