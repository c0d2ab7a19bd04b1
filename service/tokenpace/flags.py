"""Every flag that a sample can get, with advice. `metrics.py` says which metrics each spoils."""

FLAG_ADVICE = {
    "buffered": "The reply came in a burst, not as it was generated, so client speed is withheld "
    "and TTFT includes the wait for the burst. Turn off buffering in any proxy or content filter.",
    "short_output": "The reply was under 90% of the length asked for, so end-to-end latency is "
    "withheld. Ask for fewer tokens, or use ignore_eos where the server has it.",
    "long_output": "The reply was over 110% of the length asked for, so end-to-end latency is "
    "withheld. The server may ignore the cap: try the other cap_field.",
    "uncapped_reasoning": "The provider holds only the answer against the output cap, so "
    "end-to-end latency includes reasoning beyond the length asked for. Lower the reasoning effort "
    "to compare with other models.",
    "output_mismatch": "The server counted far more tokens than it sent or had time to make, so "
    "speed and end-to-end latency are withheld. Tell the provider.",
    "input_mismatch": "The server counted over 5% more or fewer input tokens than asked for, so "
    "all figures are withheld. It may be cutting the prompt or dropping its image: raise its "
    "context size, or use a model that takes images.",
    "cached": "More of the prompt hit a cache than a template explains, so TTFT and end-to-end "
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
    "blank_output": "The reply had no words, only spaces or marks, so all figures are withheld. "
    "Check that the server runs the model correctly.",
    "early_text": "A little text came long before the rest, and may be a notice and not output, so "
    "client TTFT and speed are withheld. Turn off loading messages in any gateway.",
    "repetitive": "The reply repeats itself. Its figures count, but speculative decoding is faster "
    "on a loop than on real text. Turn off ignore_eos, or ask for fewer tokens.",
    "model_changed": "The reply named one model at first and another later. Its figures count, but "
    "may not be those of the model asked for. Turn off fallbacks in any gateway.",
}
