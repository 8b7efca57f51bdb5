#include "tool/cli/mpi_choice.h"

#include <unistd.h>

#include "common/error.h"
#include "common/format.h"
#include "common/sys/ancestors.h"
#include "common/text.h"

namespace carpool::tool {
namespace {

namespace fs = std::filesystem;

// The launcher itself is a rank's ancestor only on its own node. Elsewhere, its daemon is.
std::optional<MpiInUse> mpi_of_ancestors(const Environment& environment) {
  for (const pid_t process : ancestors()) {
    std::error_code unreadable;
    fs::path program = fs::read_symlink(formatted("/proc/{}/exe", process), unreadable);
    const std::string name = program.filename();
    if (name.starts_with("hydra_")) {
      program.replace_filename("mpiexec.hydra");
    } else if (!starts_with_any(name, {"orte", "prte", "mpiexec", "mpirun"})) {
      continue;
    }
    if (std::optional<MpiInUse> mpi = mpi_of_launcher(program, environment)) return mpi;
  }
  return std::nullopt;
}

std::vector<fs::path> libraries_on_offer(const Environment& environment) {
  std::vector<fs::path> libraries;
  const std::string folders =
      value_in(environment, "LD_LIBRARY_PATH") + ":" + value_in(environment, "CRAY_LD_LIBRARY_PATH");
  for (const std::string_view folder : split(folders, ':')) {
    for (const char* name :
         {"libmpi.so", "libmpi.so.40", "libmpi.so.12", "libmpich.so.12", "libmpich.so", "libmpi_abi.so"})
      if (!folder.empty()) libraries.push_back(fs::path(folder) / name);
  }
  for (const BackEnd& back_end : built_back_ends()) libraries.emplace_back(back_end.mpi_library);
  if (const std::optional<MpiInUse> mpi = mpi_of_launcher("mpiexec", environment))
    libraries.push_back(mpi->library);
  return libraries;
}

std::optional<MpiInUse> mpi_of_file(const fs::path& path) {
  const std::optional<ElfFile> file = ElfFile::open(path);
  return file ? mpi_of_library({file->soname(), path}) : std::nullopt;
}

ProgramsMpi with_back_end(const MpiInUse& mpi, const std::string& evidence) {
  const BackEnd* back_end = back_end_for(mpi.interface());
  const char* relation = mpi.has_standard_abi ? " with the standard ABI of MPI 5"
                         : mpi.is_open_mpi() || mpi.family == MpiFamily::mpich
                             ? ""
                             : ", which has the interface of MPICH";
  const char* lack =
      back_end == nullptr ? " This Carpool has no back end for that, so the program runs without it." : "";
  return {mpi, back_end, formatted("{} is {}{}.{}", evidence, mpi.title(), relation, lack)};
}

}  // namespace

ProgramsMpi find_programs_mpi(const std::string& name) {
  const Environment environment = own_environment();
  std::error_code absent;
  const fs::path path = find_program(name, environment).value_or(name);
  if (access(path.c_str(), R_OK) != 0) throw Error(formatted("cannot read {}: {}", name, describe_errno()));
  if (!is_regular_file(path, absent)) throw Error(formatted("{} is not a regular file", name));
  if (!ElfFile::open(path)) {
    return {.why =
                "It is a script, or no program at all. Carpool chooses when the programs that it starts "
                "first call their MPI."};
  }
  if (const std::optional<MpiInUse> mpi = mpi_of_file(path)) return with_back_end(*mpi, "It");

  const std::vector<LinkedLibrary> libraries = libraries_of(path, environment);
  if (libraries.empty())
    return {.why =
                "It needs no shared library. If it is linked statically, nothing can be preloaded: link it "
                "to a shared MPI."};
  for (const LinkedLibrary& library : libraries) {
    if (const std::optional<MpiInUse> mpi = mpi_of_library(library)) {
      return with_back_end(
          *mpi, library.path.empty()
                    ? formatted("It needs {}, which is not on the library path now. By its name, that",
                                library.soname)
                    : formatted("It loads {}, which", library.path.string()));
    }
  }
  for (const LinkedLibrary& library : libraries) {
    if (starts_with_any(library.soname, {"libmpi.", "libmpi_", "libmpiseq", "libmpich"}))
      return {.why = formatted("It needs {}, an MPI that Carpool does not know by its file. If Carpool does "
                               "not know it in the job either, the program runs without Carpool.",
                               library.soname)};
  }
  return {.why =
              "It loads no MPI at its start. If it loads one later, as Python and Julia do, Carpool chooses "
              "then."};
}

fs::path find_mpi_for_benchmark() {
  const Environment environment = own_environment();
  const std::optional<MpiInUse> of_launcher = mpi_of_ancestors(environment);
  std::vector<fs::path> libraries = libraries_on_offer(environment);
  if (of_launcher) libraries.insert(libraries.begin(), of_launcher->library);
  for (const fs::path& library : libraries) {
    const std::optional<MpiInUse> mpi = mpi_of_file(library);
    if (mpi && back_end_for(mpi->interface()) != nullptr &&
        (!of_launcher || of_launcher->is_open_mpi() == mpi->is_open_mpi()))
      return library;
  }
  throw Error(formatted(
      "cannot find {} that this Carpool has a back end for. It has {}. Name a program of yours with --mpi-of",
      of_launcher ? formatted("a library of {}", of_launcher->title()) : "an MPI", describe_back_ends()));
}

}  // namespace carpool::tool
