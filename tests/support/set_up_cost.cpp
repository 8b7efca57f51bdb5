// Prints the seconds that a rank's own part of a set-up takes, and the bytes that it keeps outside the arena.
// Only one node is present. Usage: set_up_cost NODES PPN
#include <chrono>
#include <iostream>

#include "runtime/engine/team.h"
#include "support/cluster.h"
#include "support/in_process_network.h"

int main(int argc, char** argv) try {
  using namespace carpool;
  using namespace carpool::testing;
  if (argc != 3) throw std::runtime_error("usage: set_up_cost NODES PPN");
  const int node_size = std::stoi(argv[2]);
  Cluster cluster(nodes_of(std::vector(std::stoi(argv[1]), node_size)), default_settings(), node_size);
  InProcessNetwork in_process;
  InProcessNetwork::Endpoint network(in_process, 0);
  const std::size_t before = heap_bytes();
  const auto start = std::chrono::steady_clock::now();
  const auto outcomes = cluster.set_up();
  std::deque<Team> teams;
  for (const auto& outcome : outcomes)
    teams.emplace_back(std::get<TeamConfig>(outcome), cluster.settings(), network);
  const std::chrono::duration<double> time = std::chrono::steady_clock::now() - start;
  std::cout << time.count() / node_size << ' ' << (heap_bytes() - before) / node_size << '\n';
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 2;
}
