// What a machine file says of one node. docs/explain.md has the format.
#pragma once

#include <array>
#include <string>
#include <vector>

namespace carpool {

constexpr int kMachineFormat = 1;

struct Machine {
  std::string name;
  std::vector<std::string> sources{};
  double network_bytes_per_second = 0;  // Each way, over all cards.
  double latency_seconds = 0;
  // A file may leave these out.
  double network_cards = 1;
  double node_messages_per_second = 50e6;
  double rank_messages_per_second = 2e6;
  double memory_bytes_per_second = 100e9;  // Copied, by all cores together.
};

struct MachineFigure {
  const char* key;
  double Machine::*member;
  // Wide enough for any machine, and narrow enough to catch most wrong units.
  double least;
  double most;
};

inline constexpr std::array kMachineFigures{
    MachineFigure{"network_bytes_per_second", &Machine::network_bytes_per_second, 1e5, 1e15},
    MachineFigure{"network_cards", &Machine::network_cards, 1, 1024},
    MachineFigure{"latency_seconds", &Machine::latency_seconds, 1e-9, 0.5},
    MachineFigure{"node_messages_per_second", &Machine::node_messages_per_second, 10, 1e13},
    MachineFigure{"rank_messages_per_second", &Machine::rank_messages_per_second, 10, 1e13},
    MachineFigure{"memory_bytes_per_second", &Machine::memory_bytes_per_second, 1e6, 1e15},
};

}  // namespace carpool
