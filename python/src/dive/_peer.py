"""Joining a world, running a peer in it, and leaving."""

from __future__ import annotations

import os
import warnings
import weakref
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import TypeVar

from dive._batch import Batch
from dive._entity import Entity
from dive._errors import Error, check, get_text
from dive._events import Event, take_events
from dive._handle import FLUSH_TIMEOUT, Handle
from dive._library import C, c_string, ffi, lib, py_string
from dive._messages import Draft, Message, Params, Sent, identity_text, take_message
from dive._streams import Medium, Packet, send_packet, take_packet

_T = TypeVar("_T")

#: Looking for others ends by itself much sooner, unless nothing can be sent.
_JOIN_TIMEOUT = 10.0


def invite(world: str) -> str:
    """The ticket that lets another machine into a world. It holds the world's key."""
    return get_text(lib.dive_invite, c_string(world))


def join(
    world: str,
    *,
    interface: str | None = None,
    via: str | Iterable[str] = (),
    names: str | Iterable[str] = (),
    store: str | os.PathLike[str] | None = None,
    open: bool = False,
    ipv6: bool = False,
    all_groups: bool = True,
    visitor: bool = False,
    memory_budget: int = 0,
) -> Peer:
    """Enters a world, and waits until the peer holds all of it or knows that it is the first.

    `world` is a name, a ticket, or `@FILE` for a ticket in a file. `via` and `names` are proxies
    and name servers, as `HOST:PORT`. Nobody relies on a `visitor` to keep their writes.
    """
    texts = {
        "interface_name": interface,
        "via": via if isinstance(via, str) else ",".join(via),
        "names": names if isinstance(names, str) else ",".join(names),
        "store": None if store is None else os.path.abspath(store),
    }
    strings = {key: ffi.new("char[]", c_string(text)) for key, text in texts.items() if text}
    flags = {"open": open, "ipv6": ipv6, "only_chosen_groups": not all_groups, "visitor": visitor}
    config = ffi.new("dive_config *", {**strings, **flags, "memory_budget": memory_budget})
    pointer = ffi.new("dive_peer **")
    check(lib.dive_start(c_string(world), config, ffi.sizeof(config[0]), pointer))
    peer = Peer(Handle(pointer[0]))
    try:
        peer.catch_up()
    except BaseException:
        with suppress(Error):
            peer.leave(0)
        raise
    return peer


class Peer:
    """A replica of a world, from `join`. It leaves at the end of a `with` block.

    It has no thread: datagrams move only while it waits, as in `run`, `events` and `messages`.
    Any thread may use it, and one that waits gives way to the others.
    """

    def __init__(self, handle: Handle) -> None:
        self._handle = handle
        self._events = deque[Event]()
        self._sent = weakref.WeakValueDictionary[int, Sent]()
        weakref.finalize(self, handle.leave_at_last)

    def __enter__(self) -> Peer:
        return self

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        if error is None:
            self.leave()
        else:
            self._handle.leave_at_last()

    @property
    def root(self) -> Entity:
        """The entity at `/`."""
        # Keeping it would make a cycle, and a peer that is dropped would not leave.
        return Entity(self, lib.dive_root())

    def _entities(self, function: C, *arguments: object) -> list[Entity]:
        ids, count = self._handle.array("dive_id[]", function, *arguments)
        return [Entity(self, id) for id in ids[0:count]]

    def __getitem__(self, path: str) -> Entity:
        """The entity at a path. Raises `NotFoundError`."""
        return self.root / path

    def __contains__(self, path: str) -> bool:
        return self.find(path) is not None

    def __iter__(self) -> Iterator[Entity]:
        """Every entity but the root, each before its children."""
        return iter(self.root.subtree()[1:])

    def find(self, path: str) -> Entity | None:
        """The entity at a path, if there is one."""
        return self.root.find(path)

    def find_type(self, name: str) -> list[Entity]:
        """The entities of a type or of one that extends it, in no particular order."""
        return self._entities(lib.dive_find_type, c_string(name))

    def ensure_path(self, path: str, *types: str) -> Entity:
        """Makes whatever is missing of a path, like `mkdir -p`, and adds types to its end."""
        return self.root.ensure_path(path, *types)

    def load_identity(self) -> None:
        """From now on the peer acts for its user: it signs messages, and writes what they guard."""
        self._handle.call(lib.dive_load_identity, ffi.NULL)

    @property
    def identity(self) -> str | None:
        """The user that the peer acts for, as `dive identity` prints it."""
        return self._identity(lib.dive_get_identity)

    def _identity(self, function: C, *arguments: object) -> str | None:
        identity = ffi.new("dive_identity *")
        self._handle.call(function, *arguments, identity, unless=lib.DIVE_ERROR_NO_IDENTITY)
        return identity_text(identity[0])

    @property
    def present(self) -> list[Entity]:
        """Who is here: the ephemeral entities that are not under another."""
        return self._entities(lib.dive_get_present)

    def batch(self, entities: Iterable[Entity]) -> Batch:
        """For reading and writing the poses of these entities as arrays."""
        return Batch(self, entities)

    def set_precision(self, metres: float, degrees: float) -> None:
        """Lets this peer's poses be rounded by so much from now on, to save bytes."""
        self._handle.call(lib.dive_set_precision, metres, degrees)

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """The writes in a `with` block arrive together. Those before an exception stand."""
        with self._handle.turn():
            self._handle.call(lib.dive_begin)
            self._handle.transactions += 1
            try:
                yield
            finally:
                self._handle.transactions -= 1
                self._handle.call(lib.dive_commit)

    def load(self, location: str | os.PathLike[str], path: str = "/") -> None:
        """Loads a world file, glTF or a model, from a file or a URL, under `path`."""
        self._handle.call(lib.dive_load, c_string(os.fspath(location)), c_string(path))
        _pass_on_warnings()

    def export(self, file: str | os.PathLike[str], path: str = "/") -> None:
        """Writes what is under `path` as glTF, or as a world file, by the file's ending."""
        self._handle.call(lib.dive_export, self[path]._id, c_string(os.fspath(file)))
        _pass_on_warnings()

    def join_group(self, name: str) -> None:
        """Brings a light-weight group into view, and waits for what is in it."""
        self._handle.call(lib.dive_join_group, _group(name))
        self.catch_up()

    def leave_group(self, name: str) -> None:
        self._handle.call(lib.dive_leave_group, _group(name))

    def set_aura(self, centre: Iterable[float], radius: float) -> None:
        """From now on the peer sees the groups whose bounds meet this sphere."""
        x, y, z = centre
        self._handle.call(lib.dive_set_aura, x, y, z, radius)

    def clear_aura(self) -> None:
        self._handle.call(lib.dive_clear_aura)

    @property
    def world_time(self) -> float:
        """Seconds on the clock that all peers share."""
        return float(self._handle.get("uint64_t *", lib.dive_get_world_time) / 1e6)

    def poll(self, timeout: float | None = 0) -> None:
        """Sends and receives until something may have changed, or for `timeout` at most."""
        any(self._handle.polls(timeout))

    def run(self, seconds: float | None = None) -> None:
        """Sends and receives for so long, or until the peer leaves. Use it in place of sleeping."""
        any(self._running(seconds, tuple))

    def _running(self, seconds: float | None, take: Callable[[], Iterable[_T]]) -> Iterator[_T]:
        """Gives what `take` does after each poll. Leaving meanwhile is an end and not an error."""
        was_open = self._handle.is_open
        try:
            for _ in self._handle.polls(seconds):
                yield from take()
        except Error:
            if self._handle.is_open or not was_open:
                raise

    def events(self, seconds: float | None = None) -> Iterator[Event]:
        """Runs the peer as `run` does, and gives each change, starting with what is there.

        Changes that are not read coalesce, and none is lost by leaving the loop.
        """
        return self._running(seconds, self._take_events)

    def _take_events(self) -> Iterator[Event]:
        self._events += take_events(self)
        while self._events and self._handle.is_open:
            yield self._events.popleft()
        if self._handle.get("dive_bool *", lib.dive_has_events):
            self._handle.hurry()

    def messages(self, seconds: float | None = None) -> Iterator[Message]:
        """Runs the peer as `run` does, and gives each message that comes, replies included."""
        return self._running(
            seconds, lambda: iter(lambda: take_message(self, lib.dive_next_message), None)
        )

    def set_listening(self, listening: bool) -> None:
        """Says whether this peer takes what others `say`. At first it does not."""
        self._handle.call(lib.dive_set_listening, listening)

    def send(
        self,
        to: Entity,
        method: str,
        params: Params = (),
        *,
        source: Entity | None = None,
        time: float | None = None,
    ) -> Sent:
        """Sends a message to an entity's owner, for delivery at once or at a world time."""
        return Draft(to, method, params).sent_by(source, time).post(self, lib.dive_send)

    def say(
        self,
        to: Entity,
        method: str,
        params: Params = (),
        *,
        source: Entity | None = None,
        time: float | None = None,
    ) -> Sent:
        """Like `send`, but to every other peer that listens in the entity's group."""
        return Draft(to, method, params).sent_by(source, time).post(self, lib.dive_say)

    def listen_to_streams(
        self, medium: Medium, entity: Entity | None = None, *, on: bool = True
    ) -> None:
        """Starts or stops taking a medium from one entity, or from every entity in view."""
        if entity is None:
            self._handle.call(lib.dive_listen_to_streams, medium.value, on)
        else:
            self._handle.call(lib.dive_listen_to_stream, entity._id, medium.value, on)

    def send_packet(self, packet: Packet) -> None:
        """Sends it to the other peers that listen in its entity's group. No loss is repaired."""
        send_packet(self, packet)

    def packets(self, seconds: float | None = None) -> Iterator[Packet]:
        """Runs the peer as `run` does, and gives each packet of the streams that it listens to."""
        return self._running(seconds, lambda: iter(lambda: take_packet(self), None))

    def catch_up(self) -> None:
        """Waits until the peer holds every group in view, or knows that it is the first."""

        def status() -> int:
            return int(self._handle.get("uint32_t *", lib.dive_get_status))

        def is_settled() -> bool:
            return bool(self._handle.get("dive_bool *", lib.dive_is_settled))

        if self._handle.wait_until(lambda: status() != lib.DIVE_STATUS_JOINING, _JOIN_TIMEOUT):
            self._handle.wait_until(is_settled, None)
        self._handle.drive(lib.dive_catch_up, 0)

    def flush(self, timeout: float = FLUSH_TIMEOUT) -> None:
        """Waits until a peer that is staying holds every write. Raises `UnansweredError`."""
        self._handle.flush(lib.dive_begin_flush, lib.dive_flush, timeout)

    def flush_to_store(self, timeout: float = 10) -> None:
        """Waits until a store has every write on disk. Raises `UnansweredError`."""
        self._handle.flush(lib.dive_begin_flush_to_store, lib.dive_flush_to_store, timeout)

    def leave(self, timeout: float = FLUSH_TIMEOUT) -> None:
        """Flushes and leaves. Raises `UnansweredError` if the last writes reached nobody."""
        self._handle.leave(timeout)


def _group(name: str) -> int:
    group = ffi.new("uint64_t *")
    check(lib.dive_group_named(c_string(name), group))
    return int(group[0])


def _pass_on_warnings() -> None:
    for line in py_string(lib.dive_last_warnings()).splitlines():
        warnings.warn(line, stacklevel=3)
