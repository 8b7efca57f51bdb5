"""Times real programs with and without Carpool."""

import statistics

from harness.applications import applications
from harness.jobs import Build, JobError
from harness.programs import Program, programs, run_program
from harness.table import Builds, Rows, ratio

HEADING = ["Hosts x ranks", "Without", "With", "Ratio", "Collectives served"]


def comparison(build: Build, program: Program, hosts: int, ranks: int) -> list[str]:
    """The cells under HEADING, from three jobs of each kind in turns."""
    plain, preloaded = zip(
        *([run_program(build, program, hosts, ranks, options) for options in (None, ())] for _ in range(3))
    )
    if len({run.result for run in (*plain, *preloaded)}) != 1:
        raise JobError(f"the results of {program.title} differ between runs")
    without, with_carpool = (statistics.median(run.seconds for run in runs) for runs in (plain, preloaded))
    return [
        f"{hosts} x {ranks}",
        f"{without:.1f} s",
        f"{with_carpool:.1f} s",
        ratio(without / with_carpool, 2),
        f"{preloaded[-1].accelerated:,} of {preloaded[-1].calls:,}",
    ]


def whole_applications(builds: Builds) -> Rows:
    layouts = {"openfoam": (2, 16), "petsc": (2, 16), "cp2k": (2, 16), "espresso": (2, 8), "nwchem": (2, 2)}
    yield ["Program", *HEADING, "Ratio on 1 x 2"]
    for name, program in applications().items():
        on_own_cores = comparison(builds.main, program, 1, 2)[HEADING.index("Ratio")]
        yield [program.title, *comparison(builds.main, program, *layouts.get(name, (4, 4))), on_own_cores]


def examples(builds: Builds) -> Rows:
    yield ["Program", *HEADING]
    for name, hosts in (("mpi4py-fft", 4), ("romio", 2), ("hpcc", 2), ("fftw", 2)):
        program = programs(builds.main, hosts * 8)[name]
        yield [program.title, *comparison(builds.main, program, hosts, 8)]
