"""What the whole-job tests share."""

import json
import os
import re
import tempfile
import unittest
from pathlib import Path
from typing import Any

from gtest_filters import typed_filters
from harness.jobs import Args, Build, Finished, Variables, run, succeeded, with_variables

BUILD = Build(Path(os.environ["TESTED_BUILD"]))
SOURCES = Path(__file__).parent
BUILT = BUILD.directory / "tests" / "jobs"
EXCHANGER = BUILT / "exchanger"
HAS_PROGRESS_HOOK = not re.match(r"MPICH (3|4\.[012])\.|standard ABI", BUILD.mpi)
DEBIANS_PYTHON = "/usr/bin/python3"

# The MPIs leak at exit, and the sanitizer's runtime comes after a preload.
SANITIZER = {"ASAN_OPTIONS": "detect_leaks=0:verify_asan_link_order=0"}
os.environ.update(SANITIZER)


def gtest_command(program: str, gtest_filter: str) -> Args:
    if gtest_filter not in typed_filters():
        raise ValueError(f"type {gtest_filter} as one string of Suite.Test patterns, for test_selection.py")
    return [BUILD.directory / "tests" / program, "--gtest_brief=1", f"--gtest_filter={gtest_filter}"]


def rank_tests(gtest_filter: str) -> Args:
    return gtest_command("rank_tests", gtest_filter)


def fault_tests(gtest_filter: str) -> Args:
    return gtest_command("fault_tests", gtest_filter)


class JobCase(unittest.TestCase):
    def setUp(self) -> None:
        scratch = tempfile.TemporaryDirectory()
        self.addCleanup(scratch.cleanup)
        self.scratch = Path(scratch.name)
        self.summary_file = self.scratch / "summary.json"

    def with_carpool(self, command: Args, variables: Variables | None = None, policy: str = "always") -> Args:
        """One rank's command, under `carpool run`."""
        carpool: Args = [BUILD.carpool, "run", "--policy", policy, "--summary-json", self.summary_file]
        return with_variables({**SANITIZER, **(variables or {})}, [*carpool, *command])

    def launch(self, ranks: int, command: Args) -> Finished:
        return succeeded(BUILD.launch(1, ranks, command, directory=self.scratch))

    def summary(self) -> Any:
        return json.loads(self.summary_file.read_text())

    def counts(self) -> dict[str, tuple[int, int]]:
        return {
            entry["operation"]: (entry["calls"], entry["accelerated"])
            for entry in self.summary()["operations"]
        }

    def bytes_by(self, protocol: str) -> int:
        return sum(entry["bytes"][protocol] for entry in self.summary()["operations"])

    def reasons(self, operation: str) -> dict[str, int]:
        (entry,) = (entry for entry in self.summary()["operations"] if entry["operation"] == operation)
        return {passed["reason"]: passed["calls"] for passed in entry["passed_through"]}

    def winners(self) -> dict[tuple[str, int | None], str]:
        return {(entry["operation"], entry["size"]): entry["winner"] for entry in self.summary()["races"]}

    def assert_all_accelerated(self) -> None:
        self.assertEqual(self.counts(), {"alltoall": (10, 10), "alltoallv": (10, 10)})

    def assert_all_passed(self, reason: str) -> None:
        self.assertEqual(self.counts(), {"alltoall": (10, 0), "alltoallv": (10, 0)})
        for entry in self.summary()["operations"]:
            self.assertEqual([passed["reason"] for passed in entry["passed_through"]], [reason])

    def fortran_program(self, name: str, binding: str) -> Path:
        if BUILD.mpi.startswith("standard ABI"):
            self.skipTest("the standard ABI has no Fortran bindings")
        mpifort = re.sub(r"mpicc([^/]*)$", r"mpifort\1", BUILD.cached("CARPOOL_MPICC"))
        program = self.scratch / binding
        options = ["-g", f"-D{binding}", "-fallow-argument-mismatch"]
        if BUILD.mpi.startswith("Open MPI 4"):
            options.append("-DOPEN_MPI_4")
        succeeded(run([mpifort, *options, SOURCES / f"{name}.F90", "-o", program]))
        return program

    def need_mpi4py(self) -> None:
        ask = (
            "import mpi4py; mpi4py.rc.initialize = False; from mpi4py import MPI; print(MPI.get_vendor()[0])"
        )
        vendor = run(["env", DEBIANS_PYTHON, "-c", ask]).stdout.strip()
        if not (vendor and BUILD.mpi.startswith(vendor) and BUILD.mpiexec.startswith("/usr/bin/")):
            self.skipTest("the system's mpi4py is not for this MPI")

    def need_test_hosts(self) -> None:
        if not BUILD.has_test_hosts:
            self.skipTest("this machine or this MPI allows no test hosts")
