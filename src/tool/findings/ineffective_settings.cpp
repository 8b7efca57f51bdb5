#include "tool/findings/ineffective_settings.h"

#include "common/mpi_catalog.h"
#include "common/quoting.h"
#include "common/text.h"
#include "tool/findings/phrases.h"

namespace carpool::tool {
namespace {

struct NoEffect {
  std::string reason;
  std::string remedy;

  auto operator<=>(const NoEffect&) const = default;  // NOLINT(modernize-use-nullptr): a false alarm
};

std::optional<NoEffect> no_effect_under_open_mpi(const MpiEnvironment& here, const std::string& name) {
  const std::string& layer = here.layer;
  if (owner_of_variable(name) == VariableOwner::mpich)
    return NoEffect{"the program runs on Open MPI, which does not read it",
                    "Remove it, or use Open MPI's own OMPI_MCA_ setting."};
  if (name.starts_with("FI_") && !here.has_library("libfabric"))
    return NoEffect{"the MPI does not use libfabric", "Remove it."};
  const bool is_of_ob1 =
      name.starts_with("OMPI_MCA_pml_ob1") || (name.starts_with("OMPI_MCA_btl") && !here.uses_windows);
  if (is_of_ob1 && !layer.empty() && layer != "ob1") {
    return NoEffect{
        formatted("messages go through pml {}, which does not use Open MPI's own transports", layer),
        layer == "ucx" ? "Choose UCX's transports with UCX_TLS, or add --mca pml ob1."
                       : "Add --mca pml ob1, or remove it."};
  }
  const bool may_use_ucx =
      layer == "ucx" ||
      (here.has_library("ucx") && (here.uses_windows || here.value_of("OMPI_MCA_coll_ucc_enable") == "1"));
  if (starts_with_any(name, {"UCX_", "OMPI_MCA_pml_ucx"}) && !layer.empty() && !may_use_ucx)
    return NoEffect{formatted("messages go through pml {}, not through UCX", layer),
                    "Add --mca pml ucx, or remove it."};
  const std::string rules = lower_case(here.value_of("OMPI_MCA_coll_tuned_use_dynamic_rules"));
  const bool needs_rules =
      name.starts_with("OMPI_MCA_coll_tuned_") && contains_any(name, {"_algorithm", "rules_filename"});
  if (needs_rules && (rules.empty() || rules == "0" || rules == "false"))
    return NoEffect{"Open MPI reads it only with dynamic rules", "Add --mca coll_tuned_use_dynamic_rules 1."};
  return std::nullopt;
}

std::optional<NoEffect> why_no_effect(const MpiEnvironment& here, const std::string& name) {
  if (contains(split(here.unknown_names, ' '), name)) {
    return NoEffect{formatted("{} has no such setting", here.mpi),
                    here.is_open_mpi ? "Check its spelling against 'ompi_info --all'."
                                     : "Check its spelling, and the version of MPICH that brought it."};
  }
  if (is_ignored_variable(name, here.value_of(name))) return std::nullopt;
  if (here.is_open_mpi) return no_effect_under_open_mpi(here, name);
  if (owner_of_variable(name) == VariableOwner::open_mpi)
    return NoEffect{formatted("only Open MPI reads it, and the program runs on {}", here.mpi), "Remove it."};
  // MPICH and its relatives may have libfabric or UCX compiled in, so a missing library proves nothing.
  return std::nullopt;
}

}  // namespace

bool is_ignored_variable(std::string_view name, std::string_view value) {
  return is_set_by_launchers(name) || value.starts_with('/') || value.starts_with('^') ||
         contains_any(
             name, {"_LOG",      "WARN",  "VERBOSE", "verbose",      "warn",        "DEBUG",         "_DIR",
                    "_ROOT",     "_HOME", "_PATH",   "VERSION",      "_ERROR",      "MEMTYPE_CACHE", "VFS",
                    "PROC_LINK", "rmaps", "hwloc",   "cuda_support", "_if_include", "_if_exclude"}) ||
         starts_with_any(name, {"MPICH_CC", "MPICH_CXX", "MPICH_F", "I_MPI_CC", "I_MPI_CXX", "I_MPI_F77",
                                "I_MPI_F90", "I_MPI_FC"});
}

Findings ineffective_settings_in(const MpiEnvironment& here) {
  std::map<NoEffect, std::vector<std::string>> by_cause;
  for (const auto& [name, value] : here.settings) {
    if (const auto cause = why_no_effect(here, name)) by_cause[*cause].push_back(say_setting(name, value));
  }
  Findings findings;
  for (const auto& [cause, settings] : by_cause) {
    findings.push_back({.kind = FindingKind::setting,
                        .summary = formatted("{} {} no effect: {}.", say_list(settings),
                                             settings.size() == 1 ? "has" : "have", cause.reason),
                        .remedy = cause.remedy});
  }
  return findings;
}

}  // namespace carpool::tool
