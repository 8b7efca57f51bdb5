"""Long runs, killed ranks, neighbouring jobs, forks, huge blocks and unequal settings."""

import os
import pwd
import re
import stat
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

from harness.jobs import ROOT, Args, Finished, Variables, succeeded, with_variables
from job_case import BUILD, BUILT, HAS_PROGRESS_HOOK, JobCase, fault_tests
from profile_case import ProfileCase

STEADY = BUILT / "steady"
GIB = 2**30
TWO_NODES = {"CARPOOL_PRETEND_NODES": "0,1"}
UNEVEN_NODES = {"CARPOOL_PRETEND_NODES": "0,0,1"}


def wait_until(is_so: Callable[[], bool], what: str) -> None:
    deadline = time.monotonic() + 60
    while not is_so():
        if time.monotonic() > deadline:
            raise TimeoutError(what)
        time.sleep(0.02)


def reports_in(directory: Path) -> list[tuple[int, int]]:
    """The process id and the accelerated calls of each rank of `steady` that is under way."""
    lines = [path.read_text().split() for path in sorted(directory.glob("[0-9]"))]
    return [(int(line[0]), int(line[1])) for line in lines if line]


def arenas_mapped_by(process: int, directory: Path) -> set[str]:
    with suppress(FileNotFoundError, ProcessLookupError):
        return set(re.findall(rf"{directory}/\S+", Path(f"/proc/{process}/maps").read_text()))
    return set()


class Soak(JobCase):
    def soak(self, ranks: int, calls: int, policy: str, variables: Variables | None = None) -> None:
        """SOAK_CALLS lengthens every soak."""
        calls = max(calls, int(os.environ.get("SOAK_CALLS", 0)))
        command = self.with_carpool(
            fault_tests("Soak.*"), {**(variables or {}), "SOAK_CALLS": str(calls)}, policy
        )
        print(succeeded(BUILD.launch(1, ranks, command, limit=300)).stdout)
        counts = self.counts()
        self.assertGreaterEqual(sum(made for made, _ in counts.values()), calls)
        if policy == "always":
            self.assertEqual(len(counts), 14 if HAS_PROGRESS_HOOK else 11)
        for operation, (made, accelerated) in counts.items():
            if policy == "always" and (HAS_PROGRESS_HOOK or not operation.startswith("i")):
                self.assertEqual(accelerated, made, operation)
        self.assertGreater(counts["alltoallv"][1], 0)

    def test_a_million_calls_on_one_node(self) -> None:
        self.soak(2, 1_000_000, "always")

    def test_autotuning(self) -> None:
        self.soak(2, 100_000, "auto")
        self.assertTrue(self.summary()["races"])

    def test_between_nodes(self) -> None:
        if not BUILD.is_open_mpi and len(os.sched_getaffinity(0)) < 3:
            ranks, nodes = 2, TWO_NODES  # MPICH need not yield its core.
        else:
            ranks, nodes = 3, UNEVEN_NODES
        for policy in ("always", "auto"):
            with self.subTest(policy):
                self.soak(ranks, 50_000, policy, nodes)
                self.assertGreater(self.bytes_by("bundle"), 0)
                # Large blocks are rare, and the autotuner may give all of them to the MPI.
                self.assertTrue(self.bytes_by("direct") > 0 or policy == "auto")

    def test_the_gauges_see_planted_leaks(self) -> None:
        for name in ("ResourceUsage.ShowsPlantedLeaks", "ResourceUsage.ShowsASteadyLeakInASoak"):
            self.launch(2, self.with_carpool(fault_tests(name)))


class ArenaCase(JobCase):
    """Jobs whose arenas are in a folder of their own, since others use /dev/shm too."""

    def setUp(self) -> None:
        super().setUp()
        arenas = tempfile.TemporaryDirectory(dir="/dev/shm")
        self.addCleanup(arenas.cleanup)
        self.arenas = Path(arenas.name)

    def new_directory(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self.scratch))

    def with_arena(self, command: Args, variables: Variables | None = None) -> Args:
        return self.with_carpool(command, {"CARPOOL_ARENA_DIR": str(self.arenas), **(variables or {})})


class Kill(ArenaCase):
    def killed(self, hosts: int, ints: int, killed_rank: int, variables: Variables | None) -> Finished:
        """A job of four ranks, which without `variables` has no Carpool."""
        directory = self.new_directory()
        command: Args = [STEADY, directory, str(ints), str(killed_rank)]
        if variables is not None:
            command = self.with_arena(command, variables) if hosts == 1 else self.with_carpool(command)
        # The MPI's own files, which a killed job may leave, go with the folder. It need not wait for the others.
        launcher = {
            "OMPI_MCA_btl_vader_backing_directory": str(directory),
            "OMPI_MCA_odls_base_sigkill_timeout": "0",
        }
        job = BUILD.launch(hosts, 4 // hosts, command, launcher, limit=60)

        reports = reports_in(directory)
        self.assertEqual([accelerated > 0 for _, accelerated in reports], [variables is not None] * 4)
        self.assertNotIn("carpool:", job.stderr)
        if hosts == 1:
            wait_until(
                lambda: not any(arenas_mapped_by(rank, self.arenas) for rank, _ in reports), "a rank lives on"
            )
            self.assertEqual(os.listdir(self.arenas), [])
        return job

    def test_ends_the_job_as_without_carpool(self) -> None:
        plain = self.killed(1, 2, 1, None).returncode
        self.assertNotEqual(plain, 0)
        nodes = {"CARPOOL_PRETEND_NODES": "0,0,1,1", "CARPOOL_CORES": "shared"}
        for protocol, ints, killed_rank, variables in (
            ("single copy", 100_000, 1, {}),
            ("pipe", 100_000, 1, {"CARPOOL_SINGLE_COPY": "off"}),
            ("bundle, its leader", 2, 0, nodes),
            ("bundle, a packer", 2, 1, nodes),
        ):
            with self.subTest(protocol):
                self.assertEqual(self.killed(1, ints, killed_rank, variables).returncode, plain)

    def test_ends_a_job_across_hosts(self) -> None:
        self.need_test_hosts()
        # With or without Carpool, the status depends on whether the launcher or a peer notices first.
        self.assertNotEqual(self.killed(2, 100_000, 2, {}).returncode, 0)


class Neighbours(ArenaCase):
    @contextmanager
    def steady_job(self) -> Iterator[list[int]]:
        """Gives the ranks' process ids. The job must end well."""
        directory = self.new_directory()
        with ThreadPoolExecutor() as pool:
            job = pool.submit(BUILD.launch, 1, 2, self.with_arena([STEADY, directory, "500"]))
            try:
                wait_until(lambda: len(reports_in(directory)) == 2 or job.done(), "the job does not start")
                yield [rank for rank, _ in reports_in(directory)]
            finally:
                (directory / "stop").touch()
                succeeded(job.result())

    def test_two_jobs_do_not_meet(self) -> None:
        with self.steady_job() as first, self.steady_job() as second:
            mapped = [arenas_mapped_by(rank, self.arenas) for rank in first + second]
            self.assertEqual(os.listdir(self.arenas), [])
        self.assertEqual([len(arenas) for arenas in mapped], [2] * 4)
        self.assertEqual((mapped[0], mapped[2]), (mapped[1], mapped[3]))
        self.assertEqual(mapped[0] & mapped[2], set())

    def test_another_user_cannot_open_the_arena(self) -> None:
        self.arenas.chmod(0o1777)
        with self.steady_job() as ranks:
            (arena,) = (
                path
                for path in Path(f"/proc/{ranks[0]}/fd").iterdir()
                if path.resolve().parent == self.arenas
            )
            self.assertEqual((stat.S_IMODE(arena.stat().st_mode), arena.stat().st_nlink), (0o600, 0))
            if os.geteuid() != 0:
                self.skipTest("only root can be another user")
            reading = ["head", "-c", "8", str(arena)]
            self.assertEqual(len(subprocess.check_output(reading, timeout=60)), 8)
            nobody = pwd.getpwnam("nobody")
            refused = subprocess.run(
                reading,
                user=nobody.pw_uid,
                group=nobody.pw_gid,
                extra_groups=[],
                env={"PATH": os.defpath},
                capture_output=True,
                timeout=60,
            )
            self.assertEqual(refused.stdout, b"")
            self.assertIn(b"Permission denied", refused.stderr)


class Fork(ProfileCase):
    def test_children_leave_the_job_alone(self) -> None:
        job = self.launch(
            3, self.with_carpool(fault_tests("Fork.*"), {**UNEVEN_NODES, "CARPOOL_SUMMARY": "on"})
        )
        self.assertEqual(len(re.findall(r"(?m)^\W*alltoall +\d+ +\d+ ", job.stderr)), 1, job.stderr)

    def test_children_leave_the_profile_alone(self) -> None:
        profile = self.record(2, fault_tests("Fork.*"), variables={"CARPOOL_POLICY": "always"})
        self.assertEqual(len([path for path in profile.iterdir() if path.is_dir()]), 1)
        report = self.report()
        self.assertEqual([run["ranks"] for run in report["runs"]], [2])
        self.assertNotIn("incomplete", [finding["kind"] for finding in report["findings"]])


class Huge(JobCase):
    def need_memory(self, wanted: int) -> None:
        (available,) = re.findall(r"MemAvailable: +(\d+) kB", Path("/proc/meminfo").read_text())
        limits = [int(available) * 1024]
        for name in ("memory.max", "memory/memory.limit_in_bytes"):
            with suppress(OSError, ValueError):
                limits.append(int(Path("/sys/fs/cgroup", name).read_text()))
        if min(limits) < wanted:
            self.skipTest(f"it needs {wanted // GIB} GiB of memory")

    def exchange(self, names: str, variables: Variables, protocol: str) -> None:
        self.need_memory(6 * GIB)
        self.launch(2, self.with_carpool(fault_tests(names), variables))
        if protocol == "single_copy" and self.summary()["detours"]:
            self.skipTest("this machine denies process_vm_readv")
        self.assertGreater(self.bytes_by(protocol), 2 * GIB)

    def test_single_copy(self) -> None:
        self.exchange("Huge.Block:Huge.Displacements", {}, "single_copy")

    def test_piped(self) -> None:
        self.exchange("Huge.ElementInPlace", {}, "piped")

    def test_direct(self) -> None:
        self.exchange("Huge.Block:Huge.Displacements", TWO_NODES, "direct")


class UnequalSettings(JobCase):
    def launch_unequal(self, settings: Variables) -> Finished:
        """The middle rank of three has other settings."""
        usual = {"LD_PRELOAD": str(BUILD.library), "CARPOOL_POLICY": "always", **UNEVEN_NODES}
        usual["CARPOOL_SUMMARY_JSON"] = str(self.summary_file)
        command = fault_tests("RandomWorkload.*")
        parts = [
            (1, with_variables(variables, command)) for variables in (usual, {**usual, **settings}, usual)
        ]
        return succeeded(BUILD.launch_parts(parts))

    def test_each_uniform_setting_is_named(self) -> None:
        uniform = re.findall(r"(?m)^\| `(CARPOOL_\w+)` \\\*", (ROOT / "docs" / "usage.md").read_text())
        self.assertIn("CARPOOL_STAGING", uniform)
        values = {"CARPOOL_POLICY": "auto", "CARPOOL_REORDER_SUMS": "on", "CARPOOL_FORWARDING": "never"}
        values |= {"CARPOOL_VERIFY": "on", "CARPOOL_SKIP": "bcast", "CARPOOL_NONBLOCKING": "always"}
        job = self.launch_unequal({name: values.get(name, "300000") for name in uniform})
        self.assertCountEqual(re.findall(r"(\w+) differs between ranks", job.stderr), uniform)
        self.assertEqual({accelerated for _, accelerated in self.counts().values()}, {0})

    def test_the_others_may_differ(self) -> None:
        job = self.launch_unequal(
            {
                "CARPOOL_IN_FLIGHT": "1",
                "CARPOOL_SINGLE_COPY": "off",
                "CARPOOL_GPUS": "none",
                "CARPOOL_CORES": "own",
                "CARPOOL_ARENA_DIR": str(self.scratch),
                "CARPOOL_START_TIMEOUT": "100",
                "CARPOOL_SUMMARY": "on",
            }
        )
        self.assertNotIn("carpool:", job.stderr)
        self.assertEqual(self.reasons("alltoallv"), {})
