"""The unpacked archive, and the MPIs that it is tried under."""

import atexit
import functools
import json
import os
import shutil
import tempfile
import unittest
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from harness.jobs import ROOT, Args, Finished, Variables, run, succeeded

ARCHIVE = Path(os.environ["CARPOOL_ARCHIVE"])
CONDA = ROOT / "build" / "conda"
SOURCES = ROOT / "tests" / "jobs"
WORK = Path(tempfile.mkdtemp())
atexit.register(shutil.rmtree, WORK)

# Nothing leaves the loopback, and the MPIs' own single copies are off, since they fail across namespaces.
ON_ONE_HOST = {
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
    "PRTE_MCA_rmaps_default_mapping_policy": ":oversubscribe",
    "OMPI_MCA_btl_tcp_if_include": "lo",
    "OMPI_MCA_oob_tcp_if_include": "lo",
    "OMPI_MCA_pml": "ob1",
    "OMPI_MCA_osc": "^ucx",
    "OMPI_MCA_btl_vader_single_copy_mechanism": "none",
    "OMPI_MCA_smsc": "^cma",
    "UCX_TLS": "self,posix",
    "UCX_POSIX_USE_PROC_LINK": "n",
    "FI_TCP_IFACE": "lo",
    "MPIR_CVAR_CH4_CMA_ENABLE": "0",
}


@functools.cache
def prefix() -> Path:
    """Unpacked, and then moved."""
    succeeded(run(["tar", "--extract", "--file", ARCHIVE, "--directory", WORK]))
    return (WORK / ARCHIVE.name.removesuffix(".tar.gz")).rename(WORK / "moved")


def carpool() -> Path:
    return prefix() / "bin" / "carpool"


@dataclass(frozen=True)
class Mpi:
    name: str
    back_end: str
    mpiexec: Path
    mpicc: Path
    mpifort: Path | None
    libraries: Path | None = None
    variables: Variables = field(default_factory=dict)

    @property
    def environment(self) -> Variables:
        # The wrappers ask for conda's own compilers.
        path = {"PATH": f"{os.environ['PATH']}:{CONDA}/mpich5/bin"}
        folders = {"LD_LIBRARY_PATH": str(self.libraries)} if self.libraries else {}
        return {**ON_ONE_HOST, **path, **folders, **self.variables}

    def compiled(self, wrapper: Path, source: Path, *options: str) -> Path:
        program = WORK / f"{self.name} {source.name}".replace(" ", "-").replace(".", "-")
        if not program.exists():
            succeeded(
                run([wrapper, "-g", *options, source, "-o", program], {"PATH": self.environment["PATH"]})
            )
        return program

    @property
    def c_program(self) -> Path:
        return self.compiled(self.mpicc, SOURCES / "exchanger.c")

    @property
    def fortran_program(self) -> Path | None:
        options = ("-DMPIF_H", "-fallow-argument-mismatch")
        return self.compiled(self.mpifort, SOURCES / "exchanger.F90", *options) if self.mpifort else None

    @property
    def python_program(self) -> Args | None:
        """mpi4py is copied out of its environment, so that it takes the MPI from the library path."""
        if self.back_end == "abi":
            return None
        environment = CONDA / ("python-mpich" if self.back_end == "mpich" else "python-openmpi")
        folder = WORK / f"modules-{self.name}".replace(" ", "-")
        if not folder.exists():
            shutil.copytree(environment / "lib/python3.12/site-packages/mpi4py", folder / "mpi4py")
            linked = succeeded(run(["ldd", self.c_program], self.environment)).stdout.split()
            library = next(Path(word) for word in linked if word.startswith("/") and "/libmpi" in word)
            (folder / ("libmpi.so.12" if self.back_end == "mpich" else "libmpi.so.40")).symlink_to(library)
        paths = [f"PYTHONPATH={folder}", f"LD_LIBRARY_PATH={library_path(self, folder)}"]
        return ["env", *paths, environment / "bin" / "python", SOURCES / "mpi4py_exchanger.py"]

    def launch(self, ranks: int, command: Args) -> Finished:
        return succeeded(run([self.mpiexec, "-n", str(ranks), *command], self.environment, 90, WORK))


def library_path(mpi: Mpi, last: Path) -> str:
    folders = [mpi.libraries or mpi.mpiexec.parents[1] / "lib", last]
    return ":".join(map(str, folders))


def of_debian(name: str, back_end: str, suffix: str) -> Mpi:
    return Mpi(
        name, back_end, *(Path(f"/usr/bin/{tool}.{suffix}") for tool in ("mpiexec", "mpicc", "mpifort"))
    )


def of_conda(name: str, back_end: str, folder: str) -> Mpi:
    return Mpi(name, back_end, *(CONDA / folder / "bin" / tool for tool in ("mpiexec", "mpicc", "mpifort")))


OPEN_MPI_4 = of_debian("Open MPI 4", "openmpi4", "openmpi")
OPEN_MPI_5 = of_conda("Open MPI 5", "openmpi5", "openmpi5")
MPICH_4 = of_debian("MPICH 4", "mpich", "mpich")
MPICH_5 = of_conda("MPICH 5", "mpich", "mpich5")
MPIS = [
    OPEN_MPI_4,
    OPEN_MPI_5,
    MPICH_4,
    MPICH_5,
    # It has no Fortran bindings.
    Mpi("standard ABI", "abi", MPICH_5.mpiexec, CONDA / "mpich5/bin/mpicc_abi", None),
    of_conda("MVAPICH", "mpich", "mvapich"),
    # Its package has no header, so its programs are compiled with MPICH's.
    Mpi(
        "Intel MPI",
        "mpich",
        CONDA / "intel/bin/mpiexec",
        ROOT / "tests/package/mpicc_for_intel.sh",
        ROOT / "tests/package/mpicc_for_intel.sh",
        CONDA / "intel/lib",
        {"I_MPI_ROOT": str(CONDA / "intel"), "I_MPI_FABRICS": "shm", "I_MPI_SHM_CMA": "0"},
    ),
]


class ArchiveCase(unittest.TestCase):
    def setUp(self) -> None:
        self.scratch = Path(tempfile.mkdtemp(dir=WORK))

    def served_and_recorded(self, command: Args, tool: Path | None = None) -> Args:
        shutil.rmtree(self.scratch)
        self.scratch.mkdir()
        files: Args = ["--summary-json", self.scratch / "summary.json", "--profile", self.scratch / "profile"]
        return [tool or carpool(), "run", "--policy", "always", *files, *command]

    def report(self) -> Any:
        return json.loads(succeeded(run([carpool(), "report", self.scratch / "profile", "--json"])).stdout)

    def assert_served_and_recorded(self, ranks: int) -> None:
        operations = json.loads((self.scratch / "summary.json").read_text())["operations"]
        served = {entry["operation"]: entry["accelerated"] for entry in operations if entry["bytes"]["arena"]}
        self.assertEqual(served, {"alltoall": 10, "alltoallv": 10})
        (recorded,) = self.report()["runs"]
        self.assertEqual((recorded["ranks"], recorded["nodes"]), (ranks, 1))
