"""What has changed in a world."""

from __future__ import annotations

import enum
from typing import TYPE_CHECKING, NamedTuple

from dive._entity import Entity
from dive._library import ffi, lib, py_string

if TYPE_CHECKING:
    from dive._peer import Peer

_AT_ONCE = 256


class EventKind(enum.Enum):
    ADDED = lib.DIVE_EVENT_ADDED
    MOVED = lib.DIVE_EVENT_MOVED
    REMOVED = lib.DIVE_EVENT_REMOVED
    HIDDEN = lib.DIVE_EVENT_HIDDEN
    POSED = lib.DIVE_EVENT_POSED
    TYPED = lib.DIVE_EVENT_TYPED
    PROPERTY = lib.DIVE_EVENT_PROPERTY
    LINKED = lib.DIVE_EVENT_LINKED
    LINKED_TO = lib.DIVE_EVENT_LINKED_TO
    GRABBED = lib.DIVE_EVENT_GRABBED


class Event(NamedTuple):
    """Says what changed. Read the new state from the entity. `key` is a property's."""

    kind: EventKind
    entity: Entity
    key: str | None


_KINDS = {kind.value: kind for kind in EventKind}


def take_events(peer: Peer) -> list[Event]:
    """All that are waiting. Those that the reader's own writes then make wait for the next call."""
    raw, taken = ffi.new("dive_event[]", _AT_ONCE), list[Event]()
    size, count = ffi.sizeof("dive_event"), _AT_ONCE
    with peer._handle.turn():
        while count == _AT_ONCE:
            count = peer._handle.get("size_t *", lib.dive_next_events, raw, size, _AT_ONCE)
            for event in raw[0:count]:
                key = py_string(event.key) if event.key else None
                taken.append(Event(_KINDS[event.kind], Entity(peer, event.id), key))
    return taken
