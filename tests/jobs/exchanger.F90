! Ten checked calls of each operation, through the binding that the build names.
program exchanger
#if defined(USE_MPI_F08)
  use mpi_f08
#elif defined(USE_MPI)
  use mpi
#endif
  implicit none
#if defined(MPIF_H)
  include 'mpif.h'
#endif
  integer :: rank, ranks, peer, round, error
  integer, allocatable :: sent(:), received(:), expected(:), counts(:), places(:)

  call MPI_Init(error)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, error)
  call MPI_Comm_size(MPI_COMM_WORLD, ranks, error)
  allocate (sent(ranks), received(ranks), expected(ranks), counts(ranks), places(ranks))
  counts(:) = 1
  places(:) = [(peer, peer=0, ranks - 1)]
  do round = 1, 10
    sent(:) = 1000*rank + places + round
    expected(:) = 1000*places + rank + round
    call MPI_Alltoall(sent, 1, MPI_INTEGER, received, 1, MPI_INTEGER, MPI_COMM_WORLD, error)
    if (any(received /= expected)) call MPI_Abort(MPI_COMM_WORLD, 1, error)
    call MPI_Alltoallv(MPI_IN_PLACE, counts, places, MPI_INTEGER, received, counts, places, MPI_INTEGER, &
                       MPI_COMM_WORLD, error)
    if (any(received /= sent)) call MPI_Abort(MPI_COMM_WORLD, 1, error)
  end do
  call MPI_Finalize(error)
end program exchanger
