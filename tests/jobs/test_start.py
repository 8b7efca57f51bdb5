"""The rule: agree on settings at the start. Also how Carpool lives and ends with the MPI."""

from harness.jobs import Args, succeeded, with_variables
from job_case import BUILD, BUILT, EXCHANGER, JobCase


class Start(JobCase):
    def preloaded(self, **settings: str) -> Args:
        variables = {"LD_PRELOAD": str(BUILD.library), "CARPOOL_SUMMARY_JSON": str(self.summary_file)}
        return with_variables({**variables, **settings}, [EXCHANGER])

    def test_variables_alone_suffice(self) -> None:
        self.launch(2, self.preloaded(CARPOOL_POLICY="always"))
        self.assert_all_accelerated()

    def test_auto_is_the_default_and_never_passes_all(self) -> None:
        self.launch(2, self.preloaded())
        self.assertEqual(self.counts(), {"alltoall": (10, 6), "alltoallv": (10, 6)})
        self.launch(2, self.preloaded(CARPOOL_POLICY="never"))
        self.assert_all_passed("policy")

    def test_auto_starts_lone_ranks_on_the_mpi(self) -> None:
        self.launch(2, self.preloaded(CARPOOL_PRETEND_NODES="0,1", CARPOOL_SET_UP_AFTER="0"))
        self.assert_all_passed("trial")

    def test_only_one_rank_may_have_a_gpu_runtime(self) -> None:
        with_driver = self.preloaded(LD_PRELOAD=f"{BUILD.library}:{BUILT / 'libamdhip64.so.1'}")
        succeeded(BUILD.launch_parts([(1, self.preloaded()), (1, with_driver)], {"UCX_MODULES": "^rocm"}))
        # With no driver, only the C library's heap is known to be the host's, and a sanitizer has its own.
        served = 0 if BUILD.cached("CARPOOL_SANITIZE") else 6
        self.assertEqual(self.counts(), {"alltoall": (10, served), "alltoallv": (10, served)})
        self.assertEqual(self.reasons("alltoall").get("gpu_buffer", 0), 6 - served)

    def test_settings_that_differ_are_named_and_turn_carpool_off(self) -> None:
        for name, value in (
            ("CARPOOL_POLICY", "never"),
            ("CARPOOL_POLICY", "auto"),
            ("CARPOOL_BUNDLE_LIMIT", "1K"),
        ):
            with self.subTest(name):
                usual = {"CARPOOL_POLICY": "always"}
                job = succeeded(
                    BUILD.launch_parts(
                        [(2, self.preloaded(**usual)), (1, self.preloaded(**{**usual, name: value}))]
                    )
                )
                self.assertEqual(job.stderr.count(f"{name} differs between ranks"), 1)
                self.assert_all_passed("settings")

    def test_a_bad_setting_on_some_ranks_is_named_once(self) -> None:
        parts = [(1, self.preloaded(CARPOOL_POLICY="always")), (2, self.preloaded(CARPOOL_STAGING="lots"))]
        job = succeeded(BUILD.launch_parts(parts))
        self.assertEqual(job.stderr.count("CARPOOL_STAGING: 'lots' is not a size"), 1)
        self.assert_all_passed("settings")

    def test_a_misspelt_setting_is_named_once(self) -> None:
        self.assertEqual(
            self.launch(2, self.preloaded(CARPOOL_POLCY="never")).stderr.count("CARPOOL_POLCY"), 1
        )

    def test_a_rank_without_carpool_is_named_as_the_cause(self) -> None:
        for policy in ("always", "never"):
            with self.subTest(policy):
                loaded = self.preloaded(CARPOOL_START_TIMEOUT="1", CARPOOL_POLICY=policy)
                job = BUILD.launch_parts([(1, loaded), (1, [EXCHANGER])], limit=60)
                self.assertNotEqual(job.returncode, 0)
                self.assertRegex(job.stderr, "not loaded Carpool.*-x LD_PRELOAD")

    def test_calls_in_a_finalize_callback_are_served(self) -> None:
        self.launch(2, self.with_carpool([EXCHANGER, "10", "finalize"]))
        self.assert_all_accelerated()

    def test_sessions(self) -> None:
        if BUILD.mpi.startswith("Open MPI 4"):
            self.skipTest("Open MPI 4 has no Sessions")
        for mode in ("session", "both"):
            with self.subTest(mode):
                self.launch(3, self.with_carpool([EXCHANGER, "10", mode], {"CARPOOL_PRETEND_NODES": "0,0,1"}))
                self.assert_all_accelerated()

    def test_a_spawned_process_may_lack_carpool(self) -> None:
        if BUILD.launch(1, 1, [EXCHANGER, "1", "spawn"]).returncode != 0:
            self.skipTest("this MPI cannot spawn here")
        self.launch(2, self.with_carpool([EXCHANGER, "10", "spawn"]))
        self.assert_all_passed("outsiders")
