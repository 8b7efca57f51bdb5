"""Debian's builds of scientific applications, with the inputs in examples/applications."""

import math
import shutil
from pathlib import Path

from harness.jobs import ROOT, run, succeeded
from harness.programs import Program, lines_matching

INPUTS = ROOT / "examples" / "applications"
PYTHON = "/usr/bin/python3"
OPENFOAM = {"WM_PROJECT_DIR": "/usr/share/openfoam"}


def decompose_mesh(directory: Path, ranks: int) -> None:
    shutil.copytree(INPUTS / "openfoam", directory, dirs_exist_ok=True)
    across = max(count for count in range(1, math.isqrt(ranks) + 1) if ranks % count == 0)
    (directory / "system" / "decomposeParDict").write_text(
        "FoamFile { version 2.0; format ascii; class dictionary; object decomposeParDict; }\n"
        f"numberOfSubdomains {ranks}; method simple;\n"
        f"simpleCoeffs {{ n ({across} {ranks // across} 1); delta 0.001; }}\n"
    )
    for step in ("blockMesh", "decomposePar"):
        succeeded(run([step], OPENFOAM, directory=directory))


def fill_box(directory: Path, _ranks: int) -> None:
    shutil.copytree(INPUTS / "gromacs", directory, dirs_exist_ok=True)
    for step in (
        "gmx solvate -cs spc216.gro -box 4 4 4 -o water.gro -p water.top",
        "gmx grompp -f water.mdp -c water.gro -p water.top -o water.tpr",
    ):
        succeeded(run(step.split(), directory=directory))


def applications() -> dict[str, Program]:
    petsc4py = ":".join(map(str, Path("/usr/lib/petscdir").glob("*/*-real/lib/python3/dist-packages")))
    return {
        "openfoam": Program(
            "OpenFOAM",
            ["icoFoam", "-parallel"],
            lambda output, _: lines_matching(".*Solving for p", output),
            OPENFOAM,
            prepare=decompose_mesh,
        ),
        "petsc": Program(
            "PETSc, conjugate gradients",
            [PYTHON, INPUTS / "petsc" / "poisson.py"],
            lambda output, _: lines_matching("RESULT", output),
            {"PYTHONPATH": petsc4py},
        ),
        "cp2k": Program(
            "CP2K",
            ["cp2k.psmp", "-i", INPUTS / "cp2k" / "water.inp"],
            lambda output, _: lines_matching(r" *ENERGY\| Total", output),
        ),
        "espresso": Program(
            "Quantum ESPRESSO",
            ["pw.x", "-in", INPUTS / "espresso" / "silicon.in"],
            lambda output, _: lines_matching(r"!\s+total energy", output),
        ),
        "gromacs": Program(
            "GROMACS",
            "gmx_mpi mdrun -deffnm water -ntomp 1 -npme 0 -dlb no -notunepme -reprod -pin off".split(),
            lambda _, directory: (directory / "water.gro").read_text(),
            prepare=fill_box,
        ),
        "lammps": Program(
            "LAMMPS with PPPM",
            ["lmp", "-log", "none", "-in", INPUTS / "lammps" / "in.salt"],
            lambda output, _: lines_matching("RESULT", output),
        ),
        "h5py": Program(
            "h5py",
            [PYTHON, INPUTS / "h5py" / "checkpoints.py"],
            lambda output, _: lines_matching("RESULT", output),
        ),
        "mpb": Program(
            "MPB",
            ["mpb-mpi", INPUTS / "mpb" / "spheres.ctl"],
            lambda output, _: lines_matching("freqs:", output),
            {"GUILE_AUTO_COMPILE": "0"},
        ),
        "nwchem": Program(
            "NWChem",
            ["nwchem.openmpi", INPUTS / "nwchem" / "water.nw"],
            # The last digits vary from run to run without Carpool too.
            lambda output, _: f"{float(lines_matching(' *Total SCF energy', output).split()[-1]):.8f}",
            # Debian turns off the one-sided component that works over TCP.
            {"OMPI_MCA_osc": "sm,pt2pt"},
        ),
    }
