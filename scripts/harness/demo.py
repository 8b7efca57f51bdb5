"""Shows a real program with and without Carpool. Usage: python3 -m harness.demo BUILD"""

import sys
from pathlib import Path

from harness.jobs import Build, JobError
from harness.programs import programs, run_program

RANKS = 16


def main(build: Build) -> None:
    hosts = 4 if build.has_test_hosts else 1
    program = programs(build, RANKS)["pw"]
    where = f"{hosts} test hosts made on this machine" if hosts > 1 else "this host (it allows no test hosts)"
    print(f"\n{program.title}, as Debian built it: {RANKS} ranks on {where}.", flush=True)

    plain = run_program(build, program, hosts, RANKS // hosts, None)
    print(f"  mpiexec pw.x              {plain.seconds:6.1f} s   {plain.result}", flush=True)
    pooled = run_program(build, program, hosts, RANKS // hosts, "auto")
    print(f"  mpiexec carpool run pw.x  {pooled.seconds:6.1f} s   {pooled.result}\n\n{pooled.summary}")
    if pooled.result != plain.result:
        raise JobError("the results differ")
    print(f"The same result, at {plain.seconds / pooled.seconds:.2f} times the speed, launch included.")
    print(f"With fewer than {RANKS} cores the ranks share them, which flatters Carpool.")


if __name__ == "__main__":
    try:
        main(Build(Path(sys.argv[1]).resolve()))
    except JobError as error:
        sys.exit(f"demo: {error}")
