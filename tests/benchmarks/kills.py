"""`kill -9` at random moments of each stage, with MinIO as the destination."""

import os
import random
import sys
import tempfile
from collections import Counter
from pathlib import Path

from tests.support.history import Project
from tests.support.kills import STAGES, Victim
from tests.support.processes import serving_minio, simulating, wait_for
from tests.support.real_parts import minio
from tests.support.service import configure, service
from tokenpace.publish.destinations import open_location

KILLS = int(sys.argv[1]) if sys.argv[1:] else 200
LONGEST_DELAY_S = {"measuring": 0.3, "storing": 0.002, "building": 2.5, "uploading": 1.5}


def main(folder):
    import boto3

    project, rng, stages = Project(folder), random.Random(8), Counter()
    with (
        simulating(folder, "--ttft-ms", 20, "--tps", 700) as simulator,
        serving_minio(minio(), folder) as url,
    ):
        boto3.client("s3", endpoint_url=url).create_bucket(Bucket="site")
        rest = f'[schedules.s]\nevery = "1s"\n[publish]\nto = "s3://site"\nendpoint_url = "{url}"'
        configure(project, rest, a=(simulator.url, "m", ""))
        victim = Victim(project, open_location(project.config.publish).read)
        for _ in range(KILLS):
            stages[stage := rng.choice(STAGES)] += 1
            victim.kill_while(stage, rng.uniform(0, LONGEST_DELAY_S[stage]))
            victim.check()
        with service(project) as (_, events):
            wait_for(lambda: events("site published"), 300)
        victim.check()
    print(f"{KILLS} kills, while {dict(stages)}: every check passed.")
    print(
        f"{len(victim.completed)} runs logged as stored; {victim.check_database()} in the history."
    )


if __name__ == "__main__":
    keys = {"AWS_ACCESS_KEY_ID": "testkey", "AWS_SECRET_ACCESS_KEY": "testsecret"}
    os.environ.update(keys, AWS_EC2_METADATA_DISABLED="true", AWS_DEFAULT_REGION="us-east-1")
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
