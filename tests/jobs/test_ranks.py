"""Runs the self-checking tests of tests/runtime/mpi over layouts of ranks."""

from harness.jobs import Args, Variables, succeeded
from job_case import BUILD, JobCase, rank_tests

GENERAL = (
    "Sweep.*:Datatypes.*:Rules.*:*Errors.*:Intercommunicators.*:Hierarchical.*:Reductions.*:Forms.*:Pending.*"
)
LITTLE_MEMORY = {"CARPOOL_STAGING": "256K", "CARPOOL_IN_FLIGHT": "1"}


class Ranks(JobCase):
    def rank_tests(self, names: str, variables: Variables | None = None, policy: str = "always") -> Args:
        # The program has tests of windows, though none beside a pending call.
        variables = {"CARPOOL_NONBLOCKING": "always", **(variables or {})}
        return self.with_carpool(rank_tests(names), variables, policy)

    def assert_protocols(self, *protocols: str) -> None:
        all_protocols = ("arena", "single_copy", "piped", "bundle", "direct")
        denied = any(fallback["reason"] == "single_copy_denied" for fallback in self.summary()["detours"])
        expected = [protocol for protocol in protocols if not (denied and protocol == "single_copy")]
        self.assertEqual([protocol for protocol in all_protocols if self.bytes_by(protocol) > 0], expected)

    def forwarded(self) -> set[str]:
        return {entry["operation"] for entry in self.summary()["operations"] if entry["forwarded"] > 0}

    def test_one_rank(self) -> None:
        self.launch(1, self.rank_tests(GENERAL))
        self.assert_protocols()

    def test_two_ranks(self) -> None:
        self.launch(2, self.rank_tests(GENERAL))
        self.assert_protocols("arena", "single_copy", "piped")

    def test_one_node_of_five_without_single_copy(self) -> None:
        self.launch(5, self.rank_tests(GENERAL, {"CARPOOL_SINGLE_COPY": "off"}))
        self.assert_protocols("arena", "piped")

    def test_one_rank_a_node(self) -> None:
        self.launch(3, self.rank_tests(GENERAL, {"CARPOOL_PRETEND_NODES": "0,1,2"}))
        # The small collectives count what they send as bundles.
        self.assert_protocols("bundle", "direct")

    def test_uneven_nodes_with_many_leaders(self) -> None:
        self.launch(
            7, self.rank_tests(GENERAL, {"CARPOOL_PRETEND_NODES": "0,0,0,0,1,2,2", "CARPOOL_CORES": "own"})
        )
        self.assert_protocols("arena", "single_copy", "piped", "bundle", "direct")

    def test_round_robin_with_little_memory(self) -> None:
        self.launch(
            11, self.rank_tests("Sweep.*:Rules.*", {"CARPOOL_PRETEND_NODES": "0,1,2", **LITTLE_MEMORY})
        )
        self.assert_protocols("arena", "single_copy", "piped", "bundle", "direct")

    def test_forwarding(self) -> None:
        variables = {"CARPOOL_PRETEND_NODES": "0,1,2,3,4,0", "CARPOOL_FORWARDING": "always"}
        self.launch(6, self.rank_tests("Sweep.*:Datatypes.*:*Errors.*:Forms.*:Pending.*", variables))
        self.assertLessEqual({"alltoall", "alltoallv", "alltoallw"}, self.forwarded())
        self.launch(6, self.rank_tests("Autotuning.*", variables, "auto"))
        self.assertTrue(self.forwarded())

    def test_test_hosts(self) -> None:
        self.need_test_hosts()
        for placement in ("slot", "node"):
            with self.subTest(placement):
                # Debian turns off the one-sided component that works over TCP.
                command = self.rank_tests(GENERAL, {"OMPI_MCA_osc": "^ucx"})
                succeeded(BUILD.launch(3, 3, command, {"VCLUSTER_MAP": placement}))
                self.assert_protocols("arena", "single_copy", "piped", "bundle", "direct")

    def test_odd_datatypes(self) -> None:
        self.launch(3, self.rank_tests("OddDatatypes.*", {"CARPOOL_PRETEND_NODES": "0,0,1"}))

    def test_every_call_and_type_passes_verify(self) -> None:
        variables = {"CARPOOL_PRETEND_NODES": "0,0,1", "CARPOOL_VERIFY": "on"}
        # Open MPI by itself hangs in a long gather whose ranks use different types.
        self.launch(3, self.rank_tests("Sweep.*:Hierarchical.*:Forms.*:Pending.Mix*-*.*OneRankAlone*", variables))
        self.assertGreater(self.summary()["verification"]["verified"], 500)
        self.assertEqual(self.summary()["verification"]["differed"], 0)

    def test_threads(self) -> None:
        self.launch(4, self.rank_tests("Threads.*", {"CARPOOL_PRETEND_NODES": "0,0,0,1", **LITTLE_MEMORY}))

    def test_many_communicators(self) -> None:
        self.launch(2, self.rank_tests("Bounds.*"))

    def test_more_communicators_than_regions(self) -> None:
        self.launch(3, self.rank_tests("Overflow.*", {"CARPOOL_PRETEND_NODES": "0,0,1", **LITTLE_MEMORY}))

    def test_staging_is_fixed(self) -> None:
        self.launch(3, self.rank_tests("Staging.*", {"CARPOOL_PRETEND_NODES": "0,0,1"}))

    def test_autotuning(self) -> None:
        self.launch(5, self.rank_tests("Autotuning.*", {"CARPOOL_PRETEND_NODES": "0,0,1,1,2"}, "auto"))
        self.assertIn("alltoallv", [entry["operation"] for entry in self.summary()["races"]])

    def test_autotuning_beside_threads(self) -> None:
        self.launch(2, self.rank_tests("ThreadsAutotuning.*", policy="auto"))

    def test_reordered_sums(self) -> None:
        for nodes in ("0", "0,1,2,0,1"):
            with self.subTest(nodes):
                variables = {"CARPOOL_PRETEND_NODES": nodes, "CARPOOL_REORDER_SUMS": "on"}
                self.launch(5, self.rank_tests("ReorderedSums.*", variables, "auto"))

    def test_auto_sets_up_late(self) -> None:
        self.launch(3, self.rank_tests("Auto.*", policy="auto"))
