"""No test drops out when it is renamed or moved."""

import re
import unittest
from collections.abc import Iterable

from gtest_filters import listed_tests, selected, typed_filters
from harness.jobs import ROOT, run, succeeded
from job_case import BUILD, SOURCES, JobCase, rank_tests

TESTS = BUILD.directory / "tests"


def faults_of(filters: Iterable[str], programs: dict[str, set[str]]) -> list[str]:
    """Each filter must fit exactly one program, and each test must be selected by a filter."""
    faults = []
    unselected = {program: set(tests) for program, tests in programs.items()}
    for gtest_filter in sorted(filters):
        fits, misses = [], []
        for program, tests in programs.items():
            try:
                unselected[program] -= selected(gtest_filter, tests)
                fits.append(program)
            except LookupError as error:
                misses.append(f"{error} of {program}")
        if len(fits) != 1:
            faults.append(f"{gtest_filter}: {'; '.join(misses) or 'it fits several programs'}")
    return faults + [f"no job runs {test}" for tests in unselected.values() for test in sorted(tests)]


class Selection(JobCase):
    maxDiff = None

    def listed(self, program: str) -> set[str]:
        return listed_tests(self.launch(1, [TESTS / program, "--gtest_list_tests"]).stdout)

    def test_every_pattern_matches_and_every_test_is_run(self) -> None:
        programs = {program: self.listed(program) for program in ("rank_tests", "fault_tests")}
        self.assertEqual(faults_of(typed_filters(), programs), [])
        for gtest_filter in typed_filters("scripts/harness"):
            self.assertTrue(selected(gtest_filter, programs["rank_tests"]))

    @unittest.skipIf(BUILD.cached("CARPOOL_TEST_MPI_ONLY") == "ON", "this build has no unit tests")
    def test_the_filters_in_cmake_match(self) -> None:
        tests = listed_tests(succeeded(run([TESTS / "unit_tests", "--gtest_list_tests"])).stdout)
        for gtest_filter in re.findall(
            r"GTEST_FILTER=([^\s)]+)", (ROOT / "tests/CMakeLists.txt").read_text()
        ):
            self.assertTrue(selected(gtest_filter, tests))

    def test_python_tests_are_only_in_files_that_are_run(self) -> None:
        with_tests = {path for path in (ROOT / "tests").rglob("*.py") if "def test_" in path.read_text()}
        self.assertEqual(
            with_tests, {*ROOT.glob("tests/jobs/test_*.py"), *ROOT.glob("tests/package/test_*.py")}
        )

    def test_only_job_case_passes_a_filter(self) -> None:
        passing = {
            path.name for path in SOURCES.glob("*.py") if re.search("(?i)gtest_filter=", path.read_text())
        }
        self.assertEqual(passing, {"job_case.py", "gtest_filters.py", "test_selection.py"})


class Guards(unittest.TestCase):
    def faults(self, *filters: str) -> list[str]:
        return faults_of(
            filters, {"program": listed_tests("A.\n  One\n  Two  # GetParam() = 2\nB.\n  One\n")}
        )

    def test_filters_that_select_everything_pass(self) -> None:
        self.assertEqual(self.faults("A.*:B.*-*.Two", "A.Two"), [])

    def test_a_pattern_that_matches_nothing_fails(self) -> None:
        self.assertEqual(self.faults("*.*", "A.*:C.*"), ["A.*:C.*: C.* matches no test of program"])
        self.assertEqual(self.faults("*.*", "B.*-*.Two"), ["B.*-*.Two: *.Two matches no test of program"])

    def test_a_test_that_nothing_selects_fails(self) -> None:
        self.assertEqual(self.faults("*.*-A.Two"), ["no job runs A.Two"])

    def test_a_filter_cannot_count_for_two_programs(self) -> None:
        faults = faults_of(["*.One"], {"first": {"A.One"}, "second": {"B.One"}})
        self.assertEqual(faults, ["*.One: it fits several programs"])

    def test_a_filter_that_is_put_together_at_run_time_is_refused(self) -> None:
        with self.assertRaisesRegex(ValueError, "one string"):
            rank_tests("Unseen.*")
