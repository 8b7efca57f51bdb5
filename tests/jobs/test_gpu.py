"""GPU buffers, with a stand-in for each driver. Its times mean nothing."""

import json

from harness.jobs import Args, Variables, succeeded, with_variables
from job_case import BUILD, BUILT, EXCHANGER, SANITIZER, rank_tests
from profile_case import ProfileCase

# The MPIs themselves must not take the stand-in for a GPU.
STAND_IN_CUDA = {
    "LD_LIBRARY_PATH": str(BUILT),
    "UCX_MODULES": "^cuda,rocm",
    "OMPI_MCA_accelerator": "null",
    **SANITIZER,
}


class Gpu(ProfileCase):
    def check(self, ranks: int, names: str, driver: str = "cuda", variables: Variables | None = None) -> None:
        command = rank_tests(names)
        job = self.launch(
            ranks,
            self.with_carpool(command, {"GPU_DRIVER": str(BUILT / f"lib{driver}.so.1"), **(variables or {})}),
        )
        self.assertRegex(job.stdout, r"PASSED  \].*[1-9]\d* test")
        self.assertGreater(self.summary()["device_transfers"], 0)

    def test_transfers_do_not_grow_with_the_peers(self) -> None:
        for ranks, nodes in ((2, "0"), (3, "0,1,2"), (7, "0,0,1")):
            with self.subTest(nodes):
                self.check(ranks, "Gpu.*:StandInGpu.*", variables={"CARPOOL_PRETEND_NODES": nodes})

    def test_forwarded_blocks_take_the_same_transfers(self) -> None:
        self.check(
            5, "Gpu.*", variables={"CARPOOL_PRETEND_NODES": "0,1,2,3,0", "CARPOOL_FORWARDING": "always"}
        )
        self.assertTrue(any(operation["forwarded"] > 0 for operation in self.summary()["operations"]))

    def test_more_than_the_window_holds(self) -> None:
        for nodes in ("0,1", ",".join(map(str, range(10)))):
            with self.subTest(nodes):
                self.check(
                    10,
                    "SmallStagingGpu.*",
                    variables={"CARPOOL_PRETEND_NODES": nodes, "CARPOOL_STAGING": "256K"},
                )

    def test_hip_and_level_zero_when_switched_on(self) -> None:
        for driver in ("amdhip64", "ze_loader"):
            with self.subTest(driver):
                self.check(
                    3, "Gpu.*", driver, {"CARPOOL_GPUS": "hip,level-zero", "CARPOOL_PRETEND_NODES": "0,0,1"}
                )

    def test_copies_wait_for_the_default_stream(self) -> None:
        self.check(2, "BusyGpu.*")
        self.check(2, "BusyGpu.*", "amdhip64", {"CARPOOL_GPUS": "hip"})

    def test_auto_leaves_device_buffers_to_the_mpi(self) -> None:
        command = rank_tests("GpuUnderAuto.*")
        self.launch(3, self.with_carpool(command, {"GPU_DRIVER": str(BUILT / "libcuda.so.1")}, "auto"))
        self.assertEqual(self.reasons("alltoall"), {"gpu_buffer": 1})

    def test_they_are_off_by_default_and_the_mpi_copies(self) -> None:
        variables = {"CARPOOL_PRETEND_NODES": "0,0,1", "CARPOOL_ARENA_LIMIT": "1K"}
        self.check(3, "DeviceMemory.*", "amdhip64", variables)

    def test_host_buffers_are_not_copied_beside_a_driver(self) -> None:
        self.launch(
            2, self.with_carpool([EXCHANGER], {**STAND_IN_CUDA, "LD_PRELOAD": str(BUILT / "libcuda.so.1")})
        )
        self.assert_all_accelerated()
        self.assertEqual(self.summary()["device_transfers"], 0)

    def bench(self, *args: str, variables: Variables | None = None) -> Args:
        command: Args = [BUILD.carpool, "bench", "--device", "cuda", "--repeats", "1", "--json", *args]
        return with_variables({**STAND_IN_CUDA, **(variables or {})}, command)

    def test_bench_verifies_each_baseline(self) -> None:
        for baseline in ("copy-a-peer", "copy-each-way"):
            with self.subTest(baseline):
                answer = json.loads(
                    self.launch(
                        2, self.bench("--policy", "always", "--baseline", baseline, "--sizes", "100")
                    ).stdout
                )
                self.assertEqual((answer["device"], answer["baseline"]), ("cuda", baseline))
                self.assertEqual([row["accelerated"] for row in answer["results"]], [True, True])

    def test_bench_keeps_gpu_memory_from_an_mpi_that_cannot_take_it(self) -> None:
        job = BUILD.launch(1, 1, self.bench())
        self.assertNotEqual(job.returncode, 0)
        self.assertIn("this MPI does not take GPU memory", job.stderr)

    def test_a_profile_has_the_kind_of_memory(self) -> None:
        args = "alltoall --policy always --baseline copy-each-way --sizes 100".split()
        succeeded(
            BUILD.launch(
                1, 2, self.bench(*args, variables={"CARPOOL_PROFILE": str(self.scratch / "profile")})
            )
        )
        sites = [site for site in self.report()["runs"][0]["sites"] if site["operation"] == "alltoall"]
        self.assertIn("device", [site["memory"] for site in sites])
