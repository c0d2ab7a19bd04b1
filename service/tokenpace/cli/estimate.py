"""`tokenpace estimate`."""

from dataclasses import asdict
from typing import Annotated

from typer import Option

from tokenpace.cli.flags import Keys, from_flags, option, with_flags
from tokenpace.cli.options import AsJson, print_json


def _hardware_flags(
    params_b: Annotated[float, option("Model", "BILLIONS", "All its parameters.")],
    bandwidth_gbs: Annotated[float, option("Hardware", "GB/S", "One GPU's memory bandwidth.")],
    active_params_b: Annotated[
        float | None, option("Model", "BILLIONS", "Those used a token, in a mixture of experts.")
    ] = None,
    bits: Annotated[float, option("Model", "N", "Bits a weight.")] = 16,
    gpus: Annotated[int, option("Hardware", "N", "GPUs that share the model.")] = 1,
    tflops: Annotated[
        float | None, option("Hardware", "N", "One GPU's compute, for TTFT, latency and cost.")
    ] = None,
    hourly_price: Annotated[float | None, option("Hardware", "PRICE", "Of all GPUs.")] = None,
    currency: Annotated[str, option("Hardware", "CODE", "Of the price.")] = "USD",
    exponent: Annotated[
        float, option("Assumptions", "N", "Throughput grows as the batch to this power.")
    ] = 0.85,
    utilization: Annotated[
        float, option("Assumptions", "SHARE", "How much of the compute a prefill uses.")
    ] = 0.5,
) -> Keys:
    return dict(locals())  # each flag is the config's key of the same name


@with_flags(keys=_hardware_flags)
def estimate(
    keys: Keys,
    batch: Annotated[int, Option(min=1, max=10**6, metavar="N", help="Streams at once.")] = 1,
    input_tokens: Annotated[int, Option(min=1, max=10**9, metavar="N")] = 10_000,
    output_tokens: Annotated[int, Option(min=1, max=10**9, metavar="N")] = 1_000,
    as_json: AsJson = False,
) -> None:
    """Estimate speed, latency and cost from a model's size and its hardware. Sends nothing."""
    from tokenpace.analysis import estimate as model
    from tokenpace.cli.load_words import number
    from tokenpace.records import Hardware

    hardware = from_flags(Hardware, **keys)
    result = model.estimate(hardware, batch, input_tokens, output_tokens)
    assert result  # the two flags that it needs are required
    if as_json:
        sizes = {"batch": batch, "input_tokens": input_tokens, "output_tokens": output_tokens}
        print_json({"estimate": True, **asdict(result), "inputs": keys | sizes})
        return
    no_compute, cost = "needs --tflops", result.cost_per_request
    rows = {
        "All streams together": f"{number(result.total_tps)} output tok/s",
        "One user": f"{number(result.per_user_tps)} output tok/s",
        "Time to first token": f"{number(result.ttft_ms)} ms" if result.ttft_ms else no_compute,
        "End-to-end latency": f"{number(result.e2e_ms)} ms" if result.e2e_ms else no_compute,
        "Cost a request": f"{cost:.3g} {hardware.currency}"
        if cost
        else f"{no_compute} and --hourly-price",
    }
    print("An estimate, not a measurement")
    print(f"Batch {batch:,}, {input_tokens:,} tokens in, {output_tokens:,} out\n")
    for name, value in rows.items():
        print(f"  {name:<22}{value}")
    bandwidth = f"{keys['gpus'] * keys['bandwidth_gbs']:,g} GB/s"
    read = f"{result.weights_read_gb:,g} GB a token"
    print(f"\nTotal = {bandwidth} ÷ {read} × {batch}^{hardware.exponent:g}.")
    print(
        f"Assumed: that exponent, and that prefill uses {hardware.utilization:.0%} of the compute."
    )
    print("Left out: the KV cache, queueing, links between GPUs and speculative decoding.")
    if hardware.active_params_b and batch > 1:
        print("A batch uses more experts than one token does, so this estimate is high.")
