! Five checked calls of the all-to-all forms and the small collectives, through the binding that the build
! names. The requests end in a different function each round, beside a barrier's.
#if defined(USE_MPI_F08)
#define HANDLE(kind) type(kind)
#else
#define HANDLE(kind) integer
#endif
#if defined(OPEN_MPI_4)
#define MPI_Alltoall_init MPIX_Alltoall_init
#define MPI_Alltoallv_init MPIX_Alltoallv_init
#define MPI_Alltoallw_init MPIX_Alltoallw_init
#endif
program family
#if defined(USE_MPI_F08)
  use mpi_f08
#if defined(OPEN_MPI_4)
  use mpi_f08_ext
#endif
#elif defined(USE_MPI)
  use mpi
#endif
  implicit none
#if defined(MPIF_H)
  include 'mpif.h'
#endif
  integer, parameter :: ranks = 3, pending = 7
  integer :: rank, peer, round, error, total, ones(ranks), places(ranks), offsets(ranks)
  integer, volatile :: sent(ranks), received(ranks, pending)
  HANDLE(MPI_Datatype) :: types(ranks)
  HANDLE(MPI_Request) :: requests(pending)
  HANDLE(MPI_Comm) :: comm

  call MPI_Init(error)
  comm = MPI_COMM_WORLD
  call MPI_Comm_rank(comm, rank, error)
  ones = 1
  places = [(peer, peer=0, ranks - 1)]
  offsets = 4*places
  types = MPI_INTEGER
  call MPI_Alltoall_init(sent, 1, types(1), received(1, 1), 1, types(1), comm, MPI_INFO_NULL, requests(1), error)
  call MPI_Alltoallv_init(sent, ones, places, types(1), received(1, 2), ones, places, types(1), comm, &
                          MPI_INFO_NULL, requests(2), error)
  call MPI_Alltoallw_init(sent, ones, offsets, types, received(1, 3), ones, offsets, types, comm, &
                          MPI_INFO_NULL, requests(3), error)
  do round = 1, 5
    sent = 1000*rank + places + round
    received = -1
    call MPI_Start(requests(1), error)
    call MPI_Startall(2, requests(2:3), error)
    call MPI_Ialltoall(sent, 1, types(1), received(1, 4), 1, types(1), comm, requests(4), error)
    call MPI_Ialltoallv(sent, ones, places, types(1), received(1, 5), ones, places, types(1), comm, &
                        requests(5), error)
    call MPI_Ialltoallw(sent, ones, offsets, types, received(1, 6), ones, offsets, types, comm, &
                        requests(6), error)
    call MPI_Ibarrier(comm, requests(7), error)
    call end_requests()
    call MPI_Alltoallw(sent, ones, offsets, types, received(1, 7), ones, offsets, types, comm, error)
    call expect(all(received == spread(1000*places + rank + round, 2, pending)))
    call small_collectives()
  end do
  do peer = 1, 3
    call MPI_Request_free(requests(peer), error)
  end do
  call MPI_Finalize(error)

contains

  subroutine expect(holds)
    logical, intent(in) :: holds
    if (.not. holds) call MPI_Abort(comm, 1, error)
  end subroutine expect

  subroutine end_requests()
    integer :: ended, count, indices(pending)
    logical :: flag
    ended = 0
    do while (ended < pending)
      count = 1
      flag = .true.
      select case (round)
      case (1)
        call MPI_Wait(requests(ended + 1), MPI_STATUS_IGNORE, error)
      case (2)
        call MPI_Test(requests(ended + 1), flag, MPI_STATUS_IGNORE, error)
      case (3)
        call MPI_Waitany(pending, requests, indices(1), MPI_STATUS_IGNORE, error)
        call expect(indices(1) /= MPI_UNDEFINED)
      case (4)
        call MPI_Testsome(pending, requests, count, indices, MPI_STATUSES_IGNORE, error)
        call expect(count /= MPI_UNDEFINED)
      case default
        call MPI_Waitall(pending, requests, MPI_STATUSES_IGNORE, error)
        count = pending
      end select
      if (flag) ended = ended + count
    end do
    do ended = 1, pending
      call expect((requests(ended) == MPI_REQUEST_NULL) .eqv. ended > 3)
    end do
  end subroutine end_requests

  subroutine small_collectives()
    integer :: gathered(ranks)
    total = round*rank
    call MPI_Bcast(total, 1, MPI_INTEGER, 1, comm, error)
    call MPI_Allreduce(MPI_IN_PLACE, total, 1, MPI_INTEGER, MPI_SUM, comm, error)
    call expect(total == round*ranks)
    call MPI_Allgather(rank, 1, MPI_INTEGER, gathered, 1, MPI_INTEGER, comm, error)
    call expect(all(gathered == places))
    call MPI_Allgatherv(rank, 1, MPI_INTEGER, gathered, ones, ranks - 1 - places, MPI_INTEGER, comm, error)
    call expect(all(gathered == ranks - 1 - places))
    call MPI_Barrier(comm, error)
  end subroutine small_collectives
end program family
