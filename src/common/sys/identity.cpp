#include "common/sys/identity.h"

#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <random>
#include <string>

#include "common/format.h"
#include "common/sys/small_file.h"

namespace carpool {

std::uint64_t node_key(std::uint64_t pretend_node) {
  const std::string boot = read_small_file("/proc/sys/kernel/random/boot_id");
  utsname host{};
  uname(&host);
  struct stat process_ids {};
  stat("/proc/self/ns/pid", &process_ids);
  return std::hash<std::string>{}(
      formatted("{} {} {} {} {}", boot, &host.nodename[0], geteuid(), process_ids.st_ino, pretend_node));
}

std::uint64_t random_key() {
  std::random_device source;
  return std::uniform_int_distribution<std::uint64_t>(1)(source);
}

}  // namespace carpool
