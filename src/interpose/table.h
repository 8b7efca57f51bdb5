// Every MPI function that libcarpool.so exports: X(name, parameters, arguments, work, after_tool).
// `work` is the body of PMPI_name. `after_tool` sees the result of another tool's MPI_name, since a tool that
// finds PMPI_name with RTLD_NEXT goes straight to the MPI.
#pragma once

#include <mpi.h>

// clang-format off
#define CARPOOL_WINDOW(X, name, parameters, arguments) \
  X(name, parameters, arguments, after_window_made(mpi().name arguments), as_it_is)

#define CARPOOL_BY_COUNT_TYPE(X, suffix, Count, Place, Unit)                                                    \
  X(Alltoall##suffix,                                                                                           \
    (const void* s, Count sn, MPI_Datatype st, void* r, Count rn, MPI_Datatype rt, MPI_Comm comm),              \
    (s, sn, st, r, rn, rt, comm), alltoall##suffix(s, sn, st, r, rn, rt, comm), as_it_is)                       \
  X(Alltoallv##suffix,                                                                                          \
    (const void* s, const Count* sn, const Place* sp, MPI_Datatype st, void* r, const Count* rn,                \
     const Place* rp, MPI_Datatype rt, MPI_Comm comm),                                                          \
    (s, sn, sp, st, r, rn, rp, rt, comm), alltoallv##suffix(s, sn, sp, st, r, rn, rp, rt, comm), as_it_is)      \
  CARPOOL_WINDOW(X, Win_create##suffix,                                                                         \
    (void* base, MPI_Aint size, Unit unit, MPI_Info info, MPI_Comm comm, MPI_Win* win),                         \
    (base, size, unit, info, comm, win))                                                                        \
  CARPOOL_WINDOW(X, Win_allocate##suffix,                                                                       \
    (MPI_Aint size, Unit unit, MPI_Info info, MPI_Comm comm, void* base, MPI_Win* win),                         \
    (size, unit, info, comm, base, win))                                                                        \
  CARPOOL_WINDOW(X, Win_allocate_shared##suffix,                                                                \
    (MPI_Aint size, Unit unit, MPI_Info info, MPI_Comm comm, void* base, MPI_Win* win),                         \
    (size, unit, info, comm, base, win))

#define CARPOOL_COMMON_EXPORTS(X)                                                                               \
  X(Init, (int* argc, char*** argv), (argc, argv), after_init(mpi().Init(argc, argv)), after_init)              \
  X(Init_thread, (int* argc, char*** argv, int wanted, int* given), (argc, argv, wanted, given),                \
    after_init(mpi().Init_thread(argc, argv, wanted, given)), after_init)                                       \
  CARPOOL_BY_COUNT_TYPE(X, , int, int, int)                                                                     \
  CARPOOL_WINDOW(X, Win_create_dynamic, (MPI_Info info, MPI_Comm comm, MPI_Win* win), (info, comm, win))        \
  X(Win_free, (MPI_Win* win), (win), after_window_freed(mpi().Win_free(win)), as_it_is)

#if MPI_VERSION >= 4
#define CARPOOL_LARGE_COUNT_EXPORTS(X) CARPOOL_BY_COUNT_TYPE(X, _c, MPI_Count, MPI_Aint, MPI_Aint)
#else
#define CARPOOL_LARGE_COUNT_EXPORTS(X)
#endif

#ifdef MPI_SESSION_NULL
#define CARPOOL_SESSION_EXPORTS(X)                                                                              \
  X(Session_init, (MPI_Info info, MPI_Errhandler handler, MPI_Session* session), (info, handler, session),      \
    after_session_init(mpi().Session_init(info, handler, session), session), as_it_is)                          \
  X(Session_finalize, (MPI_Session* session), (session), finalize_session(session), as_it_is)                   \
  X(Comm_create_from_group,                                                                                     \
    (MPI_Group group, const char* tag, MPI_Info info, MPI_Errhandler handler, MPI_Comm* comm),                  \
    (group, tag, info, handler, comm),                                                                          \
    after_comm_from_group(mpi().Comm_create_from_group(group, tag, info, handler, comm), comm), as_it_is)
#else
#define CARPOOL_SESSION_EXPORTS(X)
#endif
// clang-format on

#define CARPOOL_EXPORTS(X) CARPOOL_COMMON_EXPORTS(X) CARPOOL_LARGE_COUNT_EXPORTS(X) CARPOOL_SESSION_EXPORTS(X)
