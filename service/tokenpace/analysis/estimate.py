"""Estimates decoding speed from memory bandwidth, and prefill time from compute."""

from dataclasses import dataclass

from tokenpace.analysis.load import Level
from tokenpace.records import Hardware, Run

_OPERATIONS_PER_PARAMETER = 2  # a multiplication and an addition, for each token
MAX_SIZES = {"batch": 10**6, "input_tokens": 10**9, "output_tokens": 10**9}


@dataclass(frozen=True)
class HardwareEstimate:
    total_tps: float  # all streams together
    per_user_tps: float
    weights_gb: float  # in memory, with the experts that a token does not use
    weights_read_gb: float  # for each token
    ttft_ms: float | None
    e2e_ms: float | None
    cost_per_request: float | None


def estimate(
    hardware: Hardware, batch: float, tokens_in: int, tokens_out: int
) -> HardwareEstimate | None:
    """None unless the model's size and the bandwidth are declared."""
    if not (hardware.params_b and hardware.bandwidth_gbs):
        return None
    active_b, gpus = hardware.active_params_b or hardware.params_b, hardware.gpus or 1
    weights_gb, read_gb = hardware.params_b * hardware.bits / 8, active_b * hardware.bits / 8
    total_tps = gpus * hardware.bandwidth_gbs / read_gb * batch**hardware.exponent
    per_user_tps = total_tps / batch
    if not hardware.tflops:
        return HardwareEstimate(total_tps, per_user_tps, weights_gb, read_gb, None, None, None)
    operations = _OPERATIONS_PER_PARAMETER * active_b * 1e9 * tokens_in
    prefill_s = operations / (gpus * hardware.tflops * 1e12 * hardware.utilization)
    decode_s = (tokens_out - 1) / per_user_tps
    # Prefill has the GPUs to itself, and decoding shares them with the batch.
    price = hardware.hourly_price
    cost = price and price / 3_600 * (prefill_s + decode_s / batch)
    ttft_ms, e2e_ms = 1000 * prefill_s, 1000 * (prefill_s + decode_s)
    return HardwareEstimate(total_tps, per_user_tps, weights_gb, read_gb, ttft_ms, e2e_ms, cost)


def estimate_for(run: Run, level: Level | None) -> HardwareEstimate | None:
    """Estimates for the number of streams that the run really had in flight."""
    streams = level.mean_in_flight if level else None if run.method.rate else run.method.concurrency
    if not (run.hardware and streams):
        return None
    return estimate(
        run.hardware, max(streams, 1), run.method.input_tokens, run.method.output_tokens
    )
