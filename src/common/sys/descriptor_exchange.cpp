#include "common/sys/descriptor_exchange.h"

#include <poll.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <list>
#include <set>

#include "common/error.h"
#include "common/format.h"
#include "common/sys/small_file.h"
#include "common/sys/this_thread.h"

namespace carpool {
namespace {

CheckedDescriptor new_socket() {
  return CheckedDescriptor([] { return socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0); });
}

// `call` is bind or connect.
bool with_socket_name(const auto& call, const CheckedDescriptor& socket, std::uint64_t number) {
  sockaddr_un address{AF_UNIX, {}};
  const std::size_t length =
      formatted("carpool-{:016x}", number).copy(&address.sun_path[1], sizeof address.sun_path - 1);
  return call(socket.get(), reinterpret_cast<const sockaddr*>(&address),
              static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + 1 + length)) == 0;
}

// Anyone may connect to an abstract socket, or take over a name that is free.
bool is_with_own_user(const CheckedDescriptor& connection) {
  ucred peer{};
  socklen_t size = sizeof peer;
  return getsockopt(connection.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 && peer.uid == geteuid();
}

// The sender's number, and one descriptor.
struct FileMessage {
  std::uint64_t sender = 0;
  iovec data{&sender, sizeof sender};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> control{};
  msghdr header{nullptr, 0, &data, 1, control.data(), control.size(), 0};
};

// True if there is no need to try again.
bool try_to_send(std::uint64_t from, std::uint64_t to, const CheckedDescriptor& file, std::size_t& refused) {
  const CheckedDescriptor connection = new_socket();
  if (!with_socket_name(connect, connection, to)) return false;
  if (!is_with_own_user(connection)) return ++refused > 0;
  FileMessage message{from};
  cmsghdr* rights = CMSG_FIRSTHDR(&message.header);
  rights->cmsg_len = CMSG_LEN(sizeof(int));
  rights->cmsg_level = SOL_SOCKET;
  rights->cmsg_type = SCM_RIGHTS;
  const int descriptor = file.get();
  std::memcpy(CMSG_DATA(rights), &descriptor, sizeof descriptor);
  return sendmsg(connection.get(), &message.header, MSG_NOSIGNAL) > 0;
}

CheckedDescriptor receive_file(const CheckedDescriptor& connection, FileMessage& message) {
  return CheckedDescriptor([&] {
    int descriptor = -1;
    const bool has_come = recvmsg(connection.get(), &message.header, MSG_CMSG_CLOEXEC | MSG_DONTWAIT) > 0;
    if (const cmsghdr* rights = has_come ? CMSG_FIRSTHDR(&message.header) : nullptr)
      std::memcpy(&descriptor, CMSG_DATA(rights), sizeof descriptor);
    return descriptor;
  });
}

// Gives the number of other users' connections, which it closes.
std::size_t accept_own_users(const CheckedDescriptor& listener, std::size_t most,
                             std::list<CheckedDescriptor>& connections) {
  std::size_t strangers = 0;
  for (std::size_t accepted = 0; accepted < most; ++accepted) {
    CheckedDescriptor connection([&] { return accept4(listener.get(), nullptr, nullptr, SOCK_CLOEXEC); });
    if (!connection) break;
    if (is_with_own_user(connection)) {
      connections.push_back(std::move(connection));
    } else {
      ++strangers;
    }
  }
  return strangers;
}

bool is_readable(const CheckedDescriptor& socket) {
  pollfd wanted{socket.get(), POLLIN, 0};
  return poll(&wanted, 1, 0) > 0;
}

}  // namespace

// The kernel shows all users that a namespace does not map under one id.
bool DescriptorExchange::is_possible() {
  return read_small_file("/proc/sys/kernel/overflowuid") != formatted("{}\n", geteuid());
}

void DescriptorExchange::run(const CheckedDescriptor& own_file) const {
  const CheckedDescriptor listener = new_socket();
  if (!with_socket_name(bind, listener, own_socket) || listen(listener.get(), SOMAXCONN) != 0)
    throw Error(formatted("cannot open a socket: {}", describe_errno()));

  std::set<std::uint64_t> unsent(other_sockets.begin(), other_sockets.end());
  std::set<std::uint64_t> awaited = unsent;
  std::list<CheckedDescriptor> connections;
  std::size_t refused = 0;
  std::size_t strangers = 0;
  const auto read_from = [&](const CheckedDescriptor& connection) {
    if (!is_readable(connection)) return false;
    FileMessage message;
    const CheckedDescriptor file = receive_file(connection, message);
    if (file && awaited.erase(message.sender) > 0)
      take(std::ranges::find(other_sockets, message.sender) - other_sockets.begin(), file);
    return true;
  };
  const auto deadline = std::chrono::steady_clock::now() + patience;
  for (;;) {
    const std::size_t left = unsent.size() + awaited.size();
    // A neighbour may not listen yet, or the user may have too many descriptors under way.
    std::erase_if(unsent, [&](std::uint64_t to) { return try_to_send(own_socket, to, own_file, refused); });
    strangers += accept_own_users(listener, other_sockets.size(), connections);
    connections.remove_if(read_from);
    if (unsent.empty() && awaited.empty()) return;
    // Only once they have all found out too, or they would wait for this socket.
    if (unsent.empty() && awaited.size() <= std::min(refused, strangers))
      throw Error("a neighbour belongs to another user");
    if (std::chrono::steady_clock::now() > deadline)
      throw Error("a neighbour has not answered on its socket");
    while_waiting();
    if (unsent.size() + awaited.size() == left) sleep_microseconds(100);
  }
}

}  // namespace carpool
