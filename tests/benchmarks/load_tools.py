"""How the load benchmark runs each tool, and pairs its requests with the simulator's log.

Each gives, for each measured request, its log entry, its TTFT in ms and its speed.
"""

import json
import os
from dataclasses import dataclass
from pathlib import Path

from tests.support.processes import TOKENPACE
from tokenpace.analysis.figures import figures_of
from tokenpace.history.run_files import decode_run

INPUT, OUTPUT = 1_000, 400
RAMP_S, STEADY_S = 8, 22


@dataclass
class Tokenpace:
    name: str = "tokenpace"
    model: str = "m"
    steady_s: int = STEADY_S - RAMP_S  # it holds the load until the measured requests have ended
    output: int = OUTPUT
    env = None

    def command(self, url, streams):
        sizes = ["--input-tokens", INPUT, "--output-tokens", self.output]
        load = ["--concurrency", streams, "--duration", self.steady_s, "--out", "run.json.gz"]
        return [*TOKENPACE, "measure", "--base-url", url, "--model", self.model, *sizes, *load]

    def pairs(self, folder, sent):
        run = decode_run((folder / "run.json.gz").read_bytes(), "run")
        ours = sorted((s for s in run.samples if s.sent_ms), key=lambda s: s.sent_ms)
        # One process sends, so requests arrive in the order in which they were sent.
        for sample, entry in zip(ours, sent, strict=False):
            if not (sample.warmup or sample.error):
                # As read: a sample that `client_bound` withholds still counts against us here.
                yield entry, sample.first.ms, figures_of(sample, run.method).speed_as_read


@dataclass
class _Peer:
    program: Path
    tokenizer: Path

    @property
    def env(self):
        return os.environ | {"HF_HUB_DISABLE_TELEMETRY": "1"}


class Guidellm(_Peer):
    name = "guidellm"

    def command(self, url, streams):
        target = url.removesuffix("/v1")
        settings = {
            "backend": f"openai_http,target={target},model=m,validate_backend=false",
            "profile": f"concurrent,streams={streams},rampup_duration={RAMP_S}",
            "constraint": f"max_duration,seconds={RAMP_S + STEADY_S}",
            "tokenizer": f"hf_auto,model={self.tokenizer}",
            "data": f"synthetic_text,prompt_tokens={INPUT},output_tokens={OUTPUT}",
            "output": "json,path=result.json",
        }
        flags = [f"--{name}=kind={value}" for name, value in settings.items()]
        return [self.program, "run", *flags, "--disable-console"]

    def pairs(self, folder, sent):
        by_start = {entry["prompt_start"]: entry for entry in sent}
        (benchmark,) = json.loads((folder / "result.json").read_text())["benchmarks"]
        for request in benchmark["requests"]["successful"]:
            prompt = json.loads(request["request_args"])["body"]["messages"][0]["content"][0]
            speed = 1000 / request["inter_token_latency_ms"]
            yield by_start[prompt["text"][:24]], request["time_to_first_token_ms"], speed


class Aiperf(_Peer):
    name = "AIPerf"

    def command(self, url, streams):
        flags = f"""profile --model m --url {url.removesuffix("/v1")} --endpoint-type chat
            --streaming --isl {INPUT} --osl {OUTPUT} --num-dataset-entries {4 * streams}
            --concurrency {streams} --concurrency-ramp-duration {RAMP_S}
            --benchmark-duration {RAMP_S + STEADY_S} --use-server-token-count
            --no-gpu-telemetry --no-server-metrics --ui none --artifact-dir result"""
        return [self.program, *flags.split(), "--tokenizer", self.tokenizer]

    def pairs(self, folder, sent):
        by_id = {entry["request_id"]: entry for entry in sent}
        for line in (folder / "result" / "profile_export.jsonl").read_text().splitlines():
            record = json.loads(line)
            if gap := record["metrics"].get("inter_token_latency"):
                ttft = record["metrics"]["time_to_first_token"]["value"]
                yield by_id[record["metadata"]["x_request_id"]], ttft, 1000 / gap["value"]
