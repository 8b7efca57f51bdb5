"""Runs the self-checking tests of tests/runtime/mpi over layouts of ranks."""

from harness.jobs import Args, Variables, succeeded
from job_case import BUILD, JobCase, rank_tests

GENERAL = (
    "Sweep.*:Datatypes.*:Rules.*:*Errors.*:Intercommunicators.*:Hierarchical.*:Reductions.*:Forms.*:Pending.*"
)
AGAINST_THE_MPI = "SameBits.*:Gathers.*:Topologies.*"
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
        self.launch(6, self.rank_tests("Autotuning.Several*", variables, "auto"))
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
        self.launch(
            3, self.rank_tests("Sweep.*:Hierarchical.*:Forms.*:Pending.Mix*-*.*OneRankAlone*", variables)
        )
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
        # Two jobs, or the second Alltoallw would inherit the result of the first.
        for names in ("Autotuning.*OfKnownTypes:Inheritance.*", "Autotuning.*-*.*OfKnownTypes"):
            self.launch(5, self.rank_tests(names, {"CARPOOL_PRETEND_NODES": "0,0,1,1,2"}, "auto"))
        self.assertIn("alltoallv", [entry["operation"] for entry in self.summary()["races"]])

    def test_autotuning_beside_threads(self) -> None:
        self.launch(2, self.rank_tests("ThreadsAutotuning.*", policy="auto"))

    def test_many_ranks_gain_from_the_first_calls(self) -> None:
        variables = {"CARPOOL_PRETEND_NODES": "0,1", "CARPOOL_NONBLOCKING": "auto"}
        self.launch(16, self.rank_tests("ManyRanks.*", variables, "auto"))

    def test_open_mpi_yields_on_shared_cores(self) -> None:
        if not BUILD.is_open_mpi:
            self.skipTest("only Open MPI can be told to yield")
        for cores in ("shared", "own"):
            variables = {"CARPOOL_CORES": cores, "OMPI_MCA_mpi_yield_when_idle": "0"}
            self.launch(1, self.rank_tests("IdleYield.*", variables, "auto"))

    def test_only_nonblocking_calls(self) -> None:
        self.launch(4, self.rank_tests("OnlyNonblocking.*", {"CARPOOL_PRETEND_NODES": "0,0,1,1"}, "auto"))

    def test_same_bits_gathers_and_neighbours(self) -> None:
        for ranks, nodes in ((1, "0"), (2, "0"), (5, "0,1,2,0,1"), (6, "0,0,0,1,2,2")):
            with self.subTest(ranks=ranks):
                self.launch(ranks, self.rank_tests(AGAINST_THE_MPI, {"CARPOOL_PRETEND_NODES": nodes}))

    def test_same_bits_on_test_hosts(self) -> None:
        self.need_test_hosts()
        succeeded(BUILD.launch(3, 3, self.rank_tests("SameBits.*")))

    def test_same_bits_on_a_node_with_groups(self) -> None:
        self.launch(35, self.rank_tests("SameBits.SumsAreServed*:SameBits.WhereOne*"))

    def test_same_bits_under_forced_algorithms(self) -> None:
        if not BUILD.is_open_mpi:
            self.skipTest("only Open MPI's orders are known")
        # The linear one, a Reduce by each of three trees, and a ring.
        for allreduce, reduce in ((1, 1), (2, 3), (2, 4), (2, 5), (4, 7)):
            with self.subTest(allreduce=allreduce, reduce=reduce):
                variables = {
                    "CARPOOL_PRETEND_NODES": "0,0,1",
                    "OMPI_MCA_coll_tuned_use_dynamic_rules": "1",
                    "OMPI_MCA_coll_tuned_allreduce_algorithm": str(allreduce),
                    "OMPI_MCA_coll_tuned_reduce_algorithm": str(reduce),
                }
                self.launch(7, self.rank_tests("SameBits.InEvery*:SameBits.ForNans*", variables))
                self.assertGreater(self.counts()["allreduce"][1], 0)

    def test_autotuned_sums(self) -> None:
        self.launch(5, self.rank_tests("AutotunedSums.*", {"CARPOOL_PRETEND_NODES": "0,0,1,1,2"}, "auto"))

    def test_reordered_sums(self) -> None:
        for nodes in ("0", "0,1,2,0,1"):
            with self.subTest(nodes):
                variables = {"CARPOOL_PRETEND_NODES": nodes, "CARPOOL_REORDER_SUMS": "on"}
                self.launch(5, self.rank_tests("ReorderedSums.*", variables, "auto"))

    def test_auto_sets_up_late(self) -> None:
        self.launch(3, self.rank_tests("Auto.*", {"CARPOOL_NONBLOCKING": "auto"}, "auto"))
