"""Times real programs with and without Carpool."""

import statistics
from collections.abc import Sequence

from harness.jobs import Build, JobError
from harness.programs import Run, programs, run_program
from harness.table import Builds, Rows, ratio


def rows_of(build: Build, name: str, hosts: int, reorders_too: bool = False) -> Rows:
    program = programs(build, hosts * 8)[name]
    variants = [None, (), ("--reorder-sums",)] if reorders_too else [None, ()]
    plain, preloaded, *reordered = zip(
        *([run_program(build, program, hosts, 8, options) for options in variants] for _ in range(3))
    )
    if len(results := {run.result for run in (*plain, *preloaded)}) != 1:
        raise JobError(f"the results of {program.title} differ: {results}")
    without = statistics.median(run.seconds for run in plain)

    def cells(runs: Sequence[Run]) -> list[str]:
        seconds = statistics.median(run.seconds for run in runs)
        return [
            f"{seconds:.1f} s",
            ratio(without / seconds, 2),
            f"{runs[-1].accelerated:,} of {runs[-1].calls:,}",
        ]

    yield [program.title, f"{hosts} x 8", f"{without:.1f} s", *cells(preloaded)]
    for runs in reordered:
        yield ["The same, with `--reorder-sums`", "", "", *cells(runs)]


def real_programs(builds: Builds) -> Rows:
    yield ["Program", "Hosts x ranks", "Without", "With", "Ratio", "Calls accelerated"]
    for name in ("pw", "pw-serial-diagonalisation"):
        yield from rows_of(builds.main, name, 2, reorders_too=True)
    for name, hosts in (("mpi4py-fft", 4), ("romio", 2), ("hpcc", 2), ("fftw", 2)):
        yield from rows_of(builds.main, name, hosts)
