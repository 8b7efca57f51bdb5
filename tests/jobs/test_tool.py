"""The `carpool` command, as its users meet it."""

import json
import os
import re
from pathlib import Path

from harness.jobs import ROOT, run, succeeded, with_variables
from job_case import BUILD, EXCHANGER, HAS_PROGRESS_HOOK, JobCase


class Run(JobCase):
    def test_says_and_writes_nothing_by_default(self) -> None:
        job = self.launch(2, [BUILD.carpool, "run", EXCHANGER])
        self.assertEqual((job.stdout, os.listdir(self.scratch)), ("", []))
        self.assertNotIn("carpool", job.stderr.lower())

    def test_replaces_itself_and_keeps_a_preload(self) -> None:
        script = f'echo $$; LD_PRELOAD=libm.so.6 exec "{BUILD.carpool}" run sh -c \'echo $$ "$LD_PRELOAD"\''
        before, after, preload = succeeded(run(["sh", "-c", script])).stdout.split()
        self.assertEqual((after, preload), (before, f"libm.so.6:{BUILD.library}"))

    def test_leaves_the_programs_arguments_alone(self) -> None:
        args = [
            "--policy",
            "-h",
            "--",
            "",
            "two words",
            "[a,b]",
            "info",
            "run",
            "++",
            "--summary=x",
            "$HOME",
        ]
        for separator in ([], ["--"], ["--summary"], ["--policy=never", "--"]):
            with self.subTest(separator):
                job = succeeded(run([BUILD.carpool, "run", *separator, "printf", "%s\\n", *args]))
                self.assertEqual(job.stdout.splitlines(), args)

    def test_runs_a_program_that_is_named_like_a_command(self) -> None:
        (self.scratch / "bench").symlink_to("/bin/echo")
        self.assertEqual(run([BUILD.carpool, "run", "bench", "-n", "x"], directory=self.scratch).stdout, "x")

    def test_prints_a_summary(self) -> None:
        job = self.launch(2, [BUILD.carpool, "run", "--summary", EXCHANGER])
        self.assertRegex(job.stderr, r"alltoallv +10 +6 ")
        self.assertIn("alltoall: 4 went to the MPI, because they were among the first calls", job.stderr)

    def test_prints_the_summary_that_it_cannot_write(self) -> None:
        job = self.launch(1, [BUILD.carpool, "run", "--summary-json", "missing/summary.json", EXCHANGER])
        self.assertRegex(
            job.stderr, r"(?s)cannot write the summary to /.*missing/summary.json.*alltoallv +10"
        )

    def test_a_missing_program(self) -> None:
        job = run([BUILD.carpool, "run", "./no-such-program"])
        self.assertEqual(
            (job.returncode, job.stderr),
            (127, "carpool: cannot run ./no-such-program: No such file or directory\n"),
        )

    def test_works_from_a_moved_prefix_with_a_space(self) -> None:
        succeeded(run(["cmake", "--install", BUILD.directory, "--prefix", self.scratch / "first"]))
        carpool = (self.scratch / "first").rename(self.scratch / "moved here") / "bin" / "carpool"
        self.launch(2, [carpool, "run", "--policy", "always", "--summary-json", "summary.json", EXCHANGER])
        self.assert_all_accelerated()
        self.assertIn(
            "alltoall",
            self.launch(2, [carpool, "bench", "alltoall", "--sizes", "8", "--repeats", "1"]).stdout,
        )


class Usage(JobCase):
    def test_bad_usage_gets_one_line_that_names_the_cause(self) -> None:
        for args, cause in (
            ([], "no command"),
            (["fly"], "fly"),
            (["run"], "needs a program"),
            (
                ["run", "--policy", "sometimes", "true"],
                "--policy.*'sometimes' is not one of auto, always, never",
            ),
            (["run", "--profile", "/bin/sh"], "--profile needs a DIR before the program"),
            (["run", "--summary-json", "/bin/sh", "true"], "--summary-json needs a FILE before the program"),
            (["run", "--sumary", "true"], "--sumary"),
            (["run", "--summary-json", "--summary", "true"], "--summary-json needs a value"),
            (["bench", "alltoall", "--pattern", "sparse"], "needs alltoallv or alltoallw"),
            (["bench", "send"], "'send' is not one of alltoall, ialltoall"),
            (["bench", "--sizes", "64:8"], "--sizes: '64:8'"),
            (["bench", "--sizes", "0"], "--sizes: '0'"),
            (["bench", "--pattern", "dense"], "--pattern: 'dense'"),
        ):
            with self.subTest(args):
                job = run([BUILD.carpool, *args])
                self.assertEqual((job.returncode, job.stdout), (2, ""))
                self.assertRegex(job.stderr, rf"\Acarpool: .*{cause}.*\n\Z")

    def test_output_that_is_lost_is_an_error(self) -> None:
        for args in (
            "info",
            "--version",
            "plan barrier --nodes 2 --ppn 2",
            "tune --dry-run --mpi mpich --only alltoall true",
            "bench barrier --repeats 1",
            "bench barrier --repeats 1 --json",
        ):
            with self.subTest(args):
                command = ["sh", "-c", f'exec "$0" {args} >/dev/full', str(BUILD.carpool)]
                job = BUILD.launch(1, 1, command) if args.startswith("bench") else run(command)
                self.assertNotEqual(job.returncode, 0)
                self.assertIn("No space left", job.stderr)

    def test_a_bad_variable_stops_the_launch(self) -> None:
        job = run([BUILD.carpool, "run", "true"], {"CARPOOL_STAGING": "8Q"})
        self.assertEqual(
            (job.returncode, job.stderr),
            (2, "carpool: CARPOOL_STAGING: '8Q' is not a size such as 512, 4K or 8M\n"),
        )


class Info(JobCase):
    def test_names_the_mpi_and_what_the_host_allows(self) -> None:
        output = succeeded(run([BUILD.carpool, "info"])).stdout
        self.assertRegex(output, rf"back ends +\w+ \({BUILD.mpi}\)")
        self.assertRegex(output, "shared memory +yes")
        self.assertRegex(output, r"(?s)blocking +alltoall, .*neighbor_alltoallw")
        output = succeeded(run([BUILD.carpool, "info"], {"CARPOOL_ARENA_DIR": "/missing"})).stdout
        self.assertRegex(output, "shared memory +no: .*/missing")

    def info_on(self, program: str | Path) -> str:
        return " ".join(succeeded(run([BUILD.carpool, "info", program])).stdout.split())

    def test_says_which_back_end_a_program_gets_and_why(self) -> None:
        output = self.info_on(EXCHANGER)
        name = BUILD.cached("CARPOOL_BACK_END")
        self.assertRegex(output, rf"back end {name} \({BUILD.mpi}\) why It loads /\S+/libmpi\S+, which is ")
        self.assertEqual("with the MPI's own bits" in output, BUILD.is_open_mpi)
        self.assertEqual("other forms none" in output, not HAS_PROGRESS_HOOK)

    def test_says_why_a_program_has_no_back_end_yet(self) -> None:
        script = self.scratch / "job.sh"
        script.write_text("#!/bin/sh\n")
        self.assertIn("back end none for now why It is a script", self.info_on(script))
        self.assertIn("It loads no MPI at its start", self.info_on("sh"))
        self.assertIn("If it is linked statically", self.info_on("/sbin/ldconfig"))
        job = run([BUILD.carpool, "info", "./absent"])
        self.assertEqual((job.returncode, job.stdout), (2, ""))
        self.assertIn("cannot read ./absent: No such file", job.stderr)

    def test_the_benchmark_takes_the_mpi_of_a_program(self) -> None:
        bench = [BUILD.carpool, "bench", "barrier", "--repeats", "1", "--json", "--mpi-of"]
        self.assertEqual(json.loads(self.launch(2, [*bench, EXCHANGER]).stdout)["built_for"], BUILD.mpi)
        job = run([*bench, "sh"])
        self.assertEqual(job.returncode, 2)
        self.assertIn("sh gives no MPI to time", job.stderr)

    def test_the_manual_has_every_setting_with_its_default(self) -> None:
        settings = re.findall(r"(?m)^  (CARPOOL_\w+)=(\S*)", succeeded(run([BUILD.carpool, "info"])).stdout)
        manual = re.findall(
            r"(?m)^\| `(CARPOOL_\w+)`[ *\\]* \| (?:`(\S+)` )?\|", (ROOT / "docs" / "usage.md").read_text()
        )
        self.assertIn(("CARPOOL_POLICY", "auto"), settings)
        self.assertEqual(manual, settings)


class Bench(JobCase):
    def test_every_collective_has_a_workload_in_every_form(self) -> None:
        blocking = (
            "allgather allgatherv barrier bcast allreduce reduce reduce_scatter reduce_scatter_block scan exscan"
            " gather gatherv scatter scatterv neighbor_allgather neighbor_allgatherv neighbor_alltoall"
            " neighbor_alltoallv neighbor_alltoallw"
        ).split()
        pending = ["iallreduce", "igatherv", "allreduce_init", "neighbor_alltoallv_init"]
        names = blocking + (pending if HAS_PROGRESS_HOOK else [])
        command = [BUILD.carpool, "bench", *names, "split", "--sizes", "24", "--repeats", "1", "--json"]
        rows = json.loads(self.launch(2, [*command, "--policy", "always"]).stdout)["results"]
        self.assertEqual([row["operation"] for row in rows], [*names, "split"])
        if BUILD.is_open_mpi:
            self.assertEqual([row["operation"] for row in rows if not row["accelerated"]], [])

    def test_the_fastest_forced_algorithm_is_named(self) -> None:
        command = [
            BUILD.carpool,
            "bench",
            "allreduce",
            "--forced",
            "--sizes",
            "8",
            "--repeats",
            "1",
            "--json",
        ]
        (row,) = json.loads(self.launch(2, command).stdout)["results"]
        self.assertEqual("forced_algorithm" in row and row["forced_seconds"] > 0, BUILD.is_open_mpi)

    def test_json_has_times_and_counts_messages(self) -> None:
        command = [BUILD.carpool, "bench", "--sizes", "8,32K:64K", "--repeats", "1", "--json"]
        command += ["--policy", "always"]
        job = self.launch(
            4, with_variables({"CARPOOL_PRETEND_NODES": "0,0,1,1", "CARPOOL_CORES": "shared"}, command)
        )
        answer = json.loads(job.stdout)
        self.assertIs(answer["shared_cores"], True)
        self.assertEqual(
            [
                (row["operation"], row["size"], row["blocks_between_nodes"], row["messages_between_nodes"])
                for row in answer["results"]
            ],
            [
                ("alltoall", 8, 8, 2),
                ("alltoall", 32768, 8, 8),
                ("alltoall", 65536, 8, 8),
                ("alltoallv", 8, 8, 2),
                ("alltoallv", 32768, 8, 10),  # Two bundles announce the blocks.
                ("alltoallv", 65536, 8, 10),
            ],
        )
        for row in answer["results"]:
            self.assertAlmostEqual(row["ratio"], row["mpi_seconds"] / row["carpool_seconds"])
        self.assertRegex(job.stderr, r"(?s)1/6 .* 6/6 ")

    def test_verifies_every_operation_on_both_sides(self) -> None:
        names = [
            "alltoallw",
            "allgather",
            "allgatherv",
            "barrier",
            "bcast",
            "allreduce",
            "round",
            "communicator",
        ]
        if HAS_PROGRESS_HOOK:
            names += [
                "ialltoall",
                "ialltoallv",
                "ialltoallw",
                "alltoall_init",
                "alltoallv_init",
                "alltoallw_init",
            ]
        command = [
            BUILD.carpool,
            "bench",
            *names,
            "--sizes",
            "100",
            "--repeats",
            "1",
            "--policy",
            "always",
            "--json",
        ]
        job = self.launch(2, with_variables({"CARPOOL_PRETEND_NODES": "0,1"}, command))
        rows = json.loads(job.stdout)["results"]
        self.assertEqual(
            [(row["operation"], row["accelerated"]) for row in rows], [(name, True) for name in names]
        )

    def test_text_for_each_pattern(self) -> None:
        for pattern in ("skewed", "sparse"):
            with self.subTest(pattern):
                job = self.launch(
                    2, [BUILD.carpool, "bench", "--pattern", pattern, "--sizes", "100", "--repeats", "2"]
                )
                self.assertRegex(
                    job.stdout,
                    rf"1/1 alltoallv +{pattern} +100 B .*s +[\d.]+x +[\d.]+-[\d.]+ +0 +(0|passed)\n",
                )
                self.assertRegex(job.stdout, "Shared cores: (yes|no)")

    def test_skips_what_does_not_fit(self) -> None:
        answer = json.loads(
            self.launch(2, [BUILD.carpool, "bench", "alltoall", "--sizes", "1G", "--json"]).stdout
        )
        self.assertEqual((answer["results"], [row["size"] for row in answer["skipped"]]), ([], [2**30]))
