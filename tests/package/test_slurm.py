"""Jobs that srun starts, on a Slurm of one node. MPICH 5 by itself often fails to start under Slurm 22.05."""

import json
from pathlib import Path

from harness.jobs import Args, Finished, run, succeeded
from installation import MPICH_4, OPEN_MPI_4, OPEN_MPI_5, WORK, ArchiveCase, Mpi, carpool

WITH_SLURM = Path(__file__).with_name("one_node_slurm.sh")


def with_slurm(mpi: Mpi, command: Args) -> Finished:
    plugin = {"SLURM_MPI_TYPE": "pmi2" if mpi.back_end == "mpich" else "pmix", "UCX_TLS": "self,tcp"}
    return succeeded(run([WITH_SLURM, *command], {**mpi.environment, **plugin}, 40, WORK))


class Srun(ArchiveCase):
    def test_a_job_is_served_and_recorded(self) -> None:
        for mpi in (OPEN_MPI_4, OPEN_MPI_5, MPICH_4):
            for start in ([], ["unshare", "-Ur"]):
                with self.subTest(mpi=mpi.name, start=start):
                    with_slurm(mpi, ["srun", "-n", "4", *start, *self.served_and_recorded([mpi.c_program])])
                    self.assert_served_and_recorded(4)

    def test_the_benchmark_takes_the_mpi_of_the_loaded_module(self) -> None:
        bench: Args = ["srun", "-n", "2", carpool(), "bench", "alltoall", "--sizes", "8", "--json"]
        (self.scratch / "libmpich.so.12").symlink_to(next(Path("/usr/lib").glob("*/libmpich.so.12")))
        job = with_slurm(MPICH_4, ["env", f"LD_LIBRARY_PATH={self.scratch}", *bench])
        self.assertEqual((json.loads(job.stdout)["ranks"], json.loads(job.stdout)["mpi"][:5]), (2, "MPICH"))

    def test_the_benchmark_refuses_an_mpi_that_srun_has_not_joined(self) -> None:
        bench: Args = ["srun", "--mpi=none", "-n", "2", carpool(), "bench", "--mpi-of", MPICH_4.c_program]
        job = run([WITH_SLURM, *bench], MPICH_4.environment, 90, WORK)
        self.assertNotEqual(job.returncode, 0)
        self.assertIn("srun --mpi=list", job.stderr)

    def test_tune_runs_the_job(self) -> None:
        command: Args = ["srun", "-n", "2", OPEN_MPI_4.c_program]
        job = with_slurm(OPEN_MPI_4, [carpool(), "tune", "--budget", "20s", "--", *command])
        self.assertRegex(job.stdout, r"\dx +\d+ +(no-)?gain +Carpool on")
