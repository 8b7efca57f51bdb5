"""Runs `carpool bench`, and reads its rows."""

import json
from dataclasses import dataclass

from harness.jobs import Args, Build, Variables, succeeded, with_variables


@dataclass(frozen=True)
class Row:
    operation: str
    size: int
    mpi_seconds: float
    carpool_seconds: float
    forced_seconds: float

    @property
    def ratio(self) -> float:
        return self.mpi_seconds / self.carpool_seconds


def bench(
    build: Build,
    hosts: int,
    ranks: int,
    pattern: str,
    sizes: str,
    variables: Variables | None = None,
    operations: tuple[str, ...] = (),
) -> list[Row]:
    repeats = "3" if hosts * ranks > 16 else "7"
    command: Args = [
        build.carpool,
        "bench",
        *operations,
        "--json",
        "--pattern",
        pattern,
        "--sizes",
        sizes,
        "--repeats",
        repeats,
    ]
    job = succeeded(build.launch(hosts, ranks, with_variables(variables or {}, command), limit=900))
    results = json.loads(job.stdout[job.stdout.index("{") :])["results"]
    return [
        Row(
            row["operation"],
            row["size"],
            row["mpi_seconds"],
            row["carpool_seconds"],
            row.get("forced_seconds", 0),
        )
        for row in results
    ]
