"""`tokenpace estimate`."""

from typing import Annotated, Any

from tokenpace import api
from tokenpace.cli.flags import option, with_flags
from tokenpace.cli.options import AsJson, finish


def _estimate_flags(
    params_b: Annotated[float, option("Model", "BILLIONS", "The total number of parameters.")],
    bandwidth_gbs: Annotated[float, option("Hardware", "GB/S", "One GPU's memory bandwidth.")],
    active_params_b: Annotated[
        float | None,
        option("Model", "BILLIONS", "The parameters used per token, in a mixture of experts."),
    ] = None,
    bits: Annotated[float, option("Model", "N", "Bits per weight.")] = 16,
    gpus: Annotated[int, option("Hardware", "N", "How many GPUs share the model.")] = 1,
    tflops: Annotated[
        float | None, option("Hardware", "N", "One GPU's compute, for TTFT, latency and cost.")
    ] = None,
    hourly_price: Annotated[
        float | None, option("Hardware", "PRICE", "The price of all GPUs per hour.")
    ] = None,
    currency: Annotated[str, option("Hardware", "CODE", "The price's currency.")] = "USD",
    exponent: Annotated[
        float, option("Assumptions", "N", "Throughput grows as the batch size to this power.")
    ] = 0.85,
    utilization: Annotated[
        float, option("Assumptions", "SHARE", "How much of the compute a prefill uses.")
    ] = 0.5,
    batch: Annotated[int, option("Workload", "N", "How many streams run at once.")] = 1,
    input_tokens: Annotated[int, option("Workload", "N", "Tokens in each prompt.")] = 10_000,
    output_tokens: Annotated[int, option("Workload", "N", "Tokens in each reply.")] = 1_000,
) -> None: ...


@with_flags(_estimate_flags)
def estimate(as_json: AsJson = False, **flags: Any) -> None:
    """Estimate speed, latency and cost from a model's size and its hardware. Sends nothing."""
    finish(api.estimate(**flags), _print_estimate, as_json=as_json)


def _print_estimate(report: "api.EstimateReport") -> None:
    from tokenpace.cli.wording import number

    document = report.to_dict()
    inputs, cost, no_compute = document["inputs"], report.cost_per_request, "needs --tflops"
    rows = {
        "All streams together": f"{number(report.total_tps)} output tok/s",
        "One user": f"{number(report.per_user_tps)} output tok/s",
        "Time to first token": f"{number(report.ttft_ms)} ms" if report.ttft_ms else no_compute,
        "End-to-end latency": f"{number(report.e2e_ms)} ms" if report.e2e_ms else no_compute,
        "Cost per request": f"{cost:.3g} {inputs['currency']}"
        if cost
        else f"{no_compute} and --hourly-price",
        "Memory for weights": f"{document['weights_gb']:,g} GB",
    }
    print("An estimate, not a measurement")
    print("Batch {batch:,}, {input_tokens:,} tokens in, {output_tokens:,} out\n".format(**inputs))
    for name, value in rows.items():
        print(f"  {name:<22}{value}")
    bandwidth = f"{inputs['gpus'] * inputs['bandwidth_gbs']:,g} GB/s"
    weights = f"{document['weights_read_gb']:,g} GB per token"
    print(f"\nTotal = {bandwidth} ÷ {weights} × {inputs['batch']}^{inputs['exponent']:g}.")
    print(
        f"It assumes that exponent, and {inputs['utilization']:.0%} compute utilization in prefill."
    )
    print("It ignores the KV cache, queueing, links between GPUs and speculative decoding.")
    if inputs["active_params_b"] and inputs["batch"] > 1:
        print("A batch uses more experts than one token does, so this estimate is high.")
