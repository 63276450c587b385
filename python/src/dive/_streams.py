"""Audio and video, as RTP packets from an entity. Nothing here encodes or decodes."""

from __future__ import annotations

import enum
from dataclasses import dataclass
from typing import TYPE_CHECKING

from dive._entity import Entity
from dive._library import c_string, ffi, lib, py_string

if TYPE_CHECKING:
    from dive._peer import Peer

_SIZE = ffi.sizeof("dive_packet")
#: The members that are the same in C.
_PLAIN = "clock_rate", "channels", "payload_type", "sequence", "timestamp", "ssrc"


class Medium(enum.Enum):
    AUDIO = lib.DIVE_MEDIUM_AUDIO
    VIDEO = lib.DIVE_MEDIUM_VIDEO


@dataclass(frozen=True, slots=True, kw_only=True)
class Packet:
    """An RTP packet, with its stream's format in SDP's terms."""

    entity: Entity
    medium: Medium
    #: Such as "opus", "PCMU", "L16", "VP8" or "H264".
    encoding: str
    clock_rate: int
    #: It is 0 for video, and always 2 for Opus.
    channels: int = 0
    #: What follows the payload type in SDP's `a=fmtp`.
    parameters: str = ""
    payload_type: int = 96
    #: One more for each packet, wrapping at 16 bits. A gap is a loss.
    sequence: int
    #: When the first sample was taken, at the clock rate, wrapping at 32 bits.
    timestamp: int
    marker: bool = False
    ssrc: int = 0
    payload: bytes


def send_packet(peer: Peer, packet: Packet) -> None:
    pointers = {
        "encoding": ffi.new("char[]", c_string(packet.encoding)),
        "parameters": ffi.new("char[]", c_string(packet.parameters)),
        "payload": ffi.from_buffer("uint8_t[]", packet.payload),
    }
    raw = ffi.new("dive_packet *", pointers | {name: getattr(packet, name) for name in _PLAIN})
    raw.entity, raw.medium, raw.marker = packet.entity._id, packet.medium.value, packet.marker
    raw.payload_len = len(pointers["payload"])
    peer._handle.call(lib.dive_send_packet, raw, _SIZE)


def take_packet(peer: Peer) -> Packet | None:
    raw = ffi.new("dive_packet *")
    with peer._handle.turn():
        if not peer._handle.call(lib.dive_next_packet, raw, _SIZE, unless=lib.DIVE_ERROR_NO_PACKET):
            return None
        return Packet(
            entity=Entity(peer, raw.entity),
            medium=Medium(raw.medium),
            encoding=py_string(raw.encoding),
            parameters=py_string(raw.parameters) if raw.parameters else "",
            marker=bool(raw.marker),
            payload=ffi.buffer(raw.payload, raw.payload_len)[:],
            **{name: getattr(raw, name) for name in _PLAIN},
        )
