#include <gtest/gtest.h>

#include "common/profile_format/module_role.h"
#include "tool/symbols/symbols.h"

namespace carpool {

using namespace tool;

TEST(FunctionName, IsWhatTheAuthorWrote) {
  for (const auto& [symbol, name] : std::initializer_list<std::pair<const char*, const char*>>{
           {"solve", "solve"},
           {"solve.constprop.0", "solve"},
           {"solve._omp_fn.1", "solve"},
           {"memcpy@@GLIBC_2.14", "memcpy"},
           {"__mesh_MOD_refine", "mesh::refine"},
           {"_ZN12_GLOBAL__N_111refine_meshEi", "refine_mesh"},
           {"_ZNK4Mesh6refineEPFviE.isra.0", "Mesh::refine"},
           {"_Z3sumIdET_S0_", "sum<double>"},
           {"_Z4makeISt4pairIiiEET_v", "make<std::pair<int, int> >"},
           {"_ZZ4mainENKUlvE_clEv", "main::{lambda()#1}::operator()"},
           {"_Znotmangled", "_Znotmangled"}}) {
    EXPECT_EQ(function_name(symbol), name);
  }
}

TEST(CodeOwner, TellsTheProgramFromTheMpiAndTheRuntimes) {
  for (const char* path : {"/lib/libmpi_mpifh.so.40", "/a/mpi4py/MPI.cpython-311.so", "/x/mca_pml_ob1.so"})
    EXPECT_EQ(owner_of_module(path), CodeOwner::mpi) << path;
  for (const char* path : {"/lib/libm.so.6", "linux-vdso.so.1", "/lib64/ld-linux-x86-64.so.2"})
    EXPECT_EQ(owner_of_module(path), CodeOwner::runtime) << path;
  for (const char* path : {"/lib/libmesh.so", "/a/mpi_app", "/lib/libcblas.so", "/a/ld-solver", "/a/mca_run"})
    EXPECT_EQ(owner_of_module(path), CodeOwner::program) << path;
  EXPECT_EQ(owner_of_function("std::sort<int*>"), CodeOwner::runtime);
  EXPECT_EQ(owner_of_function("MPI::Comm::Barrier"), CodeOwner::mpi);
}

}  // namespace carpool
