// The MPI's header, and which parts of the later standards it has.
#pragma once

#include <mpi.h>

#if MPI_VERSION >= 4
#define CARPOOL_IF_LARGE_COUNTS(...) __VA_ARGS__
#else
#define CARPOOL_IF_LARGE_COUNTS(...)
#endif

#if MPI_VERSION * 10 + MPI_SUBVERSION >= 41
#define CARPOOL_IF_MPI_4_1(...) __VA_ARGS__
#else
#define CARPOOL_IF_MPI_4_1(...)
#endif

// Open MPI 5 has all of MPI 4 but the large counts. Intel MPI got Sessions long before the rest.
#if MPI_VERSION >= 4 || (defined(OPEN_MPI) && defined(MPI_SESSION_NULL))
#define CARPOOL_HAS_SESSIONS
#define CARPOOL_IF_MPI_4(...) __VA_ARGS__
#else
#define CARPOOL_IF_MPI_4(...)
#if defined(OPEN_MPI)
#include <mpi-ext.h>
#endif
#endif

// Open MPI 4 has the persistent collectives as an extension.
#ifdef OMPI_HAVE_MPI_EXT_PCOLLREQ
#define MPI_Alltoall_init MPIX_Alltoall_init
#define MPI_Alltoallv_init MPIX_Alltoallv_init
#define MPI_Alltoallw_init MPIX_Alltoallw_init
#define PMPI_Alltoall_init PMPIX_Alltoall_init
#define PMPI_Alltoallv_init PMPIX_Alltoallv_init
#define PMPI_Alltoallw_init PMPIX_Alltoallw_init
#endif

#if defined(CARPOOL_HAS_SESSIONS) || defined(OMPI_HAVE_MPI_EXT_PCOLLREQ)
#define CARPOOL_HAS_PERSISTENT
#define CARPOOL_IF_PERSISTENT(...) __VA_ARGS__
#else
#define CARPOOL_IF_PERSISTENT(...)
#endif

// The name of a function's symbol, after the macros above.
#define CARPOOL_SYMBOL(function) CARPOOL_QUOTED(function)
#define CARPOOL_QUOTED(text) #text
