"""Real programs, run with and without Carpool. They are Debian's builds, and so need Debian's Open MPI."""

import hashlib
import json
import re
import shutil
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from harness.jobs import ROOT, Args, Build, JobError, Variables, succeeded, with_variables


@dataclass(frozen=True)
class Program:
    title: str
    command: Args
    # What must not change, from the standard output and the working directory.
    result: Callable[[str, Path], str]
    variables: Variables = field(default_factory=dict)
    inputs: dict[str, str] = field(default_factory=dict)
    # Fills the working directory for so many ranks, before the time is taken.
    prepare: Callable[[Path, int], None] = lambda _directory, _ranks: None

    @property
    def is_installed(self) -> bool:
        return shutil.which(self.command[0]) is not None


@dataclass(frozen=True)
class Run:
    seconds: float
    result: str
    calls: int = 0
    accelerated: int = 0
    summary: str = ""
    reasons: frozenset[str] = frozenset()


def lines_matching(pattern: str, text: str) -> str:
    lines = [" ".join(line.split()) for line in text.splitlines() if re.match(pattern, line)]
    if not lines:
        raise JobError(f"no line of the output matches {pattern}")
    return "; ".join(lines)


def hpcc_input(ranks: int) -> str:
    """Debian's sample, with a process grid for all the ranks."""
    sample = Path("/usr/share/doc/hpcc/examples/_hpccinf.txt")
    rows = max(rows for rows in range(1, ranks + 1) if ranks % rows == 0 and rows * rows <= ranks)
    text = sample.read_text() if sample.exists() else ""
    text = re.sub(r"(?m)^\d+(\s+Ps)$", rf"{rows}\1", text)
    return re.sub(r"(?m)^\d+(\s+Qs)$", rf"{ranks // rows}\1", text)


def programs(build: Build, ranks: int) -> dict[str, Program]:
    examples = build.directory / "examples"
    # Its RandomAccess errors vary from run to run by design; Success covers them.
    hpcc_checks = r"(Success|MPIFFT_maxErr|PTRANS_residual|HPL_RnormI)="
    return {
        "pw": Program(
            "Quantum ESPRESSO (`pw.x`), `examples/silicon.in`",
            ["pw.x", "-in", ROOT / "examples" / "silicon.in"],
            lambda output, _: lines_matching(r"!\s+total energy", output),
        ),
        "fftw": Program(
            "FFTW-MPI, `examples/fft.c`",
            [examples / "fft"],
            lambda output, _: lines_matching("checksum", output),
        ),
        "mpi4py-fft": Program(
            "mpi4py-fft, `examples/round_trips.py`",
            ["/usr/bin/python3", ROOT / "examples" / "round_trips.py"],
            lambda output, _: lines_matching("checksum", output),
        ),
        "hpcc": Program(
            "hpcc, Debian's sample input",
            ["hpcc"],
            lambda _, directory: lines_matching(hpcc_checks, (directory / "hpccoutf.txt").read_text()),
            inputs={"hpccinf.txt": hpcc_input(ranks)},
        ),
        "romio": Program(
            "Collective write through ROMIO, `examples/collective_write.c`",
            [examples / "collective_write", "written"],
            lambda _, directory: hashlib.sha256((directory / "written").read_bytes()).hexdigest()[:16],
            {"OMPI_MCA_io": "^ompio"},
        ),
    }


def run_program(build: Build, program: Program, hosts: int, ranks_a_host: int, options: Args | None) -> Run:
    """`options` are those of `carpool run`; without them Carpool is not loaded. The time includes the launch."""
    summary_options: Args = ["--summary", "--summary-json", "summary.json"]
    carpool: Args = [] if options is None else [build.carpool, "run", *options, *summary_options]
    variables = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", **program.variables}
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        for file, text in program.inputs.items():
            (directory / file).write_text(text)
        program.prepare(directory, hosts * ranks_a_host)
        start = time.monotonic()
        command = with_variables(variables, [*carpool, *program.command])
        job = succeeded(build.launch(hosts, ranks_a_host, command, limit=600, directory=directory))
        seconds = time.monotonic() - start
        result = program.result(job.stdout, directory)
        if options is None:
            return Run(seconds, result)
        operations = json.loads((directory / "summary.json").read_text())["operations"]
    summary = re.search(r"(?m)^Carpool summary.*\n(  .*\n)*", job.stderr)
    return Run(
        seconds,
        result,
        sum(operation["calls"] for operation in operations),
        sum(operation["accelerated"] for operation in operations),
        summary.group() if summary else "",
        frozenset(passed["reason"] for operation in operations for passed in operation["passed_through"]),
    )
