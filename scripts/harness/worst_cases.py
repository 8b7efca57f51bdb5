"""Measures `auto` where Carpool has little to gain, and much to lose."""

from harness.bench import bench
from harness.jobs import Args, Build, Variables, succeeded, with_variables
from harness.table import Builds, Rows, ratio, size

# A lower ratio counts as a loss.
LOSS = 0.95


def single_calls(builds: Builds) -> Rows:
    build = builds.main
    yield ["Hosts x ranks", "Lowest ratio", "Its call", f"Cases under {LOSS}x"]
    by_pair = ("alltoallv", "ialltoallv")
    uniform = ("alltoall", "alltoallw", "ialltoall", "alltoall_init", "allgather", "bcast", "allreduce")
    for hosts, ranks in ((1, 2), (1, 16), (4, 1), (4, 4)):
        sizes = "8,2K,32K,1M" if hosts * ranks < 16 else "8,2K,32K,256K"
        rows = bench(build, hosts, ranks, "uniform", sizes, operations=uniform)
        for pattern in ("skewed", "sparse"):
            rows += bench(build, hosts, ranks, pattern, sizes, operations=by_pair)
        worst = min(rows, key=lambda row: row.ratio)
        under = f"{sum(row.ratio < LOSS for row in rows)} of {len(rows)}"
        yield [
            f"{hosts} x {ranks}",
            ratio(worst.ratio, 2),
            f"{worst.operation.capitalize()} of {size(worst.size)}",
            under,
        ]


def communicators(builds: Builds) -> Rows:
    yield ["Hosts x ranks", *(build.mpi for build in builds.open_mpis)]
    for hosts, ranks in ((1, 2), (1, 16), (2, 4)):
        times = [run_cases(build, hosts, ranks, ["short-lived"])["short-lived"] for build in builds.open_mpis]
        yield [f"{hosts} x {ranks}", *(ratio(mpi / carpool, 2) for mpi, carpool, _ in times)]


def run_cases(
    build: Build, hosts: int, ranks: int, names: Args, variables: Variables | None = None
) -> dict[str, list[float]]:
    """By case: the seconds of the MPI, those of Carpool, and the share of the calls that it accelerated."""
    program = build.directory / "tests" / "jobs" / "hard_cases"
    # Debian turns off the one-sided component that works over TCP.
    command = with_variables(
        {"OMPI_MCA_osc": "^ucx", **(variables or {})}, [build.carpool, "run", program, *names]
    )
    job = succeeded(build.launch(hosts, ranks, command, variables, limit=900))
    lines = (line.split(":") for line in job.stdout.splitlines())
    return {name: [float(figure) for figure in figures.split()] for name, figures in lines}


HARD_CASES = {
    "small-blocks": "Alltoall of 8 B",
    "large-blocks": "Alltoall of 256 KiB",
    "sizes-in-turn": "Alltoall of 8 B and of 4 MiB in turn",
    "listed-sizes-in-turn": "Alltoallv of the same",
    "late-rank": "A ring in an Alltoallv, with an unrelated rank late",
    "one-sided": "Gets from a rank that is in a Barrier",
    "pending-send": "An Isend of 16 MiB pending across an Alltoall",
}


def hard_cases(builds: Builds) -> Rows:
    def cell(times: list[float] | None) -> str:
        return f"{ratio(times[0] / times[1], 2)} ({times[2]:.0%})" if times else ""

    build, names = builds.main, list(HARD_CASES)
    yield ["Step", "1 x 2", "2 x 4", "4 x 1", "2 x 2, delayed"]
    columns = [
        run_cases(build, 1, 2, [name for name in names if name not in ("late-rank", "pending-send")]),
        run_cases(build, 2, 4, names),
        run_cases(build, 4, 1, names),
        run_cases(build, 2, 2, [name for name in names if "in-turn" not in name], {"VCLUSTER_DELAY": "1"}),
    ]
    for name, title in HARD_CASES.items():
        yield [title, *(cell(column.get(name)) for column in columns)]
    slowed = {"LD_PRELOAD": str(build.directory / "tests" / "jobs" / "libfaults.so"), "FAULT": "slow-reads"}
    times = run_cases(build, 1, 2, ["large-blocks"], slowed)["large-blocks"]
    yield ["Alltoall of 256 KiB, with Carpool's single copy slowed on purpose", cell(times), "", "", ""]


def packing(builds: Builds) -> Rows:
    names = ["contiguous", "subarray-1024", "subarray-128", "vector-32", "vector-8"]
    times = run_cases(builds.main, 1, 2, names, {"CARPOOL_POLICY": "always"})
    yield ["Type", "Runs of", "Time", "Over that of contiguous blocks", "Against the MPI"]
    for name, (mpi, carpool, _) in times.items():
        kind, _dash, run = name.partition("-")
        slower = f"{carpool / times['contiguous'][1]:.2f}"
        yield [
            kind.capitalize(),
            run and size(int(run)),
            f"{carpool * 1e6:.0f} us",
            slower,
            ratio(mpi / carpool),
        ]
