// The program's library decides, since srun starts any MPI. Then comes the launcher, and last a guess.
#include "tool/tune/mpi_in_use.h"

#include "common/error.h"
#include "common/sys/small_file.h"
#include "common/text.h"
#include "tool/readers/tokenizer.h"

namespace carpool::tool {
namespace {

using Path = std::filesystem::path;

std::string rest_of_line(std::string_view text, std::string_view key) {
  const std::size_t at = text.find(key);
  if (at == std::string_view::npos) return "";
  return std::string(trimmed(split(text.substr(at + key.size()), '\n').front()));
}

MpiFamily open_mpi_of(std::string_view version) {
  return version_in(version)[0] < 5 ? MpiFamily::openmpi4 : MpiFamily::openmpi5;
}

MpiInUse with_every_part(MpiInUse mpi) {
  mpi.parts = {"ucx", "ofi", "han", "ucc"};
  if (mpi.family == MpiFamily::cray_mpich || mpi.family == MpiFamily::intel_mpi) mpi.parts = {"ofi"};
  return mpi;
}

std::optional<MpiFamily> family_of(const LinkedLibrary& library, const std::optional<ElfFile>& file) {
  const auto says = [&](std::string_view text) { return file && file->contains(text); };
  if (library.soname == "libmpi.so.40") return MpiFamily::openmpi4;
  if (starts_with_any(library.soname, {"libmpi_cray", "libmpi_gnu", "libmpi_nvidia", "libmpi_intel"}) ||
      (library.soname.starts_with("libmpi") && has(library.path.native(), "/cray/pe/")))
    return MpiFamily::cray_mpich;
  if (library.soname.starts_with("libmpi_abi.so"))
    return says("ompi_mpi_") ? MpiFamily::openmpi5 : MpiFamily::mpich;
  if (!starts_with_any(library.soname, {"libmpi.so.", "libmpich.so"})) return std::nullopt;
  // The relatives of MPICH share sonames, and may lie anywhere.
  if (says("Intel(R) MPI Library")) return MpiFamily::intel_mpi;
  if (says("MVAPICH Version") || says("MVAPICH2 Version")) return MpiFamily::mvapich;
  return library.soname.ends_with(".12") || says("MPICH Version") ? std::optional(MpiFamily::mpich)
                                                                  : std::nullopt;
}

std::string version_of_package(const Path& folder, const std::string& package) {
  return rest_of_line(read_small_file(folder / "pkgconfig" / (package + ".pc")), "\nVersion:");
}

void read_open_mpi(MpiInUse& mpi, const ElfFile& file, const Path& folder) {
  mpi.version = version_of_package(folder, "ompi");
  // The two share a soname, but their support libraries do not.
  if (file.contains("libopen-pal.so.8")) mpi.family = MpiFamily::openmpi5;
  const auto has_component = [&](const std::string& name) {
    std::error_code absent;
    // The second folder is Debian's.
    return file.contains(name + "_component") || exists(folder / "openmpi" / (name + ".so"), absent) ||
           exists(folder / "openmpi/lib/openmpi3" / (name + ".so"), absent);
  };
  // Every build has this one, so without it the components lie elsewhere.
  if (!has_component("mca_coll_basic")) return;
  std::erase_if(mpi.parts, [&](const std::string& part) {
    return !has_component("mca_pml_" + part) && !has_component("mca_mtl_" + part) &&
           !has_component("mca_coll_" + part);
  });
}

// The library holds the name of its device, such as ch4:ucx,ofi.
void read_mpich(MpiInUse& mpi, const ElfFile& file, const Path& folder) {
  mpi.version = version_of_package(folder, mpi.family == MpiFamily::mpich ? "mpich" : "mvapich");
  std::set<std::string> parts;
  if (file.contains("ch4:ucx") || file.contains("ch4:ofi,ucx")) parts.emplace("ucx");
  if (file.contains("ch4:ofi") || file.contains("ch4:ucx,ofi")) parts.emplace("ofi");
  if (!parts.empty() || file.contains("ch3:")) mpi.parts = parts;
}

std::optional<MpiInUse> mpi_of_program(const std::string& name, const Environment& environment) {
  const auto path = launcher_in(name).name.empty() ? find_program(name, environment) : std::nullopt;
  if (!path) return std::nullopt;
  for (const LinkedLibrary& library : libraries_of(*path, environment)) {
    std::optional<MpiInUse> mpi = mpi_of_library(library);
    if (!mpi) continue;
    mpi->evidence = name + " is linked to it";
    return mpi;
  }
  return std::nullopt;
}

// From the first of these libraries that is installed beside a launcher, or beside one that the launcher
// needs.
std::optional<MpiInUse> mpi_beside(const Path& launcher, std::initializer_list<const char*> sonames,
                                   const Environment& environment) {
  const Path prefix = launcher.parent_path().parent_path();
  std::vector<Path> folders{prefix / "lib", prefix / "lib64", prefix / "lib/release"};
  for (const LinkedLibrary& library : libraries_of(launcher, environment)) {
    if (library.soname.starts_with("libopen-") || (prefix == "/usr" && library.soname == "libc.so.6"))
      folders.push_back(library.path.parent_path());
  }
  for (const Path& folder : folders) {
    for (const char* soname : sonames) {
      if (std::error_code absent; exists(folder / soname, absent))
        return mpi_of_library({soname, folder / soname});
    }
  }
  return std::nullopt;
}

std::optional<MpiInUse> mpi_of_command(const JobCommand& command, const Environment& environment) {
  std::vector<JobCommand> texts{command};
  for (const JobScript& script : scripts_of(command, environment)) texts.push_back(script.text);
  std::optional<MpiInUse> of_program;
  std::optional<MpiInUse> of_launcher;
  std::set<std::string> seen;
  for (const JobCommand& text : texts) {
    if (!of_launcher) of_launcher = mpi_of_launcher(text.launcher(), environment);
    for (const std::string& token : text.tokens()) {
      if (!of_program && seen.insert(token).second) of_program = mpi_of_program(token, environment);
    }
  }
  // Open MPI's launcher puts its own libraries first on the ranks' path.
  const bool launcher_decides =
      of_launcher && of_program && of_program->is_open_mpi() && of_launcher->is_open_mpi();
  return of_program && !launcher_decides ? of_program : of_launcher;
}

MpiInUse guessed_mpi(const Environment& environment, std::span<const BackEnd> back_ends) {
  if (environment.contains("CRAY_MPICH_VERSION"))
    return with_every_part(
        {MpiFamily::cray_mpich, environment.at("CRAY_MPICH_VERSION"), "its module is loaded", true});
  if (back_ends.size() == 1) {
    const std::string_view built_for = back_ends.front().built_with;
    const std::string version(built_for.substr(built_for.rfind(' ') + 1));
    const MpiFamily family = built_for.starts_with("MPICH") ? MpiFamily::mpich : open_mpi_of(version);
    return with_every_part({family, version, "Carpool was built for it", true});
  }
  std::optional<MpiInUse> found = mpi_of_launcher("mpiexec", environment);
  if (!found) throw Error("cannot tell which MPI the command uses; name it with --mpi");
  found->is_guess = true;
  return *found;
}

}  // namespace

MpiVersion version_in(std::string_view text) {
  MpiVersion version{};
  for (int& number : version) {
    while (!text.empty() && !starts_with_digit(text)) text.remove_prefix(1);
    for (; starts_with_digit(text) && number < 100'000; text.remove_prefix(1))
      number = 10 * number + text.front() - '0';
  }
  return version;
}

std::string MpiInUse::title() const {
  constexpr std::array kTitles{"Open MPI", "Open MPI", "MPICH", "Cray MPICH", "Intel MPI", "MVAPICH"};
  const std::string name = kTitles.at(static_cast<std::size_t>(family));
  if (!version.empty()) return name + " " + version;
  return is_open_mpi() ? name + (family == MpiFamily::openmpi4 ? " 4" : " 5") : name;
}

std::string MpiInUse::interface() const {
  if (has_standard_abi) return std::string(kStandardInterface);
  if (!is_open_mpi()) return std::string(kMpichInterface);
  return open_mpi_interface(!version.empty()                ? version_in(version)[0]
                            : family == MpiFamily::openmpi4 ? 4
                                                            : 5);
}

std::optional<MpiInUse> mpi_of_library(const LinkedLibrary& library) {
  if (!library.soname.starts_with("libmpi")) return std::nullopt;
  const std::optional<ElfFile> file = ElfFile::open(library.path);
  const std::optional<MpiFamily> family = family_of(library, file);
  if (!family) return std::nullopt;
  MpiInUse mpi = with_every_part({*family});
  mpi.has_standard_abi = library.soname.starts_with("libmpi_abi.so");
  if (!file) return mpi;
  mpi.library = library.path;
  const Path folder = canonical(library.path).parent_path();
  if (mpi.is_open_mpi()) read_open_mpi(mpi, *file, folder);
  if (family == MpiFamily::mpich || family == MpiFamily::mvapich) read_mpich(mpi, *file, folder);
  return mpi;
}

std::optional<MpiInUse> mpi_of_launcher(const std::string& name, const Environment& environment) {
  const auto found = name.empty() ? std::nullopt : find_program(name, environment);
  if (!found || launcher_in(name).name == "srun") return std::nullopt;
  const Path path = canonical(*found);
  const std::optional<ElfFile> file = ElfFile::open(path);
  std::optional<MpiInUse> mpi;
  if (exists(path.parent_path() / "impi_info")) {
    mpi = mpi_beside(path, {"libmpi.so.12"}, environment).value_or(with_every_part({MpiFamily::intel_mpi}));
  } else if (file && file->contains("HYDRA build details")) {
    mpi = mpi_beside(path, {"libmpich.so.12", "libmpi.so.12", "libmpi.so.0"}, environment)
              .value_or(with_every_part({MpiFamily::mpich}));
  } else if (file &&
             (file->contains("libopen-rte") || file->contains("prterun") || file->contains("libprrte"))) {
    const MpiFamily family = file->contains("libopen-rte") ? MpiFamily::openmpi4 : MpiFamily::openmpi5;
    mpi = mpi_beside(path, {"libmpi.so.40"}, environment).value_or(with_every_part({family}));
  }
  if (mpi) mpi->evidence = name + " belongs to it";
  return mpi;
}

MpiInUse find_mpi_in_use(const JobCommand& command, const Environment& environment,
                         std::optional<MpiFamily> named, std::span<const BackEnd> back_ends) {
  const std::optional<MpiInUse> found = mpi_of_command(command, environment);
  if (named && (!found || found->family != *named))
    return with_every_part({.family = *named, .evidence = "--mpi says so"});
  return found ? *found : guessed_mpi(environment, back_ends);
}

}  // namespace carpool::tool
