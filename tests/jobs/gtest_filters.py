"""Finds the GoogleTest filters that are typed in the sources, and the tests that they select."""

import ast
import functools
import re
from collections.abc import Collection
from fnmatch import fnmatchcase

from harness.jobs import ROOT

PATTERN = r"[A-Z*][\w*/]*\.[A-Z*][\w*/]*"
FILTER = re.compile(rf"(?:--gtest_filter=)?({PATTERN}(?:[:-]{PATTERN})*)")


@functools.cache
def typed_filters(folder: str = "tests/jobs") -> set[str]:
    """The strings in a folder's Python files that have the form Suite.Test[:Suite.Test...][-Suite.Test...]."""
    return {
        match[1]
        for path in (ROOT / folder).glob("*.py")
        if path.name != "test_selection.py"
        for node in ast.walk(ast.parse(path.read_text()))
        if isinstance(node, ast.Constant) and (match := FILTER.fullmatch(str(node.value)))
    }


def listed_tests(listing: str) -> set[str]:
    """Reads the output of --gtest_list_tests."""
    suites = re.findall(r"(?m)^(\S+\.)(?:  #.*)?\n((?:  .*\n)+)", listing)
    return {suite + line.split()[0] for suite, lines in suites for line in lines.splitlines()}


def selected(gtest_filter: str, tests: Collection[str]) -> set[str]:
    """Raises LookupError for a pattern that matches nothing, which GoogleTest lets pass."""

    def matching(patterns: str, among: Collection[str]) -> set[str]:
        found: set[str] = set()
        for pattern in filter(None, patterns.split(":")):
            matches = {test for test in among if fnmatchcase(test, pattern)}
            if not matches:
                raise LookupError(f"{pattern} matches no test")
            found |= matches
        return found

    positive, _, negative = gtest_filter.partition("-")
    included = matching(positive or "*", tests)
    return included - matching(negative, included)
