"""The rule: expect a hostile host. Every job here checks its own results."""

import os

from harness.jobs import Args, succeeded
from job_case import BUILD, BUILT, EXCHANGER, JobCase


class HostileHost(JobCase):
    def with_fault(self, fault: str) -> Args:
        variables = {
            "LD_PRELOAD": str(BUILT / "libfaults.so"),
            "FAULT": fault,
            "CARPOOL_PRETEND_NODES": "0,0,1,1",
        }
        return self.with_carpool([EXCHANGER], {**variables, "CARPOOL_SUMMARY": "on"})

    def launch_with_fault(self, fault: str, struck_ranks: int) -> str:
        """The fault affects the last ranks. Gives the printed summary."""
        parts = [(4 - struck_ranks, self.with_fault("none")), (struck_ranks, self.with_fault(fault))]
        return succeeded(BUILD.launch_parts([part for part in parts if part[0] > 0])).stderr

    def fallbacks(self) -> list[str]:
        return [fallback["reason"] for fallback in self.summary()["detours"]]

    def need_single_copy(self) -> None:
        self.launch_with_fault("none", 4)
        if self.fallbacks():
            self.skipTest("this machine denies process_vm_readv anyway")

    def test_full_shared_memory_passes_through(self) -> None:
        for struck_ranks in (1, 4):
            with self.subTest(struck_ranks):
                self.assertRegex(self.launch_with_fault("full", struck_ranks), "/dev/shm .* is full")
                self.assert_all_passed("no_shared_memory")

    def test_shared_memory_that_fills_up_later_falls_back(self) -> None:
        self.assertIn("/dev/shm was full", self.launch_with_fault("full-later", 4))
        self.assert_all_accelerated()

    def test_a_really_small_shared_memory(self) -> None:
        self.need_test_hosts()
        if not BUILD.is_open_mpi:
            self.skipTest("MPICH by itself dies of so small a /dev/shm")
        succeeded(
            BUILD.launch(
                2, 2, self.with_carpool([EXCHANGER]), {"VCLUSTER_SHM": "16k", "OMPI_MCA_btl": "self,tcp"}
            )
        )
        self.assert_all_passed("no_shared_memory")

    def test_a_missing_arena_directory_passes_through(self) -> None:
        self.launch(2, self.with_carpool([EXCHANGER], {"CARPOOL_ARENA_DIR": str(self.scratch / "missing")}))
        self.assert_all_passed("no_shared_memory")

    def test_a_neighbour_that_cannot_be_reached_passes_through(self) -> None:
        self.launch_with_fault("unreachable", 1)
        self.assert_all_passed("no_access")

    def test_denied_single_copy_is_piped(self) -> None:
        for struck_ranks in (1, 4):
            with self.subTest(struck_ranks):
                self.assertIn("process_vm_readv is denied", self.launch_with_fault("denied", struck_ranks))
                self.assert_all_accelerated()
        self.assertEqual((self.bytes_by("single_copy"), self.bytes_by("piped")), (0, 1_000_000))

    def test_single_copy_that_is_denied_after_the_probe_is_piped(self) -> None:
        self.launch_with_fault("denied-later", 4)
        self.assertEqual(self.fallbacks(), ["single_copy_denied"])
        self.assertEqual((self.bytes_by("single_copy"), self.bytes_by("piped")), (0, 1_000_000))

    def test_short_reads_are_continued(self) -> None:
        self.need_single_copy()
        self.launch_with_fault("short-reads", 4)
        self.assertEqual((self.bytes_by("single_copy"), self.bytes_by("piped")), (1_000_000, 0))

    def test_a_slowed_path_loses_the_race_to_the_mpi(self) -> None:
        self.need_single_copy()
        variables = {"LD_PRELOAD": str(BUILT / "libfaults.so"), "FAULT": "slow-reads"}
        self.launch(2, self.with_carpool([EXCHANGER, "200"], variables, "auto"))
        self.assertEqual(self.winners()["alltoallv", None], "mpi")
        self.assertGreater(self.reasons("alltoallv")["lost_race"], 50)

    def test_a_slowed_mpi_loses_the_race_and_the_summary_says_so(self) -> None:
        if not BUILD.is_open_mpi:
            self.skipTest("the fault slows Open MPI's own TCP")
        variables = {
            "LD_PRELOAD": str(BUILT / "libfaults.so"),
            "FAULT": "slow-sends",
            "OMPI_MCA_btl": "self,tcp",
        }
        variables["CARPOOL_SUMMARY"] = "on"
        printed = self.launch(2, self.with_carpool([EXCHANGER, "200"], variables, "auto")).stderr
        self.assertEqual(self.winners()["alltoall", 8], "carpool")
        self.assertGreater(self.summary()["seconds_saved"], 0)
        self.assertRegex(printed, r"(?s)alltoall +2 +8 B .*s +Carpool\n.*Carpool saved about")

    def test_killed_ranks_leave_no_shared_memory_behind(self) -> None:
        arena = self.scratch / "arena"
        arena.mkdir()
        variables = {"CARPOOL_ARENA_DIR": str(arena)}
        self.launch(2, self.with_carpool([EXCHANGER], variables))
        self.assert_all_accelerated()
        self.assertNotEqual(
            BUILD.launch(1, 2, self.with_carpool([EXCHANGER, "10", "kill"], variables)).returncode, 0
        )
        self.assertEqual(os.listdir(arena), [])
