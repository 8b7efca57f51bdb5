"""Ten checked calls of each operation through mpi4py, which loads the MPI after Carpool."""

from array import array

from mpi4py import MPI

world = MPI.COMM_WORLD
peers = range(world.size)
for iteration in range(10):
    sent = array("i", [1000 * world.rank + peer + iteration for peer in peers])
    received = array("i", sent)
    world.Alltoall(sent, received)
    assert list(received) == [1000 * peer + world.rank + iteration for peer in peers]
    world.Alltoallv(MPI.IN_PLACE, [received, ([1] * world.size, list(peers)), MPI.INT])
    assert received == sent
