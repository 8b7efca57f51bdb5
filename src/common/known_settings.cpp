#include "common/known_settings.h"

#include <algorithm>
#include <array>

#include "common/mpi_catalog.h"
#include "common/settings.h"
#include "common/text.h"

namespace carpool {
namespace {

constexpr std::string_view kWithheldValue = "(withheld)";
constexpr std::string_view kWithheldPath = "/(withheld)";

// The names are a prefix and any of some words, which have blanks between. '*' stands for a collective.
struct SettingFamily {
  std::string_view prefix;
  std::string_view words;
};

// MPICH reads each of these under two prefixes.
constexpr std::string_view kMpichSettings =
    "*_INTRA_ALGORITHM *_INTER_ALGORITHM *_POSIX_INTRA_ALGORITHM *_COMPOSITION *_DEVICE_COLLECTIVE "
    "*_SHORT_MSG_SIZE *_MEDIUM_MSG_SIZE *_LONG_MSG_SIZE *_MIN_PROCS *_THROTTLE *_TREE_KVAL *_TREE_TYPE "
    "ASYNC_PROGRESS DEFAULT_THREAD_LEVEL DEVICE_COLLECTIVES ENABLE_GPU NOLOCAL NO_LOCAL NUM_CLIQUES "
    "ODD_EVEN_CLIQUES CH4_NETMOD CH4_NUM_VCIS CH4_PROGRESS_THROTTLE CH4_SHM_POSIX_IQUEUE_CELL_SIZE "
    "CH4_SHM_POSIX_IQUEUE_NUM_CELLS CH4_CMA_ENABLE CH4_XPMEM_ENABLE CH4_OFI_ENABLE_RMA CH4_OFI_ENABLE_HMEM "
    "CH4_OFI_EAGER_MAX_MSG_SIZE CH4_OFI_MAX_EAGAIN_RETRY CH4_OFI_MAX_NICS CH3_EAGER_MAX_MSG_SIZE";

constexpr std::string_view kTransportLimits =
    "eager_limit rndv_eager_limit max_send_size single_copy_mechanism if_include if_exclude links sndbuf "
    "rcvbuf backing_directory";

constexpr std::array kKnownSettings{
    SettingFamily{"OMPI_MCA_",
                  "accelerator btl coll io fcoll mtl osc pml smsc mpi_yield_when_idle mpi_leave_pinned "
                  "mpi_param_check opal_cuda_support opal_warn_on_missing_libcuda btl_base_verbose "
                  "btl_base_warn_component_unused btl_openib_allow_ib mtl_ofi_provider_include "
                  "mtl_ofi_provider_exclude pml_ob1_free_list_num pml_ob1_free_list_max pml_ucx_devices "
                  "pml_ucx_tls pml_ucx_priority hwloc_base_binding_policy rmaps_base_mapping_policy "
                  "rmaps_base_ranking_policy rmaps_base_oversubscribe"},
    SettingFamily{"OMPI_MCA_btl_tcp_", kTransportLimits},
    SettingFamily{"OMPI_MCA_btl_vader_", kTransportLimits},
    SettingFamily{"OMPI_MCA_btl_sm_", kTransportLimits},
    SettingFamily{"OMPI_MCA_btl_openib_", kTransportLimits},
    SettingFamily{"OMPI_MCA_coll_",
                  "adapt_priority basic_priority han_priority hcoll_enable hcoll_priority sm_priority "
                  "ucc_enable ucc_priority tuned_priority tuned_use_dynamic_rules "
                  "tuned_dynamic_rules_filename tuned_*_algorithm tuned_*_algorithm_segmentsize "
                  "tuned_*_algorithm_max_requests tuned_*_algorithm_tree_fanout "
                  "tuned_*_algorithm_chain_fanout"},
    SettingFamily{"MPIR_CVAR_", kMpichSettings},
    SettingFamily{"MPICH_", kMpichSettings},
    SettingFamily{"MPICH_",
                  "COLL_OPT_OFF COLL_SYNC ENV_DISPLAY VERSION_DISPLAY GPU_SUPPORT_ENABLED GPU_IPC_ENABLED "
                  "GPU_IPC_THRESHOLD MAX_THREAD_SAFETY OFI_NIC_POLICY OFI_NUM_NICS OFI_STARTUP_CONNECT "
                  "RANK_REORDER_METHOD SHARED_MEM_COLL_OPT SMP_SINGLE_COPY_MODE SMP_SINGLE_COPY_SIZE"},
    SettingFamily{"I_MPI_",
                  "ADJUST_* ASYNC_PROGRESS CBWR DEBUG FABRICS OFFLOAD OFI_PROVIDER PIN PIN_CELL PIN_DOMAIN "
                  "PIN_ORDER PIN_PROCESSOR_LIST SHM SPIN_COUNT THREAD_YIELD WAIT_MODE"},
    SettingFamily{"MV2_",
                  "CPU_BINDING_LEVEL CPU_BINDING_POLICY CPU_MAPPING ENABLE_AFFINITY IBA_EAGER_THRESHOLD "
                  "IBA_HCA SMP_EAGERSIZE SMP_USE_CMA USE_CUDA USE_SHARED_MEM USE_SHMEM_COLL VBUF_TOTAL_SIZE"},
    SettingFamily{"UCX_",
                  "BCOPY_THRESH IB_GPU_DIRECT_RDMA IB_PCI_RELAXED_ORDERING IB_SL LOG_LEVEL MAX_EAGER_RAILS "
                  "MAX_RNDV_RAILS MEMTYPE_CACHE MEM_MALLOC_RELOC MEM_MMAP_HOOK_MODE MODULES NET_DEVICES "
                  "PROTO_ENABLE RNDV_SCHEME RNDV_THRESH SEG_SIZE TLS UNIFIED_MODE WARN_UNUSED_ENV_VARS "
                  "ZCOPY_THRESH"},
    SettingFamily{"UCC_", "CLS CL_BASIC_TLS LOG_LEVEL TLS"},
    SettingFamily{"FI_",
                  "CXI_DEFAULT_CQ_SIZE CXI_DEFAULT_TX_SIZE CXI_DEVICE_NAME CXI_OFLOW_BUF_COUNT "
                  "CXI_OFLOW_BUF_SIZE CXI_RDZV_PROTO CXI_RDZV_THRESHOLD CXI_REQ_BUF_SIZE CXI_RX_MATCH_MODE "
                  "EFA_USE_DEVICE_RDMA LOG_LEVEL MR_CACHE_MAX_COUNT MR_CACHE_MAX_SIZE MR_CACHE_MONITOR "
                  "OFI_RXM_BUFFER_SIZE OFI_RXM_SAR_LIMIT OFI_RXM_USE_SRX PROVIDER TCP_IFACE UNIVERSE_SIZE "
                  "VERBS_IFACE"},
    SettingFamily{"PSM2_", "CUDA DEVICES GPUDIRECT MULTIRAIL"},
    SettingFamily{"PSM3_", "CUDA DEVICES GPUDIRECT MULTIRAIL NIC RDMA"},
    SettingFamily{"HCOLL_", "ENABLE_MCAST ENABLE_MCAST_ALL ENABLE_SHARP MAIN_IB"},
    // Only pasted commands show these.
    SettingFamily{
        "NCCL_",
        "ALGO DEBUG IB_DISABLE IB_HCA NET NET_GDR_LEVEL P2P_DISABLE PROTO SHM_DISABLE SOCKET_IFNAME"},
    SettingFamily{"OMP_", "NUM_THREADS PLACES PROC_BIND"},
};

bool is_collective_name(std::string_view word) {
  static constexpr auto kCollectives = std::to_array<std::string_view>(
      {"allgather", "allgatherv", "allreduce", "alltoall", "alltoallv", "alltoallw", "barrier", "bcast",
       "exscan", "gather", "gatherv", "reduce", "reduce_scatter", "reduce_scatter_block", "scan", "scatter",
       "scatterv"});
  std::string name = lower_case(word);
  if (name.starts_with('i')) name.erase(0, 1);
  return std::find(kCollectives.begin(), kCollectives.end(), name) != kCollectives.end();
}

bool fits_setting_pattern(std::string_view word, std::string_view pattern) {
  const std::size_t star = pattern.find('*');
  if (star == std::string_view::npos) return word == pattern;
  return word.size() >= pattern.size() && word.starts_with(pattern.substr(0, star)) &&
         word.ends_with(pattern.substr(star + 1)) &&
         is_collective_name(word.substr(star, word.size() - pattern.size() + 1));
}

bool is_carpools_setting(std::string_view name) {
  const std::span<const Setting> table = setting_table();
  return std::ranges::any_of(table, [&](const Setting& row) { return name == row.variable; });
}

}  // namespace

bool is_recorded_setting(std::string_view name) {
  // These differ between any two runs, and change nothing in them.
  if (starts_with_any(name, {"CARPOOL_PROFILE", "CARPOOL_SUMMARY"})) return false;
  return is_carpools_setting(name) || is_recorded_mpi_variable(name);
}

bool is_known_setting(std::string_view name) {
  for (const auto& [prefix, words] : kKnownSettings) {
    if (!name.starts_with(prefix)) continue;
    for (const std::string_view pattern : split(words, ' ')) {
      if (fits_setting_pattern(name.substr(prefix.size()), pattern)) return true;
    }
  }
  return is_carpools_setting(name);
}

std::string_view shown_value(std::string_view name, std::string_view value) {
  if (is_known_setting(name)) return value;
  return value.starts_with('/') ? kWithheldPath : kWithheldValue;
}

bool is_withheld(std::string_view value) { return value == kWithheldValue || value == kWithheldPath; }

}  // namespace carpool
