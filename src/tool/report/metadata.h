// What the recorder noted about a run's program, MPI and network, and remedies in the terms of its launcher.
#pragma once

#include <string>

#include "common/profile_format/records.h"

namespace carpool::tool {

// A text is empty where the profile does not say.
struct RunMetadata {
  static RunMetadata from(Facts recorded);

  bool is_open_mpi() const { return mpi.starts_with("Open MPI"); }
  bool is_intel_mpi() const { return mpi.starts_with("Intel"); }
  bool was_accelerated() const { return policy != "never"; }

  // One rank, with so many threads, to as many whole cores.
  std::string how_to_bind(int threads) const;
  // Likewise where the node may lack the cores. Open MPI then refuses to start a job that asks for them.
  std::string how_to_widen(int threads) const;
  std::string how_to_export(std::string_view variable) const;

  std::string program;
  std::string mpi;
  std::string launcher;
  std::string policy;
  std::string pml;
  std::string libraries;
  std::string open_fabric;       // The network device that the MPI has opened.
  std::string host_fabric;       // The one that the host has.
  std::string unknown_settings;  // Names, with blanks between.
  std::string unexported_settings;
  bool has_shared_memory = false;
  bool yields_when_idle = false;
};

}  // namespace carpool::tool
