"""Debian's own programs give the same results with their calls accelerated."""

import re
from dataclasses import replace

from harness.programs import Program, programs, run_program
from job_case import BUILD, JobCase

PROGRAMS = programs(BUILD, 4)


class Programs(JobCase):
    def check(self, program: Program) -> None:
        if not (BUILD.is_open_mpi and BUILD.mpiexec.startswith("/usr/bin/") and program.is_installed):
            self.skipTest("Debian's programs need Debian's Open MPI")
        hosts = 2 if BUILD.has_test_hosts else 1
        plain = run_program(BUILD, program, hosts, 4 // hosts, None)
        preloaded = run_program(BUILD, program, hosts, 4 // hosts, ("--policy", "always"))
        self.assertEqual(preloaded.result, plain.result)
        self.assertGreater(preloaded.accelerated, 0)
        self.assertLessEqual(preloaded.reasons, {"floating_point", "unusual_reduction", "large_blocks"})

    def test_quantum_espresso(self) -> None:
        self.check(PROGRAMS["pw"])

    def test_fftw(self) -> None:
        self.check(PROGRAMS["fftw"])

    def test_mpi4py_fft(self) -> None:
        self.check(PROGRAMS["mpi4py-fft"])

    def test_hpcc(self) -> None:
        hpcc = PROGRAMS["hpcc"]
        smaller = {name: re.sub(r"(?m)^\d+(\s+Ns)$", r"300\1", text) for name, text in hpcc.inputs.items()}
        self.check(replace(hpcc, inputs=smaller))

    def test_romio(self) -> None:
        self.check(PROGRAMS["romio"])
