"""Jobs too large for this host: Alltoall on a simulated Aurora, beside `carpool plan`, and their set-up."""

import json
from dataclasses import dataclass

from harness.jobs import Build, Variables, run, succeeded
from harness.table import Builds, Rows, size

HOUR = 3600


@dataclass(frozen=True)
class Case:
    nodes: int
    ppn: int
    size: int

    def variables(self, forwarding: str) -> Variables:
        """All nodes share this host's memory, so their fragments are no larger than the blocks need."""
        if self.size > 8:
            return {"CARPOOL_FORWARDING": forwarding}
        limit = "8" if self.nodes < 256 else "512"
        return {"CARPOOL_FORWARDING": forwarding, "CARPOOL_STAGING": "2M", "CARPOOL_BUNDLE_LIMIT": limit}

    def simulated(self, build: Build, algorithm: str, forwarding: str = "auto") -> dict[str, float]:
        args = [algorithm, str(self.nodes), str(self.ppn), str(self.size), "aurora"]
        job = run([build.directory / "tests" / "simulate", *args], self.variables(forwarding), limit=HOUR)
        return dict(json.loads(succeeded(job).stdout))

    def planned(self, build: Build, algorithm: str, forwarding: str = "auto") -> dict[str, float]:
        args = (
            f"plan alltoall --nodes {self.nodes} --ppn {self.ppn} --size {self.size} --machine aurora --json"
        )
        plan = json.loads(succeeded(run([build.carpool, *args.split()], self.variables(forwarding))).stdout)
        return dict(plan["direct" if algorithm == "pairs" else algorithm])


# SimGrid takes about ten minutes for a million messages.
MOST_MESSAGES = 1_100_000
CASES = [
    Case(32, 12, 8),
    Case(32, 12, 256),
    Case(32, 12, 4096),
    Case(8, 96, 8),
    Case(128, 96, 8),
    Case(256, 8, 8),
    Case(256, 24, 8),
    Case(1024, 4, 8),
    Case(2048, 4, 8),
]


def simulated_aurora(builds: Builds) -> Rows:
    build = builds.main

    def cell(case: Case, algorithm: str, forwarding: str = "auto") -> str:
        plan = case.planned(build, algorithm, forwarding)
        fits = case.nodes * plan["messages_per_node"] <= MOST_MESSAGES
        simulated = f"{case.simulated(build, algorithm, forwarding)['seconds'] * 1e6:,.0f}" if fits else "-"
        return f"{simulated} ({plan['seconds'] * 1e6:,.0f})"

    yield ["Nodes x ranks", "Blocks", "Direct", "Bruck", "Carpool", "Without forwarding"]
    for case in CASES:
        yield (
            f"{case.nodes:,} x {case.ppn}",
            size(case.size),
            cell(case, "pairs"),
            f"{case.simulated(build, 'bruck')['seconds'] * 1e6:,.0f}",
            cell(case, "carpool"),
            cell(case, "carpool", "never") if case.planned(build, "carpool")["forwarded"] else "",
        )


def cost_of_set_up(builds: Builds) -> Rows:
    yield ["Nodes x ranks", "Time", "Memory", "For each rank of the job"]
    for nodes, ppn in ((147, 8), (1176, 8), (9408, 8), (128, 96), (512, 96), (2048, 96)):
        job = run([builds.main.directory / "tests" / "set_up_cost", str(nodes), str(ppn)])
        seconds, kept = map(float, succeeded(job).stdout.split())
        each = f"{seconds * 1e9 / nodes / ppn:.0f} ns and {kept / nodes / ppn:.0f} B"
        yield [f"{nodes:,} x {ppn}", f"{seconds * 1e3:.1f} ms", f"{kept / 1024:,.0f} KiB", each]
