#include "runtime/mpi/faults/resource_usage.h"

#include <malloc.h>
#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <vector>

#include "common/settings.h"
#include "support/job.h"

namespace carpool::testing {

namespace {

namespace fs = std::filesystem;

// The kernel shows a file that never had a name as its inode's number.
bool names_an_arena(const std::string& text) {
  return text.find(read_settings_from_environment().settings.arena_directory + "/#") != std::string::npos;
}

std::vector<std::string> mappings() {
  std::vector<std::string> lines;
  std::ifstream file("/proc/self/maps");
  for (std::string line; std::getline(file, line);) lines.push_back(line);
  return lines;
}

std::vector<fs::path> arena_descriptors() {
  std::vector<fs::path> paths;
  for (const auto& entry : fs::directory_iterator("/proc/self/fd")) {
    if (std::error_code closed; names_an_arena(fs::read_symlink(entry, closed))) paths.push_back(entry);
  }
  return paths;
}

long long arena_bytes() {
  long long bytes = 0;
  for (const fs::path& path : arena_descriptors()) {
    if (struct stat file{}; stat(path.c_str(), &file) == 0) bytes += file.st_blocks * 512;
  }
  return bytes;
}

// Shared pages are left out, since the MPI touches more of its fixed rings as time goes by.
long long private_resident_bytes() {
  long long size = 0;
  long long resident = 0;
  long long shared = 0;
  std::ifstream("/proc/self/statm") >> size >> resident >> shared;
  return (resident - shared) * sysconf(_SC_PAGESIZE);
}

long long entries_of(const char* directory) {
  return std::distance(fs::directory_iterator(directory), fs::directory_iterator());
}

// No MPI counts its handles, but all reuse their Fortran numbers. So the highest among many new handles
// moves only if an older one has not come back.
template <typename Handle>
long long highest_number(int probes, const auto& make, const auto& number_of, const auto& release) {
  constexpr int kIndexInMpich = 0x3ffffff;
  std::vector<Handle> handles(probes);
  long long highest = 0;
  for (Handle& handle : handles) {
    make(&handle);
    highest = std::max<long long>(highest, number_of(handle) & kIndexInMpich);
  }
  for (; !handles.empty(); handles.pop_back()) release(&handles.back());
  return highest;
}

void add_handles(ResourceUsage& usage) {
  constexpr int kProbes = 200;
  usage["communicators"] = highest_number<MPI_Comm>(
      kProbes, [](MPI_Comm* comm) { MPI_Comm_dup(MPI_COMM_SELF, comm); },
      [](MPI_Comm comm) { return MPI_Comm_c2f(comm); }, MPI_Comm_free);
  usage["types"] = highest_number<MPI_Datatype>(
      kProbes, [](MPI_Datatype* type) { MPI_Type_contiguous(3, MPI_INT, type); },
      [](MPI_Datatype type) { return MPI_Type_c2f(type); }, MPI_Type_free);
  usage["requests"] = highest_number<MPI_Request>(
      kProbes, [](MPI_Request* request) { MPI_Recv_init(nullptr, 0, MPI_INT, 0, 0, MPI_COMM_SELF, request); },
      [](MPI_Request request) { return MPI_Request_c2f(request); }, MPI_Request_free);
  usage["keys"] = highest_number<int>(
      kProbes,
      [](int* key) { MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, MPI_COMM_NULL_DELETE_FN, key, nullptr); },
      [](int key) { return key; }, MPI_Comm_free_keyval);

  MPI_Group world = MPI_GROUP_NULL;
  MPI_Comm_group(MPI_COMM_WORLD, &world);
  const int first = 0;
  usage["groups"] = highest_number<MPI_Group>(
      kProbes, [&](MPI_Group* group) { MPI_Group_incl(world, 1, &first, group); },
      [](MPI_Group group) { return MPI_Group_c2f(group); }, MPI_Group_free);
  MPI_Group_free(&world);
}

}  // namespace

ResourceUsage read_usage() {
  ResourceUsage usage;
  add_handles(usage);
  usage["descriptors"] = entries_of("/proc/self/fd");
  usage["threads"] = entries_of("/proc/self/task");
  usage["mappings"] = std::ssize(mappings());
  usage["arena"] = arena_bytes();
  usage["resident"] = private_resident_bytes();
  const struct mallinfo2 heap = mallinfo2();
  usage["heap"] = static_cast<long long>(heap.uordblks) + static_cast<long long>(heap.hblkhd);
  return usage;
}

int references_to_arenas() {
  const std::vector<std::string> lines = mappings();
  return static_cast<int>(std::count_if(lines.begin(), lines.end(), names_an_arena) +
                          std::ssize(arena_descriptors()));
}

}  // namespace carpool::testing
