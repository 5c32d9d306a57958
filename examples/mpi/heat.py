"""The heat solver in Python: mpirun -n 1 python -m mpi4py heat.py cuda : -n 1 python -m mpi4py heat.py cpu"""

import sys
from pathlib import Path

import crossrhi
import numpy as np
from mpi4py import MPI  # With `-m mpi4py`, an exception on one rank ends the whole job.

WIDTH, HEIGHT, STEPS, RATE = 128, 96, 20, 0.2
WGSL = Path(__file__).parents[2] / "crates/crossrhi/examples/heat/heat.wgsl"

world, device = MPI.COMM_WORLD, crossrhi.open(sys.argv[1] if sys.argv[1:] else "auto")
kernel = device.compile(WGSL.read_text(), overrides={"WIDTH": WIDTH, "RATE": RATE})
plate = np.fromfunction(lambda y, x: (x + 2 * y) // 24 % 2, (HEIGHT, WIDTH), dtype=np.float32)
first, end = (HEIGHT * rank // world.size for rank in (world.rank, world.rank + 1))
rows = end - first
# Rows 1 to `rows` are this rank's own, and the one beyond each end is a halo.
now, after = (device.zeros((rows + 2, WIDTH), np.float32) for _ in range(2))
now[1:-1].copy_from(plate[first:end])
sides = [(world.rank - 1, 1, 0), (world.rank + 1, rows, rows + 1)]
sides = [(rank, edge, halo) for rank, edge, halo in sides if 0 <= rank < world.size]


def solve(low: int, high: int) -> None:
    kernel(now[low - 1 : high + 1], after[low:high], threads=(WIDTH, high - low))


for _ in range(STEPS):
    # MPI takes these pinned arrays by DLPack, with no copy, while the device solves the interior.
    outgoing = [now[edge].to(device, memory="readback") for _, edge, _ in sides]
    incoming = [device.zeros(WIDTH, np.float32, memory="readback") for _ in sides]
    solve(2, rows)
    requests = [world.Irecv(box, rank) for box, (rank, _, _) in zip(incoming, sides, strict=True)]
    requests += [world.Isend(box, rank) for box, (rank, _, _) in zip(outgoing, sides, strict=True)]
    MPI.Request.Waitall(requests)
    for box, (_, _, halo) in zip(incoming, sides, strict=True):
        now[halo].copy_from(box)
    solve(1, 2)
    solve(rows, rows + 1)
    now, after = after, now

for _ in range(STEPS):  # The same on the whole plate, in this one process.
    rim = np.pad(plate, 1)
    plate += RATE * (rim[:-2, 1:-1] + rim[2:, 1:-1] + rim[1:-1, :-2] + rim[1:-1, 2:] - 4 * plate)
np.testing.assert_allclose(now[1:-1].numpy(), plate[first:end], atol=1e-5)
print(f"rows {first}..{end} on rank {world.rank}, {device.selector}, agree with NumPy's")
