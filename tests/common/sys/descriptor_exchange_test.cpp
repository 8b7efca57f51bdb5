#include "common/sys/descriptor_exchange.h"

#include <gtest/gtest.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <thread>
#include <vector>

#include "common/error.h"
#include "common/sys/identity.h"

namespace carpool {
namespace {

CheckedDescriptor file_holding(char letter) {
  CheckedDescriptor file([] { return memfd_create("exchanged", MFD_CLOEXEC); });
  file.write_at(0, {&letter, 1});
  return file;
}

// Gives the letters in the others' files.
std::string exchange_letters(std::vector<std::uint64_t> sockets, std::size_t own,
                             std::chrono::milliseconds patience) {
  const std::uint64_t own_socket = sockets[own];
  std::erase(sockets, own_socket);
  std::string letters(sockets.size(), '?');
  const auto take = [&](std::size_t sender, const CheckedDescriptor& file) {
    file.read_at(0, {&letters[sender], 1});
  };
  try {
    DescriptorExchange{own_socket, sockets, take, [] {}, patience}.run(
        file_holding(static_cast<char>('a' + own)));
  } catch (const Error&) {
    letters += " failed";
  }
  return letters;
}

TEST(DescriptorExchange, EachGetsTheFilesOfAllOthersWheneverItStarts) {
  std::vector<std::uint64_t> sockets(4);
  std::ranges::generate(sockets, random_key);
  std::vector<std::string> letters(sockets.size());
  {
    std::vector<std::jthread> threads;
    for (std::size_t own = 0; own < sockets.size(); ++own) {
      threads.emplace_back(
          [&, own] { letters[own] = exchange_letters(sockets, own, std::chrono::seconds(60)); });
      std::this_thread::sleep_for(std::chrono::milliseconds(5));
    }
  }
  EXPECT_EQ(letters, (std::vector<std::string>{"bcd", "acd", "abd", "abc"}));
}

TEST(DescriptorExchange, GivesUpOnOneThatNeverComes) {
  EXPECT_EQ(exchange_letters({random_key(), random_key()}, 0, std::chrono::milliseconds(20)), "? failed");
}

TEST(DescriptorExchange, AnotherUserGetsNothingEvenWithTheNamesAndBothKnowAtOnce) {
  if (geteuid() != 0) GTEST_SKIP() << "only root can become another user";
  const std::vector sockets{random_key(), random_key()};
  const pid_t child = fork();
  if (child == 0)
    _exit(setuid(4242) == 0 && exchange_letters(sockets, 1, std::chrono::hours(1)) == "? failed" ? 0 : 1);
  EXPECT_EQ(exchange_letters(sockets, 0, std::chrono::hours(1)), "? failed");
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
}

}  // namespace
}  // namespace carpool
