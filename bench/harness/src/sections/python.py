"""Prints, as JSON, the nanoseconds of each round of each job, through Python and through C."""

import json
import sys
import time
from collections.abc import Callable
from contextlib import suppress

import numpy as np

import dive
from dive._library import ffi, lib

SIZES = [100, 10_000, 1_000_000]
POSES_A_ROUND = 2_000_000


def measure(peer: dive.Peer, size: int, rounds: int) -> list[tuple[str, list[float], list[float]]]:
    folder = peer.ensure_path(f"/{size}")
    batch = peer.batch(folder.create("e") for _ in range(size))
    random = np.random.default_rng(size)
    positions = random.uniform(-100, 100, (size, 3))
    rotations = random.normal(size=(size, 4)).astype(np.float32)
    rotations /= np.linalg.norm(rotations, axis=1, keepdims=True)
    batch.set_poses(positions, rotations)
    # What a C program has: its structs, filled in already.
    pointer, ids, poses = peer._handle.pointer, batch._ids, batch._poses
    room = ffi.new("dive_pose[]", size)

    def time_of(job: Callable[[], object]) -> float:
        repeats = POSES_A_ROUND // size
        start = time.perf_counter_ns()
        for _ in range(repeats):
            job()
        return (time.perf_counter_ns() - start) / repeats / size

    jobs: list[tuple[str, Callable[[], object], Callable[[], object]]] = [
        (
            "write",
            lambda: batch.set_poses(positions, rotations),
            lambda: lib.dive_set_poses(pointer, ids, poses, size),
        ),
        ("read", batch.get_poses, lambda: lib.dive_get_poses(pointer, ids, room, size)),
    ]
    rows = []
    for name, python, c in jobs:
        pairs = [(time_of(python), time_of(c)) for _ in range(rounds)]
        rows.append((f"{name} {size} poses", [p for p, _ in pairs], [c for _, c in pairs]))
    return rows


# Nobody else is there to keep the writes.
with suppress(dive.UnansweredError), dive.join("bench", open=True) as peer:
    json.dump([row for size in SIZES for row in measure(peer, size, int(sys.argv[1]))], sys.stdout)
