"""An entity: its place in the tree, its pose and its grab."""

from __future__ import annotations

import enum
import math
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, TypeAlias

from dive._errors import NotFoundError, get_text
from dive._library import C, c_string, ffi, lib, microseconds
from dive._parts import Links, Properties, Types

if TYPE_CHECKING:
    from dive._peer import Peer

Vector: TypeAlias = tuple[float, float, float]
Quaternion: TypeAlias = tuple[float, float, float, float]
#: The three numbers of a `dive_id`.
Id: TypeAlias = tuple[int, int, int]

_LOOPING = {
    "once": lib.DIVE_LOOPING_ONCE,
    "repeat": lib.DIVE_LOOPING_REPEAT,
    "bounce": lib.DIVE_LOOPING_BOUNCE,
}


class Grab(enum.Enum):
    """Who holds an entity, or has its duty."""

    FREE = lib.DIVE_GRAB_FREE
    ASKING = lib.DIVE_GRAB_ASKING
    MINE = lib.DIVE_GRAB_MINE
    THEIRS = lib.DIVE_GRAB_THEIRS


@dataclass(frozen=True, slots=True)
class Location:
    """Where an entity is at some time. `age` is the seconds since its pose was written."""

    position: Vector
    rotation: Quaternion
    scale: Vector
    age: float
    predicted: bool
    valid: bool


class Entity:
    """Names an entity at one peer. It holds no state: every read asks the replica."""

    __slots__ = ("_id", "peer")

    def __init__(self, peer: Peer, id: C) -> None:
        self.peer = peer
        self._id: Id = (id.creator_low, id.creator_high, id.counter)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Entity) and self._id == other._id

    def __hash__(self) -> int:
        return hash(self._id)

    def __repr__(self) -> str:
        known = self.peer._handle.is_open and self.exists
        return f"<Entity {self.path if known else self.id!r}>"

    def _call(self, function: C, *arguments: object) -> None:
        self.peer._handle.call(function, self._id, *arguments)

    def _get(self, kind: str, function: C, *arguments: object) -> C:
        return self.peer._handle.get(kind, function, self._id, *arguments)

    def _entity(self, function: C, *arguments: object) -> Entity:
        return Entity(self.peer, self._get("dive_id *", function, *arguments))

    @property
    def id(self) -> str:
        """Its id, which is the same at every peer."""
        return get_text(lib.dive_id_format, self._id)

    @property
    def exists(self) -> bool:
        """Whether it is alive and in view."""
        return bool(self._get("dive_bool *", lib.dive_exists))

    @property
    def name(self) -> str:
        return self.peer._handle.text(lib.dive_get_name, self._id)

    @property
    def path(self) -> str:
        return self.peer._handle.text(lib.dive_get_path, self._id)

    @property
    def parent(self) -> Entity | None:
        """Its parent, or `None` for the root."""
        return None if self == self.peer.root else self._entity(lib.dive_get_parent)

    @property
    def parents(self) -> list[Entity]:
        """Its parent, and the entities that link to it."""
        return self.peer._entities(lib.dive_get_parents, self._id)

    @property
    def children(self) -> list[Entity]:
        """Its children, in the order that every peer sees."""
        return self.peer._entities(lib.dive_get_children, self._id)

    def subtree(self) -> list[Entity]:
        """It and everything under it, each before its children."""
        return self.peer._entities(lib.dive_get_subtree, self._id)

    def __truediv__(self, path: str) -> Entity:
        """The entity at a path from this one. Raises `NotFoundError`."""
        try:
            return self._entity(lib.dive_find_from, c_string(path))
        except NotFoundError as error:
            raise NotFoundError(f"no such entity: {path!r}", error.code) from None

    def find(self, path: str) -> Entity | None:
        """The entity at a path from this one, if there is one."""
        try:
            return self / path
        except NotFoundError:
            return None

    def ensure_path(self, path: str, *types: str) -> Entity:
        """Makes whatever is missing of a path from this one, and adds types to its end."""
        return self._entity(lib.dive_ensure_path_from, c_string(path))._typed(types)

    def create(self, name: str, *types: str) -> Entity:
        """Makes a new child, even if one has that name."""
        return self._entity(lib.dive_create, c_string(name))._typed(types)

    def create_ephemeral(self, name: str, *types: str) -> Entity:
        """Makes a child that only this peer can change, and that goes when this peer does."""
        return self._entity(lib.dive_create_ephemeral, c_string(name))._typed(types)

    def create_guarded(self, name: str, *types: str) -> Entity:
        """Makes a child that only this peer's identity can change, even against modified code."""
        return self._entity(lib.dive_create_guarded, c_string(name))._typed(types)

    @property
    def guardian(self) -> str | None:
        """The identity that guards it, if any does."""
        return self.peer._identity(lib.dive_get_guardian, self._id)

    def _typed(self, types: Iterable[str]) -> Entity:
        for name in types:
            self.types.add(name)
        return self

    def move_to(self, parent: Entity, name: str | None = None) -> None:
        """Moves or renames it, with everything under it."""
        self._call(lib.dive_move_to, parent._id, c_string(self.name if name is None else name))

    def destroy(self) -> None:
        """Destroys it and everything under it."""
        self._call(lib.dive_destroy)

    @property
    def properties(self) -> Properties:
        return Properties(self)

    @property
    def types(self) -> Types:
        return Types(self)

    @types.setter
    def types(self, names: Iterable[str]) -> None:
        if isinstance(names, str):
            raise TypeError(f"expected a set of types, such as {{{names!r}}}")
        wanted, types = set(names), self.types
        with self.peer.transaction():
            types |= wanted - set(types)
            types &= wanted

    @property
    def links(self) -> Links:
        return Links(self)

    def is_a(self, name: str) -> bool:
        """Whether it has this type, or one that extends it."""
        return bool(self._get("dive_bool *", lib.dive_is_a, c_string(name)))

    @property
    def position(self) -> Vector:
        """Metres from its parent, as last written. `locate` follows motion and links."""
        pose = self._get("dive_pose *", lib.dive_get_pose)
        return tuple(pose.position)

    @position.setter
    def position(self, position: Iterable[float]) -> None:
        x, y, z = position
        self._call(lib.dive_set_position, x, y, z)

    @property
    def rotation(self) -> Quaternion:
        """A quaternion, x y z w, as last written."""
        pose = self._get("dive_pose *", lib.dive_get_pose)
        return tuple(pose.rotation)

    @rotation.setter
    def rotation(self, rotation: Iterable[float]) -> None:
        x, y, z, w = rotation
        self._call(lib.dive_set_rotation, x, y, z, w)

    @property
    def scale(self) -> Vector:
        scale = ffi.new("float[3]")
        self._call(lib.dive_get_scale, scale)
        return tuple(scale)

    @scale.setter
    def scale(self, scale: Iterable[float]) -> None:
        x, y, z = scale
        self._call(lib.dive_set_scale, x, y, z)

    def set_pose(self, position: Iterable[float], rotation: Iterable[float]) -> None:
        """Sets both as one write."""
        (x, y, z), (i, j, k, w) = position, rotation
        self._call(lib.dive_set_pose, ffi.new("dive_pose *", ((x, y, z), (i, j, k, w))))

    def set_tolerance(self, metres: float, degrees: float) -> None:
        """Sends its pose only when readers' extrapolation would be further off than this."""
        self._call(lib.dive_set_tolerance, metres, degrees)

    def occlude(self) -> None:
        """Marks its pose as not valid, until the next is set."""
        self._call(lib.dive_occlude)

    def locate(self, frame: Entity | None = None, time: float | None = None) -> Location:
        """Where it is in the frame of another entity or the world's, now or at a world time."""
        when = microseconds(self.peer.world_time if time is None else time)
        origin = ffi.new("dive_id *", (frame or self.peer.root)._id)
        found = ffi.new("dive_location *")
        self._call(lib.dive_locate, when, origin, found, ffi.sizeof(found[0]))
        age = math.inf if found.age == 2**64 - 1 else found.age / 1e6
        position, rotation = tuple(found.pose.position), tuple(found.pose.rotation)
        flags = bool(found.predicted), bool(found.valid)
        return Location(position, rotation, tuple(found.scale), age, *flags)

    def start_playback(
        self,
        *,
        loop: Literal["once", "repeat", "bounce"] = "once",
        speed: float = 1,
        time: float | None = None,
    ) -> None:
        """Starts an animation or a sound at every peer, now or at a world time."""
        if loop not in _LOOPING or not speed:
            raise ValueError(f"loop must be one of {', '.join(_LOOPING)}, and speed not zero")
        how = ffi.new("dive_playback *", {"speed": speed, "looping": _LOOPING[loop]})
        self._call(lib.dive_start_playback, microseconds(time or 0), how, ffi.sizeof(how[0]))

    def stop_playback(self) -> None:
        """Stops an animation or a sound where it is."""
        self._call(lib.dive_stop_playback, 0, ffi.NULL)

    def rewind(self) -> None:
        """Ends an animation or a sound, and puts back what it moved."""
        self._call(lib.dive_rewind, ffi.NULL)

    def set_group(self, name: str, bounds: tuple[Vector, Vector] | None = None) -> None:
        """Puts what is under it on a light-weight group. Auras go by two corners, `bounds`."""
        box = ffi.NULL if bounds is None else ffi.new("dive_bounds *", bounds)
        self._call(lib.dive_set_group, c_string(name), box)

    def clear_group(self) -> None:
        self._call(lib.dive_clear_group)

    @property
    def grab(self) -> Grab:
        grab = ffi.new("uint32_t *")
        self._call(lib.dive_get_grab, grab, ffi.NULL)
        return Grab(grab[0])

    def own(self) -> None:
        """Grabs it, and waits until that is settled. Raises `NotAllowedError` if another won."""
        self._call(lib.dive_own)
        self.peer._handle.wait_until(lambda: self.grab is not Grab.ASKING, None)
        if self.grab is not Grab.MINE:
            # That is refused for the reason that the grab was lost, or else it is a new chance.
            self.own()

    def release(self) -> None:
        """Ends this peer's grab of it, if there is one."""
        self._call(lib.dive_release, ffi.NULL)

    @contextmanager
    def owned(self) -> Iterator[Entity]:
        """Holds it for the length of a `with` block."""
        try:
            self.own()
            yield self
        finally:
            if self.peer._handle.is_open and self.exists:
                self.release()

    def volunteer(self) -> None:
        """Offers to act for it. One volunteer has the duty, and another takes over if that goes."""
        self._call(lib.dive_volunteer)

    def resign(self) -> None:
        """Withdraws that offer, if there is one."""
        self._call(lib.dive_resign, ffi.NULL)

    @property
    def duty(self) -> Grab:
        """Act for it only while this is `Grab.MINE`. No event tells of a change."""
        duty = ffi.new("uint32_t *")
        self._call(lib.dive_get_duty, duty, ffi.NULL)
        return Grab(duty[0])
