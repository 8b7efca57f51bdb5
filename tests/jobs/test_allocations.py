"""A small blocking call allocates nothing."""

from job_case import BUILT, JobCase


class Allocations(JobCase):
    def test_only_the_first_small_calls_allocate(self) -> None:
        for ranks, nodes in ((2, "0"), (4, "0,0,1,1")):
            with self.subTest(nodes):
                command = self.with_carpool([BUILT / "allocations"], {"CARPOOL_PRETEND_NODES": nodes})
                first, later = map(int, self.launch(ranks, command).stdout.split())
                self.assertGreater(first, 0)
                self.assertEqual(later, 0)
                self.assertEqual(sorted(self.counts().values()), [(120, 120)] * 10 + [(241, 241)])
