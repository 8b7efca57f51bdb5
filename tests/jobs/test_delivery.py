"""The Debian package, the module file and the manual page, each outside the checkout."""

import os
import re
import shutil
from pathlib import Path

from harness.jobs import ROOT, run, succeeded
from job_case import BUILD, EXCHANGER, JobCase

MODULE_COMMAND = Path("/usr/bin/modulecmd")


def help_of(*command: str) -> str:
    return succeeded(run([BUILD.carpool, *command, "--help"])).stdout


class Package(JobCase):
    def test_runs_an_accelerated_job(self) -> None:
        if not (shutil.which("dpkg-shlibdeps") and shutil.which("file")):
            self.skipTest("a Debian package needs dpkg-dev and file")
        self.addCleanup(os.umask, os.umask(0o077))
        succeeded(run(["cpack", "--config", BUILD.directory / "CPackConfig.cmake", "-B", self.scratch]))
        (package,) = self.scratch.glob("carpool-*.deb")
        self.assertNotRegex(succeeded(run(["dpkg-deb", "--contents", package])).stdout, r"(?m)^.{7}-")
        needs = succeeded(run(["dpkg-deb", "--field", package, "Depends"])).stdout
        self.assertIn("libdw1", needs)
        self.assertNotIn("mpi", needs)

        succeeded(run(["dpkg-deb", "--extract", package, self.scratch / "root"]))
        prefix = self.scratch / "root" / "usr"
        carpool = prefix / "bin" / "carpool"
        preload = succeeded(run([carpool, "run", "printenv", "LD_PRELOAD"])).stdout
        self.assertEqual(preload, f"{prefix}/lib/libcarpool.so\n")
        self.launch(2, [carpool, "run", "--policy", "always", "--summary-json", self.summary_file, EXCHANGER])
        self.assert_all_accelerated()
        self.assertIn(
            "1/1", self.launch(2, [carpool, "bench", "alltoall", "--sizes", "8", "--repeats", "1"]).stdout
        )
        self.assertTrue((prefix / "share" / "man" / "man1" / "carpool.1").is_file())


class Module(JobCase):
    def test_follows_a_moved_prefix_and_a_link(self) -> None:
        if not MODULE_COMMAND.exists():
            self.skipTest("Environment Modules is not installed")
        succeeded(run(["cmake", "--install", BUILD.directory, "--prefix", self.scratch / "first"]))
        prefix = (self.scratch / "first").rename(self.scratch / "moved here")
        own_tree = prefix / "share" / "carpool" / "modulefiles"
        (file,) = own_tree.glob("carpool/*")
        link = self.scratch / "site" / "carpool" / file.name
        link.parent.mkdir(parents=True)
        link.symlink_to(file)
        script = f'eval "$({MODULE_COMMAND} sh load carpool)"; command -v carpool; echo "$MANPATH"'
        for tree in (own_tree, self.scratch / "site"):
            with self.subTest(tree.name):
                job = succeeded(run(["env", "-i", "PATH=/usr/bin", f"MODULEPATH={tree}", "sh", "-c", script]))
                self.assertEqual(job.stdout.splitlines(), [f"{prefix}/bin/carpool", f"{prefix}/share/man:"])


class ManualPage(JobCase):
    """The page that the build generates from the tool's commands and settings."""

    def setUp(self) -> None:
        self.page = (BUILD.directory / "carpool.1").read_text().replace("\\-", "-")

    def test_has_every_command_with_its_options(self) -> None:
        sections = dict(re.findall(r"(?ms)^\.SS (\w+)$(.*?)(?=^\.S[SH] )", self.page))
        commands = re.findall(r"(?m)^  (\w+)  ", help_of().partition("ubcommands:")[2])
        self.assertIn("run", commands)
        for command in commands:
            with self.subTest(command):
                self.assertCountEqual(
                    re.findall(r"(?m)^\.TP\n\.B[IR]? (--[\w-]+)", sections[command]),
                    re.findall(r"(?m)^  (--[\w-]+)", help_of(command)),
                )

    def test_is_filled_in_from_the_help_texts(self) -> None:
        self.assertNotRegex(self.page, r"%[A-Z]+%|@\w+@")
        self.assertIn('.BI --ppn " Q"\nThe number of ranks per node.\n', self.page)
        self.assertIn(".BI --dry-run\n", self.page)
        info = succeeded(run([BUILD.carpool, "info"])).stdout
        texts = re.findall(r"(?m)^  CARPOOL_.*\n +(.*)", info)
        self.assertTrue(texts)
        for text in texts:
            self.assertIn(f"\n{text}.\n", self.page)

    def test_has_every_setting_with_its_default(self) -> None:
        settings = re.findall(r"(?m)^  (CARPOOL_\w+)=(\S*)", succeeded(run([BUILD.carpool, "info"])).stdout)
        self.assertIn(("CARPOOL_POLICY", "auto"), settings)
        self.assertEqual(re.findall(r'(?m)^\.BR (CARPOOL_\w+) "=([^ "]*)', self.page), settings)
        self.assertEqual(
            re.findall(r'(?m)^\.BR (CARPOOL_\w+) .*\*"', self.page),
            re.findall(r"(?m)^\| `(CARPOOL_\w+)` \\\*", (ROOT / "docs" / "usage.md").read_text()),
        )
