"""Messages: sending them, taking them, and what became of them."""

from __future__ import annotations

import enum
from collections import deque
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, TypeAlias

from dive._entity import Entity
from dive._errors import UnansweredError, check, get_text
from dive._library import C, c_string, ffi, lib, microseconds, py_string
from dive._values import Value, ValueLike, pack, unpack

if TYPE_CHECKING:
    from dive._peer import Peer

#: A dict, or pairs if a key repeats.
Params: TypeAlias = "Mapping[str, ValueLike] | Iterable[tuple[str, ValueLike]]"

_SIZE = ffi.sizeof("dive_message")


class Delivery(enum.Enum):
    """What has become of a message."""

    PENDING = lib.DIVE_DELIVERY_PENDING
    DELIVERED = lib.DIVE_DELIVERY_DELIVERED
    TIMED_OUT = lib.DIVE_DELIVERY_TIMED_OUT
    NO_OWNER = lib.DIVE_DELIVERY_NO_OWNER
    TOO_LARGE = lib.DIVE_DELIVERY_TOO_LARGE
    DEPENDENCY_FAILED = lib.DIVE_DELIVERY_DEPENDENCY_FAILED
    UNKNOWN = lib.DIVE_DELIVERY_UNKNOWN


@dataclass(frozen=True, slots=True)
class Message:
    """A message that has come. `message[key]` is the first parameter of that key."""

    to: Entity
    source: Entity
    method: str
    kind: str
    params: list[tuple[str, Value]]
    #: Whether it was said to all listeners.
    said: bool
    #: Its sender's incarnation, and its nonce.
    id: tuple[int, int]
    #: The user who signed it. Nothing proves `source` or `id`.
    identity: str | None

    def __getitem__(self, key: str) -> Value:
        return dict(reversed(self.params))[key]

    def __contains__(self, key: object) -> bool:
        return any(key == other for other, _ in self.params)

    def reply(self, params: Params = ()) -> Sent:
        """Answers the peer that sent it."""
        draft = Draft(self.to, self.method, params)
        draft.raw.id = self.id
        setattr(draft.raw, "from", self.source._id)
        given = draft.raw.params, draft.raw.param_count
        check(lib.dive_make_reply(draft.raw, _SIZE))
        draft.raw.params, draft.raw.param_count = given
        return draft.post(self.to.peer, lib.dive_send)


class Sent:
    """A message that this peer has sent or said."""

    def __init__(self, peer: Peer, nonce: int) -> None:
        self.peer, self.nonce = peer, nonce
        # `Peer.messages` may come upon a reply first.
        self._replies = deque[Message]()
        peer._sent[nonce] = self

    @property
    def delivery(self) -> Delivery:
        return Delivery(self.peer._handle.get("uint32_t *", lib.dive_get_delivery, self.nonce))

    def wait(self) -> None:
        """Waits until it is delivered. Raises `UnansweredError` with the reason if it is not."""
        self.peer._handle.wait_until(lambda: self.delivery is not Delivery.PENDING, None)
        if (delivery := self.delivery) is not Delivery.DELIVERED:
            raise UnansweredError(f"the message was not confirmed: {delivery.name}")

    def reply(self, timeout: float | None = 10) -> Message:
        """Waits for the next reply to it. Raises `UnansweredError` if none comes."""
        hopeful = Delivery.PENDING, Delivery.DELIVERED, Delivery.UNKNOWN
        for _ in self.peer._handle.polls(timeout):
            if self._replies or take_message(self.peer, lib.dive_take_reply, self.nonce):
                return self._replies.popleft()
            if self.delivery not in hopeful:
                self.wait()
        raise UnansweredError("no reply came in time")


class Draft:
    """A `dive_message`, and all that it points to."""

    def __init__(self, to: Entity, method: str, params: Params) -> None:
        pairs = list(params.items() if isinstance(params, Mapping) else params)
        packed = ffi.new("dive_param[]", len(pairs))
        self._keep: list[C] = [packed]
        for (key, value), param in zip(pairs, packed, strict=True):
            param.key = self._string(key)
            pack(value, param.value, self._keep)
        self.raw = ffi.new("dive_message *", {"to": to._id, "method": self._string(method)})
        self.raw.params, self.raw.param_count = packed, len(pairs)

    def _string(self, text: str) -> C:
        self._keep.append(ffi.new("char[]", c_string(text)))
        return self._keep[-1]

    def sent_by(self, source: Entity | None, time: float | None) -> Draft:
        if source:
            setattr(self.raw, "from", source._id)
        self.raw.time = microseconds(time or 0)
        return self

    def post(self, peer: Peer, function: C) -> Sent:
        """Waits while too many are under way, which ends when they arrive or time out."""
        handle, nonce = peer._handle, ffi.new("uint64_t *")
        polls = handle.polls(None)
        while True:
            with handle.turn():
                if handle.call(function, self.raw, _SIZE, nonce, unless=lib.DIVE_ERROR_BACKLOG):
                    return Sent(peer, nonce[0])
            next(polls)


def identity_text(identity: C) -> str | None:
    is_somebody = any(identity.bytes)
    return get_text(lib.dive_identity_format, ffi.addressof(identity)) if is_somebody else None


def take_message(peer: Peer, function: C, *arguments: object) -> Message | None:
    raw = ffi.new("dive_message *")
    with peer._handle.turn():
        if not peer._handle.call(
            function, *arguments, raw, _SIZE, unless=lib.DIVE_ERROR_NO_MESSAGE
        ):
            return None
        params = (raw.params[at] for at in range(raw.param_count))
        message = Message(
            to=Entity(peer, raw.to),
            source=Entity(peer, getattr(raw, "from")),
            method=py_string(raw.method),
            kind=py_string(raw.kind),
            params=[(py_string(param.key), unpack(param.value)) for param in params],
            said=bool(raw.said),
            id=(raw.id.sender, raw.id.nonce),
            identity=identity_text(raw.identity),
        )
        if question := peer._sent.get(raw.answers.nonce):
            question._replies.append(message)
        return message
