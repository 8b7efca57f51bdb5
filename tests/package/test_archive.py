"""One archive serves every MPI, wherever it lies."""

import json
import re
import shutil
import tarfile

from harness.jobs import ROOT, Args, run, succeeded
from installation import ARCHIVE, CONDA, MPICH_5, MPIS, OPEN_MPI_4, ArchiveCase, carpool, prefix

OLD_GLIBC = next((CONDA / "portable").glob("*/sysroot/lib64"))
OLD_LOADER = next(OLD_GLIBC.glob("ld-linux*"))


class Contents(ArchiveCase):
    def test_is_one_folder_that_anyone_may_read(self) -> None:
        with tarfile.open(ARCHIVE) as archive:
            members = archive.getmembers()
        self.assertEqual(
            {member.name.split("/")[0] for member in members}, {ARCHIVE.name.removesuffix(".tar.gz")}
        )
        self.assertEqual({member.mode for member in members}, {0o644, 0o755})

    def test_has_a_licence_for_each_library(self) -> None:
        licences = prefix() / "share/doc/carpool/licences"
        names = {folder.name for folder in licences.iterdir() if folder.is_dir() and any(folder.iterdir())}
        self.assertLessEqual({"elfutils", "fmt", "cli11", "nlohmann_json", "xxhash", "libstdcxx"}, names)
        # Those four have no library, GCC's is linked in, and elfutils has two.
        self.assertEqual(len(names), 5 + len(list((prefix() / "lib/carpool/bundled").iterdir())) - 1)

    def test_needs_nothing_but_glibc_2_28(self) -> None:
        for file in [
            carpool(),
            *prefix().glob("libexec/*/*"),
            *prefix().glob("lib/*.so"),
            *prefix().glob("lib/*/*.so"),
        ]:
            with self.subTest(file.name):
                folders = f"{OLD_GLIBC}:{prefix()}/lib"
                job = succeeded(
                    run([OLD_LOADER, "--inhibit-cache", "--library-path", folders, "--list", file])
                )
                outside = [
                    path
                    for path in re.findall(r"=> (\S+)", job.stdout)
                    if not path.startswith((str(OLD_GLIBC), str(prefix())))
                ]
                self.assertEqual((outside, job.stderr), ([], ""))
                self.assertNotIn(str(ROOT), succeeded(run(["readelf", "--dynamic", file])).stdout)

    def test_the_commands_that_need_no_job(self) -> None:
        table = self.scratch / "times.csv"
        table.write_text("bytes,us\n8,1.5\n16,1.6\n32,1.7\n")
        commands: list[Args] = [
            ["info"],
            ["explain", table, "--operation", "alltoall"],
            ["plan", "alltoall", "--nodes", "8", "--ppn", "8", "--size", "8"],
        ]
        for command in commands:
            self.assertTrue(succeeded(run(["env", "-i", carpool(), *command])).stdout)


class EachMpi(ArchiveCase):
    def test_c_fortran_and_python_by_themselves_and_in_user_namespaces(self) -> None:
        for mpi in MPIS:
            fortran = mpi.fortran_program
            programs = {"C": [mpi.c_program], "Fortran": fortran and [fortran], "Python": mpi.python_program}
            for language, command in programs.items():
                for start in ([], ["unshare", "-Ur"]) if command else ():
                    with self.subTest(mpi=mpi.name, language=language, start=start):
                        mpi.launch(2, [*start, *self.served_and_recorded(command)])
                        self.assert_served_and_recorded(2)

    def test_info_names_the_back_end_that_the_job_loads(self) -> None:
        for mpi in MPIS:
            with self.subTest(mpi.name):
                info = succeeded(run([carpool(), "info", mpi.c_program], mpi.environment)).stdout
                self.assertRegex(info, f"back end +{mpi.back_end} ")
                job = mpi.launch(1, ["env", "LD_DEBUG=files", carpool(), "run", mpi.c_program, "0"])
                self.assertEqual(set(re.findall(r"libcarpool-(\w+)\.so", job.stderr)), {mpi.back_end})

    def test_the_benchmark_finds_the_launchers_mpi(self) -> None:
        for mpi in MPIS:
            with self.subTest(mpi.name):
                named: Args = ["--mpi-of", mpi.c_program] if mpi.back_end == "abi" else []
                job = mpi.launch(
                    2,
                    [carpool(), "bench", "alltoall", "--sizes", "1K", "--policy", "always", "--json", *named],
                )
                result = json.loads(job.stdout)
                self.assertRegex(
                    result["mpi"].replace("(R)", ""), mpi.name.replace(" 4", ".* v?4").replace(" 5", ".* v?5")
                )
                self.assertEqual(result["ranks"], 2)
                self.assertTrue(result["results"][0]["accelerated"])

    def test_tune_tries_carpool(self) -> None:
        for mpi in (OPEN_MPI_4, MPICH_5):
            command: Args = [mpi.mpiexec, "-n", "2", mpi.c_program]
            job = succeeded(run([carpool(), "tune", "--dry-run", "--", *command]))
            self.assertIn(f"{prefix()}/lib/libcarpool.so", job.stdout)


class OldGlibc(ArchiveCase):
    def test_samples_have_their_callers_also_in_a_library_that_comes_later(self) -> None:
        """The program and conda's MPICH run on glibc 2.28 itself."""
        compiler, source = CONDA / "portable/bin/gcc", ROOT / "tests/package/late_work.c"
        libraries = CONDA / "mpich5/lib"
        options: Args = [compiler, "-g", "-O0", source, f"-I{libraries}/../include"]
        succeeded(run([*options, "-DLIBRARY", "-shared", "-fPIC", "-o", self.scratch.parent / "liblate.so"]))
        program = self.scratch.parent / "late_work"
        linking = [f"-Wl,--dynamic-linker={OLD_LOADER},--disable-new-dtags,-rpath={OLD_GLIBC}:{libraries}"]
        succeeded(run([*options, *linking, f"-L{libraries}", "-lmpi", "-ldl", "-o", program]))
        job = MPICH_5.launch(2, self.served_and_recorded([program, "./liblate.so"]))
        self.assertEqual(job.stdout.split(), ["2.28"] * 2)
        self.assertRegex(
            json.dumps(self.report()["findings"][0]), "late-rank.*innermost.*work_of_library.*main"
        )


class Conda(ArchiveCase):
    def test_is_built_from_its_recipe_and_installed_into_a_fresh_environment(self) -> None:
        channel, fresh = self.scratch.parent / "channel", self.scratch.parent / "fresh"
        build: Args = [CONDA / "rattler/bin/rattler-build", "build", "--recipe", ROOT / "packaging/conda"]
        succeeded(run([*build, "--output-dir", channel, "--channel", channel], limit=600))
        create: Args = ["micromamba", "create", "--yes", "--prefix", fresh, "--override-channels"]
        succeeded(run([*create, "--channel", f"file://{channel}", "carpool"], limit=600))
        self.assertEqual(len(list(fresh.glob("conda-meta/*.json"))), 1)
        shutil.rmtree(channel)
        for mpi in (OPEN_MPI_4, MPICH_5):
            mpi.launch(2, self.served_and_recorded([mpi.c_program], fresh / "bin/carpool"))
            self.assert_served_and_recorded(2)
