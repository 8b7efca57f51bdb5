"""--verify, --skip, and the message about a stall."""

import re

from harness.jobs import Args, Variables, run, with_variables
from job_case import BUILD, BUILT, EXCHANGER, HAS_PROGRESS_HOOK, SANITIZER, JobCase

LONG_BLOCKS: Args = [BUILT / "corner_cases", "long_blocks"]


class Trust(JobCase):
    def under(self, options: Args, command: Args, variables: Variables | None = None) -> Args:
        carpool: Args = [BUILD.carpool, "run", "--summary-json", self.summary_file, *options]
        return with_variables({**SANITIZER, **(variables or {})}, [*carpool, *command])

    def test_verify_is_content_with_right_bytes(self) -> None:
        job = self.launch(3, self.under(["--verify"], LONG_BLOCKS))
        compared = 6 if HAS_PROGRESS_HOOK else 3
        self.assertEqual(self.summary()["verification"], {"verified": compared, "differed": 0})
        self.assertIn(
            f"compared {compared} results with the MPI's, over all ranks, and none differed", job.stderr
        )

    def test_verify_names_a_wrong_byte_and_gives_the_program_the_mpis(self) -> None:
        def digests(command: Args) -> tuple[list[str], str]:
            job = self.launch(2, command)
            return sorted(job.stdout.splitlines()), job.stderr

        fault = {"LD_PRELOAD": str(BUILT / "libfaults.so"), "FAULT": "wrong-reads"}
        right, _ = digests(LONG_BLOCKS)
        wrong, _ = digests(self.under(["--policy", "always"], LONG_BLOCKS, fault))
        if self.bytes_by("single_copy") == 0:
            self.skipTest("this host denies single copy")
        self.assertNotEqual(wrong, right)
        verified, messages = digests(self.under(["--verify"], LONG_BLOCKS, fault))
        self.assertEqual(verified, right)
        operations = ["alltoall", "ialltoall"] if HAS_PROGRESS_HOOK else ["alltoall"]
        for operation in operations:
            self.assertIn(
                f"on rank 1, 1 byte of {operation} on MPI_COMM_WORLD differed from the MPI's, "
                "first at byte 5 of the block from its rank 0",
                messages,
            )
        self.assertEqual(self.summary()["verification"]["differed"], 2 * len(operations))

    def test_verify_leaves_a_call_that_was_handed_back(self) -> None:
        self.launch(2, self.under(["--verify"], [BUILT / "corner_cases", "long_bcast"]))
        self.assertIn("large_blocks", self.reasons("bcast"))
        self.assertEqual(self.summary()["verification"], {"verified": 0, "differed": 0})

    def test_skip_leaves_only_the_named_operations_to_the_mpi(self) -> None:
        self.launch(2, self.under(["--policy", "always", "--skip", "MPI_Alltoallv, bcast"], [EXCHANGER]))
        self.assertEqual(self.counts(), {"alltoall": (10, 10), "alltoallv": (10, 0)})
        self.assertEqual(self.reasons("alltoallv"), {"skipped": 10})

    def test_skip_refuses_an_unknown_name(self) -> None:
        job = run(self.under(["--skip", "altoall"], ["true"]))
        self.assertEqual(job.returncode, 2)
        self.assertRegex(job.stderr, "--skip.*altoall.*alltoallv")

    def test_a_stall_names_the_call_the_communicator_and_the_late_rank(self) -> None:
        for nodes, whom in (("0", "rank 2, which has not begun"), ("0,0,1", "rank 2 on another node")):
            with self.subTest(nodes):
                variables = {"CARPOOL_STALL_WARNING": "1", "CARPOOL_PRETEND_NODES": nodes}
                job = self.launch(3, self.under([], [BUILT / "corner_cases", "late_rank"], variables))
                calls = re.findall(rf"has waited \d s in (\w+) on rows for {whom}", job.stderr)
                self.assertEqual(calls, ["alltoall", "ialltoall"] if HAS_PROGRESS_HOOK else ["alltoall"])

    def test_the_summary_replaces_no_other_file(self) -> None:
        self.summary_file.write_text("int main() {}\n")
        job = self.launch(2, self.under([], [EXCHANGER]))
        self.assertEqual(self.summary_file.read_text(), "int main() {}\n")
        self.assertIn("Carpool summary", job.stderr)
