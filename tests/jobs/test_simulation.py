"""Simulated times have no noise, so the model of `carpool plan` can be held against them."""

import unittest

from harness.simulation import Case
from job_case import BUILD


@unittest.skipUnless((BUILD.directory / "tests" / "simulate").exists(), "SimGrid is not installed")
class Simulation(unittest.TestCase):
    def test_the_plan_has_the_messages_and_the_time_within_the_models_factor_of_three(self) -> None:
        for case, algorithm, forwarding in (
            (Case(8, 8, 8), "pairs", "auto"),
            (Case(16, 24, 64), "carpool", "auto"),
            (Case(8, 12, 4096), "carpool", "auto"),
            (Case(64, 4, 8), "carpool", "never"),
            (Case(70, 3, 16), "carpool", "always"),
        ):
            with self.subTest(f"{algorithm} on {case}"):
                simulated, planned = case.simulated(BUILD, algorithm, forwarding), case.planned(
                    BUILD, algorithm, forwarding
                )
                self.assertEqual(simulated["messages_per_node"], planned["messages_per_node"])
                self.assertTrue(0.7 < planned["seconds"] / simulated["seconds"] < 3, (planned, simulated))

    def test_bruck_sends_one_message_a_rank_for_each_doubling(self) -> None:
        """This checks only the simulator's own Bruck, which is the baseline of the next test."""
        self.assertEqual(Case(12, 1, 8).simulated(BUILD, "bruck")["messages_per_node"], 4)

    def test_aggregation_beats_bruck_and_the_direct_exchange_on_small_blocks(self) -> None:
        case = Case(8, 12, 8)
        carpool = case.simulated(BUILD, "carpool")
        self.assertEqual(carpool["messages_per_node"], case.nodes - 1)
        for baseline in ("bruck", "pairs"):
            with self.subTest(baseline):
                self.assertLess(carpool["seconds"], case.simulated(BUILD, baseline)["seconds"])
