"""Collective checkpoints of a column-distributed array through parallel HDF5, read back by rows."""

import h5py
import numpy as np
from mpi4py import MPI

world = MPI.COMM_WORLD
n, steps = 256, 60
mine = slice(world.rank * n // world.size, (world.rank + 1) * n // world.size)
field = np.sin(np.arange(n * n, dtype=float)).reshape(n, n)
with h5py.File("out.h5", "w", driver="mpio", comm=world) as file:
    for step in range(steps):
        data = file.create_dataset(f"step{step}", (n, n), "f8")
        with data.collective:
            data[:, mine] = field[:, mine] * (step + 1)
total = 0.0
with h5py.File("out.h5", "r", driver="mpio", comm=world) as file:
    for step in range(steps):
        data = file[f"step{step}"]
        with data.collective:
            total += float(np.abs(data[mine, :]).sum())
totals = world.gather(total)
if world.rank == 0:
    print(f"RESULT {sum(totals):.17g}")
