"""Lets `carpool tune` search the settings of a halo exchange that was started on a slow transport."""

import json

from harness.jobs import VCLUSTER, Args, Build, Variables, run, succeeded
from harness.table import Builds, Rows

BUDGET_SECONDS = 150


def tune_halo(build: Build, title: str, hosts: int, ranks: int, variables: Variables) -> list[str]:
    command: Args = [VCLUSTER, str(hosts), str(ranks), build.mpiexec, build.directory / "examples" / "halo"]
    options = ["--json", "--overwrite", "--reorder-sums", "--budget", str(BUDGET_SECONDS)]
    job = run([build.carpool, "tune", *options, "--", *command], variables, limit=BUDGET_SECONDS + 60)
    answer = json.loads(succeeded(job).stdout)
    start = (build.mpi, title, f"{hosts} x {ranks}", f"{answer['baseline_seconds']:.2f} s")
    runs = f"{answer['runs']} runs" + (", cut short" if answer["cut_short"] else "")
    if (best := answer["best"]) is None:
        return [*start, "Nothing beats the noise", "", "", runs]
    gain = "{:.2f}x ({:.2f} to {:.2f})".format(best["gain"], *best["gain_spread"])
    return [*start, " and ".join(best["candidates"]), f"{best['seconds']:.2f} s", gain, runs]


def slow_transports(builds: Builds) -> Rows:
    build = builds.open_mpis[-1]
    yield ["MPI", "Started on", "Hosts x ranks", "Time", "Winner", "Its time", "Gain", "Search"]
    ucx = {"OMPI_MCA_pml": "ucx", "OMPI_MCA_pml_ucx_tls": "any", "OMPI_MCA_pml_ucx_devices": "any"}
    # Which of the two is the slow one depends on the machine and their versions.
    yield tune_halo(build, "UCX", 2, 1, ucx)
    yield tune_halo(build, "ob1", 2, 1, {"OMPI_MCA_pml": "ob1"})
    yield tune_halo(build, "TCP inside a host", 1, 2, {"OMPI_MCA_pml": "ob1", "OMPI_MCA_btl": "self,tcp"})
