"""Makes a prefix stand alone: copies in the libraries that it needs, and the licences of all that it holds.

Usage: python3 -m harness.bundle PREFIX CONDA_ENVIRONMENT
"""

import json
import shutil
import sys
from pathlib import Path
from typing import Any

from harness.jobs import run, succeeded

# These are compiled or linked in. The last stands for GCC's runtime libraries.
BUILT_IN = ["cli11", "fmt", "nlohmann_json", "xxhash", "libstdcxx"]


def patchelf(*arguments: str | Path) -> list[str]:
    return succeeded(run(["patchelf", *arguments])).stdout.split()


def copy_needed(binary: Path, source: Path, destination: Path) -> set[Path]:
    """Gives the originals. What `source` lacks is part of glibc."""
    copied = set()
    for name in patchelf("--print-needed", binary):
        if (source / name).exists() and not (destination / name).exists():
            shutil.copyfile(source / name, destination / name)
            patchelf("--set-rpath", "$ORIGIN", destination / name)
            copied |= {source / name} | copy_needed(source / name, source, destination)
    return copied


def copy_licences(packages: list[Any], folder: Path) -> None:
    lines = [
        "This archive holds code of these packages from conda-forge, which has their recipes and sources.",
        "",
    ]
    for package in packages:
        (texts,) = Path(package["extracted_package_dir"]).glob("*/licenses")
        shutil.copytree(texts, folder / package["name"])
        lines.append(
            f"{package['name']} {package['version']} (build {package['build']}): {package['license']}"
        )
    # The licences of elfutils and of GCC's runtime are additions to this one.
    shutil.copyfile("/usr/share/common-licenses/GPL-3", folder / "GPL-3")
    (folder / "README").write_text("\n".join([*lines, ""]))


def bundle(prefix: Path, environment: Path) -> None:
    tool = prefix / "bin" / "carpool"
    bundled = prefix / "lib" / "carpool" / "bundled"
    bundled.mkdir()
    files = {str(path.relative_to(environment)) for path in copy_needed(tool, environment / "lib", bundled)}
    # The compiler has recorded its own folder in each file.
    for binary in [
        *prefix.glob("lib/*.so"),
        *prefix.glob("lib/carpool/*.so"),
        *prefix.glob("libexec/carpool/*"),
    ]:
        patchelf("--remove-rpath", binary)
    patchelf("--force-rpath", "--set-rpath", "$ORIGIN/../lib/carpool/bundled", tool)

    installed = [json.loads(record.read_text()) for record in sorted(environment.glob("conda-meta/*.json"))]
    held = [package for package in installed if package["name"] in BUILT_IN or files & set(package["files"])]
    copy_licences(held, prefix / "share" / "doc" / "carpool" / "licences")


if __name__ == "__main__":
    bundle(Path(sys.argv[1]), Path(sys.argv[2]))
