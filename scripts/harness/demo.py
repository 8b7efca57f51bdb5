"""Shows a real program with and without Carpool, and then a report. Usage: python3 -m harness.demo BUILD"""

import sys
import tempfile
from pathlib import Path

from harness.jobs import ROOT, Args, Build, JobError, run, succeeded
from harness.programs import programs, run_program

RANKS = 16


def show_speed(build: Build) -> None:
    hosts = 4 if build.has_test_hosts else 1
    program = programs(build, RANKS)["pw"]
    where = f"{hosts} test hosts made on this machine" if hosts > 1 else "this host (it allows no test hosts)"
    print(f"\nQuantum ESPRESSO (pw.x), silicon, as Debian built it: {RANKS} ranks on {where}.", flush=True)

    plain = run_program(build, program, hosts, RANKS // hosts, None)
    print(f"  mpiexec pw.x              {plain.seconds:6.1f} s   {plain.result}", flush=True)
    preloaded = run_program(build, program, hosts, RANKS // hosts, ())
    print(
        f"  mpiexec carpool run pw.x  {preloaded.seconds:6.1f} s   {preloaded.result}\n\n{preloaded.summary}"
    )
    if preloaded.result != plain.result:
        raise JobError("the results differ")
    print(f"The same result, at {plain.seconds / preloaded.seconds:.2f} times the speed, launch included.")
    print(f"With fewer than {RANKS} cores the ranks share them, which flatters Carpool.")


def show_report(build: Build) -> None:
    print("\nNow examples/tasks.c, a program with a few slow steps, on 2 ranks:")
    print(
        "  mpiexec carpool run --profile profile tasks\n  carpool report profile --html report.html\n",
        flush=True,
    )
    page = build.directory / "report.html"
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        compile_it: Args = [
            "-O2",
            "-g",
            "-pthread",
            ROOT / "examples" / "tasks.c",
            "-o",
            directory / "tasks",
        ]
        succeeded(run([build.cached("CARPOOL_MPICC"), *compile_it]))
        succeeded(
            build.launch(1, 2, [build.carpool, "run", "--profile", "profile", "./tasks"], directory=directory)
        )
        print(
            succeeded(run([build.carpool, "report", "profile", "--html", page], directory=directory)).stdout
        )
    print(f"The page is {page}")


if __name__ == "__main__":
    try:
        demo_build = Build(Path(sys.argv[1]).resolve())
        show_speed(demo_build)
        show_report(demo_build)
    except JobError as error:
        sys.exit(f"demo: {error}")
