"""Shared 3D worlds with no server.

with dive.join("lobby") as peer:
    ball = peer.ensure_path("/room/ball")
    ball.position = 0, 1.5, 0
"""

from dive._batch import Batch
from dive._entity import Entity, Grab, Location
from dive._errors import BadValueError, Error, NotAllowedError, NotFoundError, UnansweredError
from dive._events import Event, EventKind
from dive._library import ffi, lib
from dive._messages import Delivery, Message, Params, Sent
from dive._parts import Link, Links, Properties, Types
from dive._peer import Peer, invite, join
from dive._streams import Medium, Packet
from dive._values import Value, ValueLike

__version__: str = ffi.string(lib.dive_version()).decode()
__all__ = [
    "BadValueError",
    "Batch",
    "Delivery",
    "Entity",
    "Error",
    "Event",
    "EventKind",
    "Grab",
    "Link",
    "Links",
    "Location",
    "Medium",
    "Message",
    "NotAllowedError",
    "NotFoundError",
    "Packet",
    "Params",
    "Peer",
    "Properties",
    "Sent",
    "Types",
    "UnansweredError",
    "Value",
    "ValueLike",
    "invite",
    "join",
]
