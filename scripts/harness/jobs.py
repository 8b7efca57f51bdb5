"""Runs a job on this host or on test hosts, under any of the supported launchers."""

import contextlib
import functools
import os
import signal
import subprocess
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
VCLUSTER = ROOT / "scripts" / "vcluster"

Args = Sequence[str | Path]
Variables = Mapping[str, str]
Finished = subprocess.CompletedProcess[str]


class JobError(Exception):
    """A job failed, or passed its time limit."""


def run(
    command: Args, variables: Variables | None = None, limit: float = 120, directory: Path | None = None
) -> Finished:
    """Runs a command. At the time limit it is ended, with all that it started."""
    args = [str(arg) for arg in command]
    with subprocess.Popen(
        args,
        env={**os.environ, **(variables or {})},
        cwd=directory,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        errors="replace",
        start_new_session=True,
    ) as process:
        try:
            output, errors = process.communicate(timeout=limit)
        except BaseException as cause:
            end_group(process)
            if not isinstance(cause, subprocess.TimeoutExpired):
                raise
            output, errors = process.communicate()
            raise JobError(f"{' '.join(args)} ran past {limit} s\n{output[-2000:]}{errors[-2000:]}") from None
    return subprocess.CompletedProcess(args, process.returncode, output, errors)


def end_group(process: subprocess.Popen[str]) -> None:
    # A launcher needs the first signal to end its ranks, which are in groups of their own.
    for ending in (signal.SIGTERM, signal.SIGKILL):
        with contextlib.suppress(ProcessLookupError, subprocess.TimeoutExpired):
            os.killpg(process.pid, ending)
            process.wait(5)


def succeeded(job: Finished) -> Finished:
    if job.returncode != 0:
        raise JobError(
            f"{' '.join(job.args)} ended with {job.returncode}\n{job.stdout[-2000:]}{job.stderr[:4000]}"
        )
    return job


def with_variables(variables: Variables, command: Args) -> list[str | Path]:
    """A command that sets variables on its own rank, whatever the launcher forwards."""
    return ["env", *(f"{name}={value}" for name, value in variables.items()), *command]


@dataclass(frozen=True)
class Build:
    """A build directory of Carpool, and the MPI that it was made for."""

    directory: Path

    @property
    def carpool(self) -> Path:
        return self.directory / "bin" / "carpool"

    @property
    def library(self) -> Path:
        return self.directory / "lib" / "libcarpool.so"

    @property
    def back_end(self) -> Path:
        return self.library.parent / "carpool" / f"libcarpool-{self.cached('CARPOOL_BACK_END')}.so"

    def cached(self, name: str) -> str:
        lines = (self.directory / "CMakeCache.txt").read_text().splitlines()
        return next((line.split("=", 1)[1] for line in lines if line.startswith(f"{name}:")), "")

    @functools.cached_property
    def mpi(self) -> str:
        return self.cached("CARPOOL_MPI_NAME")

    @property
    def is_open_mpi(self) -> bool:
        return self.mpi.startswith("Open MPI")

    @property
    def mpiexec(self) -> str:
        return self.cached("CARPOOL_MPIEXEC")

    @functools.cached_property
    def has_test_hosts(self) -> bool:
        # MPICH 4.0 by itself hangs in MPI_Finalize across test hosts.
        return not self.mpi.startswith("MPICH 4.0") and self.launch(2, 1, ["true"]).returncode == 0

    def launch(
        self,
        hosts: int,
        ranks_a_host: int,
        command: Args,
        variables: Variables | None = None,
        limit: float = 120,
        directory: Path | None = None,
    ) -> Finished:
        """`variables` are the launcher's. One host is this one, and more are test hosts."""
        if hosts == 1:
            return self.launch_parts([(ranks_a_host, command)], variables, limit, directory)
        return run(
            [VCLUSTER, str(hosts), str(ranks_a_host), self.mpiexec, *command], variables, limit, directory
        )

    def launch_parts(
        self,
        parts: Sequence[tuple[int, Args]],
        variables: Variables | None = None,
        limit: float = 120,
        directory: Path | None = None,
    ) -> Finished:
        """One job on this host, in which so many ranks run each command."""
        args: list[str | Path] = []
        for ranks, command in parts:
            args += [":", "-n", str(ranks), *command]
        shares_cores = sum(ranks for ranks, _ in parts) > len(os.sched_getaffinity(0))
        return run(
            [self.mpiexec, *args[1:]], {**self.one_host(shares_cores), **(variables or {})}, limit, directory
        )

    def one_host(self, shares_cores: bool) -> Variables:
        # Each MPI gets only its own variables, since a report names those that have no effect.
        one_host = {"UCX_TLS": "self,sm"}
        if self.is_open_mpi:
            one_host = {
                "OMPI_ALLOW_RUN_AS_ROOT": "1",
                "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
                "OMPI_MCA_rmaps_base_oversubscribe": "1",
                "PRTE_MCA_rmaps_default_mapping_policy": ":oversubscribe",
                "OMPI_MCA_mpi_yield_when_idle": "1" if shares_cores else "0",
                # Nothing leaves the loopback.
                "OMPI_MCA_btl_tcp_if_include": "lo",
                "OMPI_MCA_oob_tcp_if_include": "lo",
                "OMPI_MCA_pml": "ob1",
                "OMPI_MCA_osc": "^ucx",
            }
        return one_host
