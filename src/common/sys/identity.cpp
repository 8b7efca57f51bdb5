#include "common/sys/identity.h"

#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <filesystem>
#include <random>
#include <string>

#include "common/format.h"
#include "common/sys/small_file.h"

namespace carpool {
namespace {

ino_t namespace_at(const char* path) {
  struct stat status {};
  stat(path, &status);
  return status.st_ino;
}

}  // namespace

std::uint64_t node_key(std::uint64_t pretend_node) {
  const std::string boot = read_small_file("/proc/sys/kernel/random/boot_id");
  utsname host{};
  uname(&host);
  return std::hash<std::string>{}(
      formatted("{} {} {} {}", boot, &host.nodename[0], namespace_at("/proc/self/ns/net"), pretend_node));
}

std::uint64_t namespace_key() {
  // /proc may be that of an outer PID namespace, and then has no process under the id that it knows itself
  // by.
  std::error_code absent;
  if (std::filesystem::read_symlink("/proc/self", absent) != std::to_string(getpid())) return random_key();
  // The kernel numbers its namespaces with 32 bits.
  return namespace_at("/proc/self/ns/user") << 32U | namespace_at("/proc/self/ns/pid");
}

std::uint64_t random_key() {
  std::random_device source;
  return std::uniform_int_distribution<std::uint64_t>(1)(source);
}

}  // namespace carpool
