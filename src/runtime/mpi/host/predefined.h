// In Open MPI the predefined handles are symbols of the library. After this header, a name such as MPI_INT
// finds its symbol through an MpiLibrary called `library`.
#pragma once

#include <mpi.h>

#include "common/sys/mpi_library.h"

#ifdef OPEN_MPI
#undef OMPI_PREDEFINED_GLOBAL
#define OMPI_PREDEFINED_GLOBAL(type, symbol) static_cast<type>(library.variable(#symbol))
#endif
