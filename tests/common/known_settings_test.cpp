#include "common/known_settings.h"

#include <gtest/gtest.h>

namespace carpool {

TEST(KnownSettings, KeepTheirValues) {
  for (const char* name : {"UCX_TLS", "OMPI_MCA_btl", "OMPI_MCA_btl_vader_eager_limit", "CARPOOL_STAGING",
                           "OMPI_MCA_coll_tuned_reduce_scatter_algorithm", "I_MPI_ADJUST_IALLTOALL",
                           "MPIR_CVAR_BCAST_MIN_PROCS", "MPICH_ALLTOALLV_THROTTLE"})
    EXPECT_EQ(shown_value(name, "7"), "7") << name;
}

TEST(KnownSettings, AreTheOnlyOnesThatDo) {
  for (const char* name : {"OMPI_MCA_mca_base_env_list", "FI_X_PASSWD", "FI_API_KEY_ID", "UCX_TLS_token",
                           "I_MPI_ADJUST_TOKEN", "I_MPI_ADJUST_", "UCX_", "CARPOOL_TOKEN", "ucx_tls", ""}) {
    EXPECT_TRUE(is_withheld(shown_value(name, "hunter2"))) << name;
    EXPECT_EQ(shown_value(name, "hunter2"), shown_value(name, "another")) << name;
    EXPECT_TRUE(is_withheld(shown_value(name, "/home/hunter2"))) << name;
  }
}

TEST(KnownSettings, OfCommandLinesOrOfLaunchersAreNotRecorded) {
  for (const char* name : {"OMPI_MCA_btl", "MVP_X", "UCC_TLS", "PSM3_NIC", "CARPOOL_POLICY"})
    EXPECT_TRUE(is_recorded_setting(name)) << name;
  for (const char* name :
       {"NCCL_ALGO", "HSA_X", "CUDA_VISIBLE_DEVICES", "LD_PRELOAD", "CARPOOL_TOKEN", "CARPOOL_PROFILE",
        "OMPI_MCA_orte_precondition_transports", "PSM3_UUID", "HOME", ""})
    EXPECT_FALSE(is_recorded_setting(name)) << name;
}

}  // namespace carpool
