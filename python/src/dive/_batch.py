"""The poses of many entities at once, as NumPy arrays."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from dive._entity import Entity
from dive._library import ffi, lib

if TYPE_CHECKING:
    from dive._peer import Peer

#: A `dive_pose`.
_POSE = np.dtype([("position", np.float64, 3), ("rotation", np.float32, 4)])
#: The same bytes. NumPy copies whole rows of these several times faster than their numbers.
_ROWS = np.dtype([("position", "V24"), ("rotation", "V16")])


class Batch:
    """A fixed list of entities. Make it once, with `Peer.batch`, and use it for every frame."""

    def __init__(self, peer: Peer, entities: Iterable[Entity]) -> None:
        self.entities = tuple(entities)
        self._peer = peer
        self._ids = ffi.new("dive_id[]", [entity._id for entity in self.entities])
        rows = np.empty((len(self), 1), _ROWS)
        self._positions, self._rotations = rows["position"], rows["rotation"]
        self._poses = ffi.from_buffer("dive_pose[]", rows)

    def __len__(self) -> int:
        return len(self.entities)

    def get_poses(self) -> tuple[NDArray[np.float64], NDArray[np.float32]]:
        """New arrays of the positions, N by 3, and the rotations, N by 4, as last written."""
        poses = np.empty(len(self), _POSE)
        buffer = ffi.from_buffer("dive_pose[]", poses)
        self._peer._handle.call(lib.dive_get_poses, self._ids, buffer, len(self))
        return poses["position"], poses["rotation"]

    def set_poses(self, positions: ArrayLike, rotations: ArrayLike) -> None:
        """Sets every pose. Either array may be one row, for all.

        A pose that is refused does not hold back the others, and the first such is raised.
        """
        with self._peer._handle:
            self._positions[:] = self._rows(positions, np.float64, 3).view("V24")
            self._rotations[:] = self._rows(rotations, np.float32, 4).view("V16")
            self._peer._handle.call(lib.dive_set_poses, self._ids, self._poses, len(self))

    def _rows(self, numbers: ArrayLike, kind: type, width: int) -> NDArray[Any]:
        rows: NDArray[Any] = np.asarray(numbers, kind)
        if rows.shape not in {(len(self), width), (width,)}:
            raise ValueError(f"expected the shape {len(self), width}, and not {rows.shape}")
        return rows if rows.strides[-1] == rows.itemsize else np.ascontiguousarray(rows)
