"""Measures what recording, reporting and explaining cost."""

import os
import random
import statistics
import tempfile
import time
from pathlib import Path

from harness.jobs import Args, run, succeeded
from harness.programs import programs, run_program
from harness.table import Builds, Rows


def cost_of_calls(builds: Builds) -> Rows:
    """For each kind of call: the MPI's own nanoseconds, and those added without and with --profile."""
    build = builds.main
    yield ["Calls", "The MPI's own", "Added without `--profile`", "Added with it"]
    times: dict[str, list[list[float]]] = {}
    with tempfile.TemporaryDirectory() as directory:
        for _ in range(7):
            modes: list[Args] = [[], ["--profile", directory]]
            for column, options in enumerate(modes, 1):
                command: Args = [
                    build.carpool,
                    "run",
                    *options,
                    build.directory / "tests" / "jobs" / "call_cost",
                ]
                for line in succeeded(build.launch(1, 2, command)).stdout.splitlines():
                    name, figures = line.split(":")
                    own, added = map(float, figures.split())
                    columns = times.setdefault(name, [[], [], []])
                    columns[0].append(own)
                    columns[column].append(added)
    for name, columns in times.items():
        yield [name, *(f"{statistics.median(all):.0f} ({min(all):.0f} to {max(all):.0f})" for all in columns)]


def cost_of_start(builds: Builds) -> Rows:
    """The median over pairs of runs."""
    build = builds.main
    yield ["Process", "Without Carpool", "Added by `carpool run`"]
    only_init: Args = [build.directory / "tests" / "jobs" / "exchanger", "0"]

    def seconds(ranks: int, command: Args) -> float:
        start = time.perf_counter()
        succeeded(build.launch(1, ranks, command) if ranks else run(command))
        return time.perf_counter() - start

    for title, ranks, command in (
        ("`true`, with no MPI", 0, ["true"]),
        ("`MPI_Init` and `MPI_Finalize` on 1 x 2", 2, only_init),
    ):
        pairs = [
            (seconds(ranks, command), seconds(ranks, [build.carpool, "run", *command])) for _ in range(41)
        ]
        plain = statistics.median(plain for plain, _ in pairs)
        added = statistics.median(preloaded - plain for plain, preloaded in pairs)
        yield [title, f"{plain * 1e3:.0f} ms", f"{added * 1e3:.1f} ms"]


def cost_of_whole_runs(builds: Builds) -> Rows:
    """The median of pairs of runs, with its 95% interval by resampling."""
    build = builds.main
    yield ["Program", "Pairs", "Without", "Added by `--profile`", "Interval"]
    for name, count in (("pw", 12), ("hpcc", 20)):
        program = programs(build, 2)[name]
        pairs = []
        for pair in range(count):
            both: list[Args | None] = [None, ("--profile", "profile")]
            order = both[:: 1 if pair % 2 else -1]
            seconds = {bool(options): run_program(build, program, 1, 2, options).seconds for options in order}
            pairs.append((seconds[False], seconds[True] / seconds[False] - 1))
        plain, added = zip(*pairs)
        medians = sorted(statistics.median(random.choices(added, k=count)) for _ in range(1000))
        interval = f"{medians[25]:+.1%} to {medians[975]:+.1%}"
        yield [
            program.title,
            str(count),
            f"{statistics.median(plain):.2f} s",
            f"{statistics.median(added):+.1%}",
            interval,
        ]


def timed(command: Args) -> tuple[float, int]:
    """Its seconds, and its memory in MiB."""
    with tempfile.NamedTemporaryFile("r") as figures:
        succeeded(run(["time", "--format=%e %M", f"--output={figures.name}", *command], limit=600))
        seconds, kibibytes = figures.read().split()
    return float(seconds), int(kibibytes) // 1024


def cost_of_explaining(builds: Builds) -> Rows:
    build = builds.main
    yield ["Work", "Time", "Memory"]
    lines = "[3] step 12: residual=1.2e-05, size=4096 bytes, rank 3 running\n"
    lines += "12 0.123 4.56 7.89\nWARNING: disk is slow\n"
    with tempfile.NamedTemporaryFile("w") as log:
        log.write(lines * (100_000_000 // len(lines)) + "size,time (us)\n8,1.5\n")
        log.flush()
        works: dict[str, Args] = {"`explain` of a job log of 100 MB": ["explain", log.name]}
        for nodes, ppn in ((512, 96), (9408, 8)):
            works[
                f"`plan` of {nodes:,} x {ppn}"
            ] = f"plan alltoall --nodes {nodes} --ppn {ppn} --size 4K".split()
        for title, args in works.items():
            seconds, mebibytes = timed([build.carpool, *args])
            yield [title, f"{seconds:.2f} s", f"{mebibytes} MiB"]


def cost_of_report(builds: Builds) -> Rows:
    build = builds.main
    yield ["Ranks", "Profile of a rank", "Time", "Memory", "Page"]
    for ranks in (1229, 12288):
        with tempfile.TemporaryDirectory() as name:
            page = Path(name) / "page.html"
            made = succeeded(
                run([build.directory / "tests" / "make_profile", name, str(ranks), "1000", "50"], limit=600)
            )
            os.sync()
            seconds, mebibytes = timed([build.carpool, "report", name, "--html", page])
            kib_a_rank = int(made.stdout.split()[0]) // 1024
            sizes = (f"{mebibytes} MiB", f"{page.stat().st_size // 1000} kB")
            yield [f"{ranks:,}", f"{kib_a_rank} KiB", f"{seconds:.1f} s", *sizes]
