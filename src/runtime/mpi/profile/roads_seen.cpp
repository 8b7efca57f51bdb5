#include "runtime/mpi/profile/roads_seen.h"

#include <linux/tcp.h>
#include <netinet/in.h>
#include <sys/socket.h>

#include <algorithm>
#include <cstring>
#include <filesystem>
#include <optional>

#include "common/sys/small_file.h"
#include "common/text.h"
#include "runtime/mpi/host/library.h"

namespace carpool::runtime {
namespace {

constexpr std::size_t kMostLinks = 256;

// The start of Open MPI's mca_base_component_t, the same in versions 4 and 5.
struct OpenMpiComponent {
  std::array<int, 3> mca_version;
  std::array<char, 16> project;
  std::array<int, 3> project_version;
  std::array<char, 32> framework;
  std::array<int, 3> framework_version;
  std::array<char, 64> name;
};

std::string name_of_component(const void* address, std::string_view framework) {
  const auto* component = static_cast<const OpenMpiComponent*>(address);
  if (component == nullptr || !std::string_view(component->framework.data(), 32).starts_with(framework))
    return "";
  return {component->name.data(), strnlen(component->name.data(), component->name.size())};
}

std::string open_mpi_layer(const MpiLibrary& library) {
  std::string layer = name_of_component(library.variable("mca_pml_base_selected_component"), "pml");
  const auto* mtl = static_cast<void* const*>(library.variable("ompi_mtl_base_selected_component"));
  return layer == "cm" && mtl != nullptr ? "cm/" + name_of_component(*mtl, "mtl") : layer;
}

template <typename Use>
void for_each_entry(const std::filesystem::path& directory, const Use& use) {
  std::error_code cause;
  for (std::filesystem::directory_iterator entry(directory, cause), end; entry != end; entry.increment(cause))
    use(entry->path());
}

// A port of InfiniBand or Slingshot that is up. Ethernet cards that could do RDMA are often not set up for
// it.
std::string fabric_of_host() {
  std::string fabric;
  for_each_entry("/sys/class/infiniband", [&](const std::filesystem::path& device) {
    for_each_entry(device / "ports", [&](const std::filesystem::path& port) {
      if (read_small_file(port / "state").starts_with("4:") &&
          read_small_file(port / "link_layer").starts_with("InfiniBand"))
        fabric = "InfiniBand";
    });
  });
  for_each_entry("/sys/class/cxi", [&](const std::filesystem::path& /*device*/) { fabric = "Slingshot"; });
  return fabric;
}

struct Endpoint {
  std::string address;
  std::uint16_t port;
};

std::optional<Endpoint> endpoint_of(int socket, int (*ask_kernel)(int, sockaddr*, socklen_t*)) {
  union {
    sockaddr any;
    sockaddr_in v4;
    sockaddr_in6 v6;
  } name{};
  socklen_t bytes = sizeof name;
  if (ask_kernel(socket, &name.any, &bytes) != 0) return std::nullopt;
  const auto text = [](const auto& address) {
    return std::string(reinterpret_cast<const char*>(&address), sizeof address);
  };
  if (name.any.sa_family == AF_INET) return Endpoint{text(name.v4.sin_addr), ntohs(name.v4.sin_port)};
  if (name.any.sa_family == AF_INET6) return Endpoint{text(name.v6.sin6_addr), ntohs(name.v6.sin6_port)};
  return std::nullopt;
}

// The kernel gives a connection to one of the host's own addresses that same address as its source.
std::optional<TcpLink> link_of(int socket) {
  tcp_info info{};
  socklen_t bytes = sizeof info;
  if (getsockopt(socket, IPPROTO_TCP, TCP_INFO, &info, &bytes) != 0) return std::nullopt;
  const std::optional<Endpoint> own = endpoint_of(socket, getsockname);
  const std::optional<Endpoint> peer = endpoint_of(socket, getpeername);
  if (!own || !peer) return std::nullopt;
  if (own->address != peer->address) return TcpLink{info.tcpi_bytes_received, 0, 0, 0};
  return TcpLink{info.tcpi_bytes_received, own->port, peer->port, 0};
}

}  // namespace

void add_lasting_road_facts(Facts& facts) {
  const std::string maps = read_small_file("/proc/self/maps");
  const MpiLibrary library = *MpiLibrary::find();
  facts["layer"] = open_mpi_layer(library);
  const auto* yields = static_cast<const bool*>(library.variable("ompi_mpi_yield_when_idle"));
  facts["yields"] = yields != nullptr && *yields ? "yes" : "";
  facts["libraries"] = std::string(contains_any(maps, {"/libucp."}) ? "ucx " : "") +
                       (contains_any(maps, {"/libfabric."}) ? "libfabric" : "");
  const bool has_segment = contains_any(
      maps, {"vader_segment", "sm_segment", "ucx_shm", "/SYSV", "mpich_sh", "psm2_shm", "/Intel_MPI_"});
  facts["shared_memory"] = has_segment ? "yes" : "";
  facts["host_fabric"] = fabric_of_host();
}

std::vector<int> add_open_devices(Facts& facts) {
  std::vector<int> sockets;
  for_each_entry("/proc/self/fd", [&](const std::filesystem::path& descriptor) {
    std::error_code closed;
    const std::string target = std::filesystem::read_symlink(descriptor, closed);
    if (target.starts_with("/dev/infiniband/uverbs")) facts["fabric"] = "verbs";
    if (target.starts_with("/dev/cxi")) facts["fabric"] = "Slingshot";
    if (target.starts_with("/dev/hfi1")) facts["fabric"] = "Omni-Path";
    if (target.starts_with("socket:"))
      sockets.push_back(static_cast<int>(parse_count(descriptor.filename().native())));
  });
  return sockets;
}

std::vector<TcpLink> links_of(const std::vector<int>& sockets) {
  std::vector<TcpLink> links;
  TcpLink to_other_hosts{};
  for (const int socket : sockets) {
    const std::optional<TcpLink> link = link_of(socket);
    if (link && link->port == 0) to_other_hosts.bytes_received += link->bytes_received;
    if (link && link->port != 0 && links.size() < kMostLinks) links.push_back(*link);
  }
  links.push_back(to_other_hosts);
  return links;
}

}  // namespace carpool::runtime
