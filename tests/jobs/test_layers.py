"""The check of the layers, which scripts/lint runs, fails on each kind of violation."""

import tempfile
import unittest
from pathlib import Path

from harness.layers import NAMESPACES, violations


def check(files: dict[str, str]) -> str:
    with tempfile.TemporaryDirectory() as root:
        for name, text in files.items():
            Path(root, name).parent.mkdir(parents=True, exist_ok=True)
            Path(root, name).write_text(text)
        return "\n".join(violations(Path(root)))


def check_include(path: str, header: str) -> str:
    return check({f"src/{path}": f"#include {header}\nnamespace {NAMESPACES[path.split('/')[0]]} {{\n}}\n"})


class Layers(unittest.TestCase):
    def test_includes_may_point_down(self) -> None:
        for path, header in (
            ("common/sys/a.h", '"common/b.h"'),
            ("common/a.h", "<sys/types.h>"),
            ("runtime/mpi/host/a.cpp", '"runtime/shm/b.h"'),
            ("runtime/mpi/host/a.cpp", "<mpi.h>"),
            ("bench/a.cpp", "<mpi.h>"),
            ("bench/a.cpp", '"runtime/mpi/standard.h"'),
            ("tool/cli/a.cpp", '"tool/findings/b.h"'),
        ):
            with self.subTest(f"{path} {header}"):
                self.assertEqual(check_include(path, header), "")

    def test_includes_may_not_point_up_or_across(self) -> None:
        for path, header in (
            ("common/a.h", '"runtime/shm/b.h"'),
            ("common/a.cpp.in", "<tool/cli/b.h>"),
            ("runtime/mpi/a.cpp", '"tool/findings/b.h"'),
            ("tool/cli/a.cpp", '"runtime/shm/b.h"'),
            ("tool/cli/a.cpp", '"bench/b.h"'),
            ("bench/a.cpp", '"runtime/mpi/host/b.h"'),
            ("runtime/mpi/standard.h", '"runtime/mpi/host/b.h"'),
            ("runtime/engine/select/a.h", '"runtime/memory/b.h"'),
            ("tool/explain/a.h", '"tool/report/b.h"'),
            ("tool/tune/a.h", '"tool/render/b.h"'),
        ):
            with self.subTest(f"{path} {header}"):
                self.assertIn("may not depend on", check_include(path, header))

    def test_only_the_binding_and_the_benchmark_reach_the_mpi(self) -> None:
        for header in ("<mpi.h>", '"mpi.h"', "<mpi-ext.h>", "<mpich/mpi.h>", '"runtime/mpi/standard.h"'):
            for path in ("common/a.h", "runtime/profiler/a.h", "tool/cli/a.h"):
                with self.subTest(f"{path} {header}"):
                    self.assertIn(f"src/{path} includes", check_include(path, header))

    def test_a_relative_path_is_refused(self) -> None:
        for header in ('"b.h"', '"../tool/cli/b.h"', '"common/../tool/cli/b.h"'):
            with self.subTest(header):
                self.assertIn("not the path of a layer's header", check_include("common/a.h", header))

    def test_a_new_folder_must_be_listed(self) -> None:
        self.assertEqual(check({"src/tool/cli2/a.h": ""}), "src/tool/cli2/a.h is in no layer")

    def test_a_file_opens_the_namespace_of_its_layer(self) -> None:
        for path, text in (
            ("tool/cli/a.h", "int a;\n"),
            ("tool/cli/a.h", "namespace carpool {\n}\n"),
            ("tool/cli/a.h", "/*\nnamespace carpool::tool {\n*/\nint a;\n"),
            ("common/a.h", "namespace carpool {\n}\nnamespace carpool::tool {\n}\n"),
        ):
            with self.subTest(text):
                self.assertIn("must open namespace", check({f"src/{path}": text}))
        for text in ("namespace carpool::tool::inner {\n}\n", "// Macros.\n#define A \\\n  int a;\n"):
            with self.subTest(text):
                self.assertEqual(check({"src/tool/cli/a.h": text}), "")

    def test_the_tests_mirror_the_sources(self) -> None:
        files = ("src/tool/cli/a.h", "tests/tool/cli/samples/a", "tests/tool/old/a.cpp", "tests/support/a.h")
        self.assertEqual(check(dict.fromkeys(files, "")), "tests/tool/old has no twin src/tool/old")
