"""Ranks of one host share memory although each has namespaces of its own, as Apptainer starts them."""

import json

from harness.jobs import Args, Variables, run, succeeded
from job_case import BUILD, EXCHANGER, HAS_PROGRESS_HOOK, JobCase, rank_tests

# Open MPI refuses a rank whose user id is not the launcher's.
USER = ["unshare", "--map-current-user"]
USER_AND_PID = [*USER, "--pid", "--fork", "--mount-proc"]
# The MPIs' own single copies and segments do not reach across these namespaces.
WITHOUT_PROC = {
    "OMPI_MCA_btl": "self,tcp",
    "UCX_TLS": "self,sysv",
    "MPIR_CVAR_CH4_CMA_ENABLE": "0",
}


class Namespaces(JobCase):
    def setUp(self) -> None:
        super().setUp()
        if run([*USER_AND_PID, "true"]).returncode != 0:
            self.skipTest("this machine allows no user namespaces")

    def launch_within(
        self, parts: list[tuple[int, list[str]]], command: Args, variables: Variables | None = None
    ) -> None:
        rank = self.with_carpool(command, {**WITHOUT_PROC, **(variables or {})})
        succeeded(
            BUILD.launch_parts([(ranks, [*start, *rank]) for ranks, start in parts], directory=self.scratch)
        )

    def test_they_form_one_node_without_single_copies(self) -> None:
        # UCX by itself fails if only some ranks have a PID namespace.
        mixed = [(2, []), (1, USER), (2, USER_AND_PID if BUILD.is_open_mpi else USER)]
        for parts in ([(3, USER)], [(3, USER_AND_PID)], mixed):
            with self.subTest(parts):
                self.launch_within(parts, [EXCHANGER])
                self.assert_all_accelerated()
                self.assertGreater(self.bytes_by("arena"), 0)
                self.assertGreater(self.bytes_by("piped"), 0)
                self.assertEqual(
                    [self.bytes_by(name) for name in ("single_copy", "bundle", "direct")], [0, 0, 0]
                )

    def test_nonblocking_calls_on_several_nodes(self) -> None:
        if not HAS_PROGRESS_HOOK:
            self.skipTest("this MPI has no progress hook")
        self.launch_within([(4, USER)], rank_tests("Forms.*:Pending.*"), {"CARPOOL_PRETEND_NODES": "0,0,1,1"})
        self.assertGreater(self.bytes_by("bundle"), 0)

    def test_a_rank_without_a_user_id_makes_all_pass_through(self) -> None:
        if BUILD.is_open_mpi:
            self.skipTest("Open MPI by itself refuses such a rank")
        self.launch_within([(2, []), (1, ["unshare", "-U"])], [EXCHANGER])
        self.assert_all_passed("no_access")

    def test_the_profile_has_every_rank(self) -> None:
        self.launch_within([(3, USER_AND_PID)], [EXCHANGER], {"CARPOOL_PROFILE": "profile"})
        report = json.loads(
            succeeded(run([BUILD.carpool, "report", self.scratch / "profile", "--json"])).stdout
        )
        self.assertEqual((report["runs"][0]["ranks"], report["runs"][0]["nodes"]), (3, 1))
        self.assertNotIn("incomplete", [finding["kind"] for finding in report["findings"]])
