! Checked reductions, gathers, scatters and calls among neighbours, through the binding that the build names.
#if defined(USE_MPI_F08)
#define HANDLE(kind) type(kind)
#else
#define HANDLE(kind) integer
#endif
program reductions
#if defined(USE_MPI_F08)
  use mpi_f08
#elif defined(USE_MPI)
  use mpi
#endif
  implicit none
#if defined(MPIF_H)
  include 'mpif.h'
#endif
  integer, parameter :: ranks = 3
  integer :: rank, peer, error, ones(ranks), places(ranks), reversed(ranks)
  integer, volatile :: own, gathered(ranks)
  double precision :: located(2)
  HANDLE(MPI_Request) :: request
  HANDLE(MPI_Comm) :: comm, ring

  call MPI_Init(error)
  comm = MPI_COMM_WORLD
  call MPI_Comm_rank(comm, rank, error)
  ones = 1
  places = [(peer, peer=0, ranks - 1)]
  reversed = ranks - 1 - places

  located = [dble(mod(rank, 2)), dble(rank)]
  call MPI_Allreduce(MPI_IN_PLACE, located, 1, MPI_2DOUBLE_PRECISION, MPI_MAXLOC, comm, error)
  call expect(all(located == [1d0, 1d0]))
  call MPI_Reduce_scatter_block(places, own, 1, MPI_INTEGER, MPI_SUM, comm, error)
  call expect(own == ranks*rank)
  call MPI_Ireduce_scatter(places, own, ones, MPI_INTEGER, MPI_MAX, comm, request, error)
  call finish()
  call expect(own == rank)
  call MPI_Iscan(ones, own, 1, MPI_INTEGER, MPI_SUM, comm, request, error)
  call finish()
  call expect(own == rank + 1)
  call MPI_Igatherv(rank, 1, MPI_INTEGER, gathered, ones, reversed, MPI_INTEGER, 1, comm, request, error)
  call finish()
  call MPI_Scatter(gathered, 1, MPI_INTEGER, own, 1, MPI_INTEGER, 1, comm, error)
  call expect(own == ranks - 1 - rank)

  call MPI_Cart_create(comm, 1, [ranks], [.true.], .false., ring, error)
  call MPI_Ineighbor_allgatherv(rank, 1, MPI_INTEGER, gathered, ones, places, MPI_INTEGER, ring, request, error)
  call finish()
  call expect(all(gathered(1:2) == modulo([rank - 1, rank + 1], ranks)))
  call MPI_Finalize(error)

contains

  subroutine expect(holds)
    logical, intent(in) :: holds
    if (.not. holds) call MPI_Abort(comm, 1, error)
  end subroutine expect

  subroutine finish()
    call MPI_Wait(request, MPI_STATUS_IGNORE, error)
  end subroutine finish
end program reductions
