"""`carpool tune`, on stand-in commands that print their own time, and on the real MPI."""

import json
import os
import re
import shutil
import signal
import subprocess
import time
from pathlib import Path
from typing import Any

from harness.jobs import Args, Finished, Variables, run, succeeded
from job_case import BUILD, EXCHANGER, JobCase

TUNE = [str(BUILD.carpool), "tune"]
BY_METRIC = ["--metric", "took ([0-9.]+)"]

# Leaves the process group and loses its parent, as a rank may.
STRAY = "(setsid sh -c 'echo $$ >>strays; exec sleep 100' &); until [ -s strays ]; do sleep 0.01; done"


class Tune(JobCase):
    def tune(self, options: Args, command: Args, variables: Variables | None = None) -> Finished:
        return run([*TUNE, *options, "--", *command], variables, 60, self.scratch)

    def answer(self, options: Args, command: Args, variables: Variables | None = None) -> Any:
        return json.loads(succeeded(self.tune(["--json", *options], command, variables)).stdout)

    def script(self, text: str) -> Path:
        path = self.scratch / "job"
        path.write_text(f"#!/bin/sh\n{text}\n")
        path.chmod(0o755)
        return path

    def candidates(self, *values: str) -> list[str]:
        entries = [{"group": "choice", "name": value, "set": {"CHOICE": value}} for value in values]
        path = self.scratch / "candidates.json"
        path.write_text(json.dumps({"candidates": entries}))
        return ["--mpi", "mpich", "--candidates", str(path)]

    def strays(self) -> list[str]:
        path = self.scratch / "strays"
        return path.read_text().split() if path.exists() else []

    def living_strays(self) -> list[str]:
        self.assertTrue(self.strays())
        return [stray for stray in self.strays() if Path("/proc", stray).exists()]

    def test_finds_the_transport_wherever_the_bad_one_was_set(self) -> None:
        job = self.script("case ${3:-$OMPI_MCA_btl} in *sm*) echo took 2.2;; *) echo took 3.6;; esac")
        options = [*BY_METRIC, "--mpi", "openmpi5", "--only", "transport,waiting"]
        answer = self.answer(options, [job], {"OMPI_MCA_btl": "self,tcp", "OMPI_MCA_pml": "ob1"})
        self.assertEqual((answer["baseline_seconds"], answer["best"]["seconds"]), (3.6, 2.2))
        self.assertEqual(answer["best"]["environment"], {"OMPI_MCA_btl": "self,sm,tcp"})
        answer = self.answer(options, [job, "--mca", "btl", "tcp,self"])
        self.assertEqual(answer["best"]["command"][1:], ["--mca", "btl", "self,sm,tcp"])

    def test_the_pasted_lines_give_the_winning_run(self) -> None:
        job = self.script('[ "$CHOICE$1" = "it\'s \\$fast;a b" ] && echo took 1 || echo took 2')
        tuned = succeeded(self.tune([*BY_METRIC, *self.candidates("slow", "it's $fast;")], [job, "a b"]))
        self.assertIn("runs many times", tuned.stderr)
        self.assertIn("2.0 times as fast", " ".join(tuned.stdout.split()))
        self.assertEqual(run(["sh", "-c", tuned.stdout.split("\n\n")[-1]]).stdout, "took 1\n")

    def test_says_when_nothing_wins_and_resets_and_feeds_every_run(self) -> None:
        job = self.script("mkdir output && cat >>fed && echo took 1")
        (self.scratch / "input").write_text("line\n")
        args = [*TUNE, *BY_METRIC, *self.candidates("a", "b"), "--before", "rm -rf output", "--", job]
        for shell in ('"$@" <input', 'cat input | "$@"'):
            tuned = succeeded(run(["sh", "-c", shell, "sh", *args], directory=self.scratch))
            self.assertIn("Nothing beats the noise.", tuned.stdout)
            self.assertIn("up to 7 runs", tuned.stderr)
            self.assertIn("run 7,", tuned.stderr)
        self.assertEqual((self.scratch / "fed").read_text(), "line\n" * 14)

    def test_a_dry_run_runs_nothing(self) -> None:
        launcher = self.script("touch ran; export OMPI_MCA_btl=tcp").rename(self.scratch / "launch")
        options = ["--dry-run", "--mpi", "openmpi4", "--before", "touch ran"]
        text = succeeded(self.tune(options, [launcher])).stdout
        self.assertIn("export OMPI_MCA_btl=self,vader,tcp", text)
        self.assertIn("sets OMPI_MCA_btl=tcp, which outranks", " ".join(text.split()))
        self.assertFalse((self.scratch / "ran").exists())

    def compiled(self, name: str, source: str, *options: str) -> Path:
        path = self.scratch / name
        path.parent.mkdir(exist_ok=True)
        (self.scratch / "source.c").write_text(source)
        succeeded(run(["cc", "source.c", "-o", path, *options], directory=self.scratch))
        return path

    def test_a_dry_run_runs_no_launcher_and_no_tool(self) -> None:
        source = '#include <fcntl.h>\nint main(void) { return creat("ran", 0600) < 0; }'
        for name in ("mpiexec", "ldd", "ompi_info", "mpichversion", "app"):
            self.compiled(f"bin/{name}", source)
        path = f"{self.scratch / 'bin'}:{os.environ['PATH']}"
        succeeded(self.tune(["--dry-run"], ["mpiexec", "-n", "2", "app"], {"PATH": path}))
        self.assertFalse((self.scratch / "ran").exists())

    def test_knows_a_relative_of_mpich_wherever_it_lies(self) -> None:
        for soname, banner, title in (
            ("libmpi.so.12", "Intel(R) MPI Library %s", "Intel MPI"),
            ("libmpi.so.0", "MVAPICH Version: %s", "MVAPICH"),
            ("libmpi.so.12", "MPICH Version: %s", "MPICH"),
        ):
            source = f'const char banner[] = "{banner}";'
            library = self.compiled(f"lib/{soname}", source, "-shared", f"-Wl,-soname,{soname}")
            source = "extern const char banner[]; int main(void) { return *banner; }"
            program = self.compiled("app", source, str(library), "-Wl,-rpath,$ORIGIN/lib")
            self.assertEqual(self.answer(["--dry-run"], [program])["mpi"], title)

    def test_shows_no_value_of_a_forwarded_variable(self) -> None:
        variables = {"OMPI_MCA_mca_base_env_list": "API_TOKEN=hush"}
        options = ["--dry-run", "--mpi", "openmpi5", "--only", "eager"]
        text = succeeded(self.tune(options, ["true"], variables)).stdout
        self.assertNotIn("hush", text + json.dumps(self.answer(options, ["true"], variables)))
        line = next(line for line in text.splitlines() if "env_list" in line)
        pasted = run(["sh", "-c", f"{line}; echo $OMPI_MCA_mca_base_env_list"], variables)
        self.assertEqual(pasted.stdout, "API_TOKEN=hush;UCX_RNDV_THRESH\n")

    def test_a_faster_run_with_other_results_does_not_win(self) -> None:
        job = self.script(
            '[ "$CHOICE" ] && echo took 1 || echo took 2; [ "$CHOICE" != dies ] || exit 0; '
            '[ "$CHOICE" = sum ] && echo sum 41 || echo sum 42; [ "$CHOICE" != lazy ] || exit 0; '
            """[ "$CHOICE" = bits ] && printf 'a\\0' >data || printf 'b\\0' >data"""
        )
        answer = self.answer([*BY_METRIC, *self.candidates("dies", "sum", "lazy", "bits", "sound")], [job])
        self.assertEqual(
            [(candidate["verdict"], candidate["cause"]) for candidate in answer["candidates"]],
            [
                ("differs", "it did not write data"),
                ("differs", "its output differs in lines like 'sum 42'"),
                ("differs", "it did not write data"),
                ("differs", "data differs"),
                ("faster", None),
            ],
        )
        self.assertTrue(answer["best"]["results_compared"])
        answer = self.answer([*BY_METRIC, "--ignore", "^sum", *self.candidates("sum")], [job])
        self.assertEqual(answer["best"]["candidates"], ["sum"])

    def test_puts_back_the_files_that_the_runs_overwrite(self) -> None:
        folder = self.scratch / "here"
        (folder / "out").mkdir(parents=True)
        files = [folder / "result", folder / "out" / "removed", self.scratch / "named"]
        for path in files:
            path.write_text("a week's work")
        for ending in ("echo took 1", "exit 3"):
            job = self.script(f'echo new | tee result >"$1"; rm -rf out; {ending}')
            args = [*TUNE, *BY_METRIC, *self.candidates("a"), "--", job, files[2]]
            self.assertIn("put back", run(args, directory=folder).stderr)
            self.assertEqual({path.read_text() for path in files}, {"a week's work"})
        self.assertEqual({path.read_text() for path in folder.glob(".carpool-tune-*/after/*")}, {"new\n"})

    def test_runs_nothing_among_files_that_it_cannot_save(self) -> None:
        (self.scratch / "huge").touch()
        os.truncate(self.scratch / "huge", 2**32)
        job = self.script("touch ran")
        tuned = self.tune(self.candidates("a"), [job])
        self.assertEqual((tuned.returncode, (self.scratch / "ran").exists()), (2, False))
        self.assertIn("--overwrite", tuned.stderr)
        succeeded(self.tune(["--overwrite", *self.candidates("a")], [job]))

    def test_drops_a_failure_and_a_hang_and_ends_only_their_processes(self) -> None:
        job = self.script(
            "case $CHOICE in fail) echo took 0.1; exit 3;; hush) echo Fatal error in MPI_Init, took 0.1; exit;; "
            f"hang) {STRAY}; sleep 100;; esac; echo took 1"
        )
        # The bystander becomes a child of the tool itself.
        shell = 'sleep 60 >/dev/null 2>&1 & echo $! >bystander; exec "$@"'
        args = [*TUNE, "--json", *BY_METRIC, *self.candidates("fail", "hush", "hang"), "--", job]
        answer = json.loads(succeeded(run(["sh", "-c", shell, "sh", *args], directory=self.scratch)).stdout)
        bystander = int((self.scratch / "bystander").read_text())
        self.assertRegex(Path(f"/proc/{bystander}/status").read_text(), r"State:\s+[SR]")
        os.kill(bystander, signal.SIGKILL)
        self.assertIsNone(answer["best"])
        self.assertEqual(
            [candidate["verdict"] for candidate in answer["candidates"]], ["failed", "failed", "timed-out"]
        )
        self.assertEqual(self.living_strays(), [])

    def test_drops_a_run_that_dies_early_behind_a_pipe(self) -> None:
        job = self.script('if [ "$CHOICE" ]; then echo Cannot open device; else sleep 0.4; fi | cat')
        answer = self.answer(self.candidates("broken"), [job])
        self.assertEqual((answer["best"], answer["candidates"][0]["verdict"]), (None, "failed"))

    def test_runs_nothing_if_no_candidate_applies(self) -> None:
        tuned = self.tune(self.candidates(), [self.script("touch ran")])
        self.assertEqual((tuned.returncode, (self.scratch / "ran").exists()), (2, False))
        self.assertIn("no candidate", tuned.stderr)

    def test_a_signal_leaves_nothing_behind(self) -> None:
        job = self.script(f'[ -z "$CHOICE" ] || {{ {STRAY}; sleep 100; }}')
        for ending in (signal.SIGINT, signal.SIGTERM, signal.SIGKILL):
            (self.scratch / "strays").unlink(missing_ok=True)
            with subprocess.Popen(
                ["env", "--default-signal", *TUNE, "--json", *self.candidates("hang"), "--", job],
                cwd=self.scratch,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
            ) as tool:
                while not self.strays() and tool.poll() is None:
                    time.sleep(0.01)
                tool.send_signal(ending)
                # The supervisor holds the pipes until it has done its work.
                output, _ = tool.communicate(timeout=30)
            self.assertEqual(tool.returncode, -ending)
            self.assertEqual(self.living_strays(), [])
            if ending != signal.SIGKILL:
                self.assertEqual(json.loads(output)["cut_short"], "it was interrupted")

    def test_bad_usage_has_a_cause(self) -> None:
        cases: list[tuple[Args, Args, str]] = [
            ([], [], "needs a command"),
            ([], ["./absent"], "cannot run ./absent"),
            (["--budget", "soon"], ["true"], "--budget"),
            (["--only", "unknown"], ["true"], "not one of transport"),
            (["--candidates", "/dev/null"], ["true"], "no list of candidates"),
            (["--metric", "("], ["true"], "no regular expression"),
            (BY_METRIC, ["true"], "matches no line"),
            (["--before", "exit 4"], ["true"], "--before command failed: exit status 4"),
            ([], ["sh", "-c", "echo no input file; exit 3"], "exit status 3 (no input file)"),
            (["--budget", "0.1s"], ["sleep", "100"], "did not finish within the budget"),
        ]
        for options, command, cause in cases:
            tuned = self.tune(["--json", *options], command)
            self.assertEqual((tuned.returncode, tuned.stdout), (2, ""), cause)
            self.assertIn(cause, tuned.stderr.splitlines()[-1])

    def test_carpool_reaches_the_ranks_of_the_real_mpi(self) -> None:
        # Only a run whose calls went through Carpool leaves a summary, and that run reports the better time.
        wrapper = self.script('"$@" && if [ -s summary.json ]; then echo took 1; else echo took 2; fi')
        variables = {**BUILD.one_host(shares_cores=True), "CARPOOL_SUMMARY_JSON": "summary.json"}
        options = [*BY_METRIC, "--only", "carpool", "--before", "rm -f summary.json"]
        answer = self.answer(options, [wrapper, BUILD.mpiexec, "-n", "2", EXCHANGER], variables)
        self.assertEqual(answer["mpi"], BUILD.mpi)
        self.assertEqual(answer["best"]["environment"]["LD_PRELOAD"], str(BUILD.library.resolve()))

    def test_the_mpi_knows_every_variable_and_named_value(self) -> None:
        tools = Path(BUILD.mpiexec).parent
        # Some candidates only undo a setting.
        bad = {"MPIR_CVAR_NOLOCAL": "1", "MPIR_CVAR_ODD_EVEN_CLIQUES": "1", "MPIR_CVAR_NUM_CLIQUES": "2"}
        answer = self.answer(
            ["--dry-run", "--reorder-sums"], [BUILD.mpiexec, "-n", "2", "true"], {**bad, "UCX_TLS": "tcp"}
        )
        self.assertEqual(answer["mpi"], BUILD.mpi)
        settings = {item for candidate in answer["candidates"] for item in candidate["environment"].items()}
        if BUILD.is_open_mpi:
            known = succeeded(run([tools / "ompi_info", "--all", "--parsable"])).stdout
            own = [(name[9:], value) for name, value in settings if name.startswith("OMPI_MCA_")]
            for name, value in own:
                self.assertTrue(f":param:{name}:value:" in known, name)
                if name.endswith("_algorithm"):
                    self.assertTrue(re.search(rf":{name}:enumerator:value:\d+:{value}\n", known), value)
                for component in value.split(",") if name in ("pml", "btl", "mtl") else []:
                    self.assertTrue(f"mca:{name}:{component}:" in known, component)
        else:
            own = [(name, value) for name, value in settings if name.startswith("MPIR_CVAR_")]
            known = succeeded(run([tools / "mpivars"], BUILD.one_host(shares_cores=True))).stdout
            for name, _ in own:
                self.assertTrue(re.search(rf"\b{name}\b", known), name)
        self.assertGreater(len(own), 5)
        if ucx_info := shutil.which("ucx_info", path=f"{tools}:{os.environ['PATH']}"):
            for name, value in (setting for setting in settings if setting[0].startswith("UCX_")):
                self.assertRegex(succeeded(run([ucx_info, "-c"], {name: value})).stdout, rf"\n{name}=")
