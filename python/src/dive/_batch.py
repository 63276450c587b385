"""The poses of many entities at once, as NumPy arrays."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike, NDArray

from dive._entity import Entity
from dive._library import ffi, lib

if TYPE_CHECKING:
    from dive._peer import Peer

#: A `dive_pose`.
_POSE = np.dtype([("position", np.float64, 3), ("rotation", np.float32, 4)])
_POSES = ffi.typeof("dive_pose[]")
_get_poses, _set_poses, _from_buffer = lib.dive_get_poses, lib.dive_set_poses, ffi.from_buffer


class Batch:
    """A fixed list of entities. Make it once, with `Peer.batch`, and use it for every frame."""

    def __init__(self, peer: Peer, entities: Iterable[Entity]) -> None:
        self.entities = tuple(entities)
        # A batch of 100 takes C two microseconds, so all that can be is worked out here.
        self._peer, self._handle, self._count = peer, peer._handle, len(self.entities)
        self._ids = ffi.new("dive_id[]", [entity._id for entity in self.entities])
        poses = np.empty(self._count, _POSE)
        self._positions, self._rotations = poses["position"], poses["rotation"]
        self._shapes = self._positions.shape, self._rotations.shape
        self._poses = ffi.from_buffer(_POSES, poses)

    def __len__(self) -> int:
        return self._count

    def get_poses(self) -> tuple[NDArray[np.float64], NDArray[np.float32]]:
        """New arrays of the positions, N by 3, and the rotations, N by 4, as last written."""
        poses = np.empty(self._count, _POSE)
        handle, buffer = self._handle, _from_buffer(_POSES, poses)
        with handle.turn():
            handle.conclude(_get_poses(handle.pointer, self._ids, buffer, self._count))
        return poses["position"], poses["rotation"]

    def set_poses(self, positions: ArrayLike, rotations: ArrayLike) -> None:
        """Sets every pose. Either array may be one row, for all.

        A pose that is refused does not hold back the others, and the first such is raised.
        """
        if not (
            type(positions) is type(rotations) is np.ndarray
            and (positions.shape, rotations.shape) == self._shapes
        ):
            positions, rotations = map(_rows, (positions, rotations), self._shapes)
        handle = self._handle
        with handle.turn():
            self._positions[...], self._rotations[...] = positions, rotations
            handle.conclude(_set_poses(handle.pointer, self._ids, self._poses, self._count))


def _rows(numbers: ArrayLike, shape: tuple[int, ...]) -> NDArray[np.float64]:
    if np.ma.isMaskedArray(numbers):
        # What lies under a mask is no pose, and NaN is refused.
        numbers = np.ma.filled(np.ma.asarray(numbers, np.float64), np.nan)
    rows = np.asarray(numbers, np.float64)
    if rows.shape not in {shape, shape[1:]}:
        raise ValueError(f"expected the shape {shape}, and not {rows.shape}")
    return rows
