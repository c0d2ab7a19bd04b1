"""Every flag that a sample can get, with advice. `metrics.py` says which metrics each spoils."""

FLAG_ADVICE = {
    "buffered": "The reply came in a burst, not as it was generated, so client speed is withheld "
    "and TTFT includes the wait for the burst. Turn off buffering in any proxy or content filter.",
    "short_output": "The reply was under 90% of the length asked for, so end-to-end latency is "
    "withheld. Ask for fewer tokens, or use ignore_eos where the server has it.",
    "long_output": "The reply was over 110% of the length asked for, so end-to-end latency is "
    "withheld. The server may ignore the cap: try the other cap_field.",
    "input_mismatch": "The server counted over 5% more or fewer input tokens than asked for, so "
    "all figures are withheld. It may be cutting the prompt or dropping its image: raise its "
    "context size, or use a model that takes images.",
    "cached": "Over 5% of the prompt hit a cache that was not asked for, so TTFT and end-to-end "
    "latency are withheld. Turn prompt caching off, or use a longer prompt.",
    "client_bound": "This process lagged enough to move a figure, so client figures are withheld. "
    "Use a quieter machine, more workers or less load.",
    "cut_off": "Over a fifth of the requests were still running after twice the run's duration. "
    "Only the quick ones had ended, so their figures are withheld. Use a longer duration, or less "
    "load.",
    "server_mismatch": "The server's timings are impossible by this machine's clock, so server "
    "figures are withheld. Rely on the client figures, and tell the provider.",
    "hidden_reasoning": "Reasoning was hidden or summarised: TTFT includes unseen reasoning, and "
    "client speed covers the answer only, or is withheld where reasoning was not counted. Lower "
    "the reasoning effort to compare with other models.",
    "estimated_tokens": "The server sent no token counts, so they are estimated from the text. "
    "Turn on usage reporting for exact figures.",
}
