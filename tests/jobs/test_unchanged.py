"""A program that works on the MPI by itself prints the same under Carpool's default settings."""

from harness.jobs import Args, Variables, succeeded
from job_case import BUILD, BUILT, HAS_PROGRESS_HOOK, JobCase

CORNER_CASES = BUILT / "corner_cases"


class Unchanged(JobCase):
    def lines(self, ranks: int, command: Args, variables: Variables | None) -> list[str]:
        job = succeeded(BUILD.launch(1, ranks, command, variables, limit=60, directory=self.scratch))
        lines = sorted(line for line in job.stdout.splitlines() if line.startswith("rank "))
        self.assertEqual(len(lines), ranks)
        return lines

    def same(
        self, case: str | Args, served: str | None, *layouts: str, variables: Variables | None = None
    ) -> None:
        """Each layout names the node of every rank. Some calls of the operation `served` must be Carpool's."""
        command = [CORNER_CASES, case] if isinstance(case, str) else case
        layouts = layouts or ("0,0,1",)
        ranks = len(layouts[0].split(","))
        expected = self.lines(ranks, command, variables)
        for layout in layouts:
            preloaded = self.with_carpool(command, {"CARPOOL_PRETEND_NODES": layout}, "auto")
            self.assertEqual(self.lines(ranks, preloaded, variables), expected, layout)
            if served:
                self.assertGreater(self.counts()[served][1], 0, layout)

    def need_open_mpi(self, is_wanted: bool = True) -> None:
        if BUILD.is_open_mpi != is_wanted:
            self.skipTest("the program does not work on this MPI by itself")

    def test_calls_in_a_delete_callback(self) -> None:
        self.same("delete_callback", "alltoall")

    def test_calls_at_exit(self) -> None:
        self.same("at_exit", "allreduce")

    def test_handles_freed_by_another_thread(self) -> None:
        self.same("free_in_use", "alltoall", "0,0")

    def test_a_blocked_leader(self) -> None:
        ways = ["window", "file"] + (["port"] if BUILD.mpi.startswith("Open MPI 4") else [])
        for way in ways:
            with self.subTest(way):
                self.same([BUILT / "blocked_leader", way], "alltoall", "0,0,1,1")
                reason = "blocking_calls" if HAS_PROGRESS_HOOK else "no_hook"
                self.assertEqual(self.reasons("ialltoall"), {reason: 1})

    def test_a_blocked_leader_whose_calls_are_in_a_library(self) -> None:
        self.same([BUILT / "blocked_in_library", "window"], "alltoall", "0,0,1,1")
        self.assertEqual(self.counts()["ialltoall"], (1, 0))

    def test_a_leader_blocked_in_making_an_intercommunicator(self) -> None:
        self.same([BUILT / "blocked_in_intercomm", "intercommunicator"], "alltoall", "0,0,1,1")
        self.assertEqual(self.counts()["ialltoall"], (1, 1 if BUILD.is_open_mpi else 0))

    def test_an_empty_broadcast_with_no_type(self) -> None:
        if not BUILD.mpi.startswith("MPICH 5"):
            self.skipTest("this MPI refuses the call")
        self.same("empty_bcast", "alltoall")

    def test_a_generous_own_block_where_the_mpi_checks_nothing(self) -> None:
        self.need_open_mpi()
        self.same("generous_own_block", "alltoallv", variables={"OMPI_MCA_mpi_param_check": "0"})

    def test_generous_counts_in_an_alltoallv(self) -> None:
        self.same("generous_alltoallv", "alltoallv", "0,0,1", "0,1,2")

    def test_generous_counts_in_a_broadcast_or_gather(self) -> None:
        self.need_open_mpi()
        self.same("generous_bcast", "bcast", "0,0", "0,1")
        self.same("deaf_rank", "bcast", "0,0", "0,1")
        self.same("generous_allgather", "allgather", "0,0", "0,1")
        self.assertIn("declined", self.reasons("allgather"))

    def test_one_buffer_as_both_where_the_mpi_allows_it(self) -> None:
        self.need_open_mpi()
        self.same("aliased_alltoall", "alltoall")
        self.assertEqual(self.counts()["alltoall"], (11, 11))

    def test_a_type_with_an_empty_member(self) -> None:
        self.same("empty_member", "bcast", "0,0")

    def test_the_bits_of_sums_after_served_calls(self) -> None:
        self.same("sums_after_other_calls", "allreduce", "0,0,0,0,0,0")

    def test_a_root_that_returns_early(self) -> None:
        self.need_open_mpi()
        self.same("early_root", "bcast", "0,0,0", "0,0,1")
        self.assertIn("late_readers", self.reasons("bcast"))

    def test_ranks_that_run_ahead_in_other_rooted_calls(self) -> None:
        self.need_open_mpi()
        self.same("early_leaves", "reduce", "0,0", "0,1")
        for operation in ("scatter", "gatherv", "reduce"):
            self.assertIn("late_readers", self.reasons(operation))

    def test_an_init_that_returns_early(self) -> None:
        self.same("early_init", "alltoall_init" if HAS_PROGRESS_HOOK else None)

    def test_a_revoked_communicator(self) -> None:
        if not BUILD.mpi.startswith("Open MPI 5"):
            self.skipTest("this MPI cannot revoke")
        self.same("revoked", None, "0,0", variables={"OMPI_MCA_mpi_ft_enable": "1"})
        self.assertEqual(self.reasons("alltoall"), {"fault_tolerance": 10})
        self.same("revoked", "alltoall", "0,0")

    def test_a_hook_that_mpich_would_enter_twice(self) -> None:
        if not BUILD.mpi.startswith("MPICH 5"):
            self.skipTest("the setting is MPICH's")
        self.same("long_blocks", None, variables={"MPIR_CVAR_CH4_OFI_MAX_EAGAIN_RETRY": "1000"})
        self.assertEqual(self.reasons("ialltoall"), {"no_hook": 1})
