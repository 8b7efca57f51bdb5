"""The recipe for Spack 1.0 and later."""

from pathlib import Path

from spack.package import conflicts, depends_on, license, requires, variant, version
from spack_repo.builtin.build_systems.cmake import CMakePackage

CHECKOUT = Path(__file__).resolve().parent.joinpath("../../../../../..").resolve()


class Carpool(CMakePackage):
    """Makes an MPI program's exchanges faster and says why it is slow, with no rebuild."""

    # The source is the clone that holds this recipe.
    git = CHECKOUT.as_uri()

    license("Apache-2.0")

    version("main", branch="main")

    variant("mpi", default=True, description="Build a back end for the MPI, and not only the tool")

    depends_on("c", type="build")
    depends_on("cxx", type="build")
    depends_on("cmake@3.22:", type="build")
    depends_on("pkgconfig", type="build")
    depends_on("cli11@2.1:", type="build")
    depends_on("fmt@9:", type="build")
    depends_on("nlohmann-json@3.11:", type="build")
    depends_on("xxhash@0.8:", type="build")
    depends_on("elfutils")
    depends_on("mpi@3:", when="+mpi", type=("build", "link", "run"))

    requires("platform=linux")
    conflicts("%gcc@:11", msg="Carpool needs the C++20 of GCC 12")

    sanity_check_is_file = ["bin/carpool"]

    def cmake_args(self) -> "list[str]":
        arguments = [self.define("BUILD_TESTING", False), self.define_from_variant("CARPOOL_WITH_MPI", "mpi")]
        if self.spec.satisfies("+mpi"):
            arguments.append(self.define("MPI_C_COMPILER", self.spec["mpi"].mpicc))
            # What else lies on the path is no part of the spec.
            arguments.append(self.define("CARPOOL_OTHER_MPIS", ""))
        return arguments
