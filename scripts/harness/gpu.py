"""The check on a real GPU, which all ranks share."""

import statistics
import sys
from pathlib import Path

from harness.bench import bench
from harness.jobs import Args, Build, JobError, succeeded, with_variables

# Carpool must be this many times as fast as each.
REQUIRED_RATIOS = {"copy-a-peer": 5.0, "copy-each-way": 1 / 1.5}


def check(build: Build) -> None:
    tests: Args = [build.directory / "tests" / "rank_tests", "--gtest_filter=Gpu.*"]
    variables = {"CARPOOL_POLICY": "always", "GPU_DRIVER": "libcuda.so.1"}
    succeeded(build.launch(1, 4, with_variables(variables, [build.carpool, "run", *tests])))
    print("The results are right.")
    missed = []
    for ranks in (8, 16):
        for baseline, required in REQUIRED_RATIOS.items():
            args = ("--device", "cuda", "--policy", "always", "--baseline", baseline)
            ratios = [row.ratio for row in bench(build, 1, ranks, "uniform", "8,256,4K", operations=args)]
            print(
                f"1 x {ranks}, {baseline}: {statistics.median(ratios):.2f}x, at least {min(ratios):.2f}x",
                flush=True,
            )
            if min(ratios) < required:
                missed.append(f"{required:.2f}x against {baseline} on {ranks} ranks")
    if missed:
        raise JobError(f"too slow: under: {'; '.join(missed)}")


if __name__ == "__main__":
    try:
        check(Build(Path(sys.argv[1]).resolve()))
    except JobError as error:
        sys.exit(f"gpu-check: {error}")
