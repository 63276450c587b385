"""A peer of the C library, which threads take in turns."""

from __future__ import annotations

import math
import os
import warnings
import weakref
from collections.abc import Callable, Iterator
from threading import RLock, get_ident
from time import monotonic, sleep

from dive._errors import Error, check
from dive._library import C, ffi, lib, microseconds

#: How long a flush waits for an answer unless told.
FLUSH_TIMEOUT = 2.0
#: Python runs its signal handlers only between calls, so no wait is longer than this.
_SLICE = 0.05
#: A wait ends this soon if another thread has used the peer. Were it at once, two threads that
#: wait would keep each other busy.
_STIRRED_SLICE = 0.005
#: How long a thread that waits stands back for another.
_NAP = 0.0005

_handles = weakref.WeakSet["Handle"]()


class Handle:
    """A thread that waits for the network gives way to the others.

    Ctrl-C may raise, and a signal's handler may leave, between any two steps here. So a lock is
    only ever held by its own `with`, and the pointer is read in the call that uses it.
    """

    def __init__(self, pointer: C) -> None:
        self.pointer = pointer
        self._absence = "the peer has left its world"
        self._lock, self._flushing = RLock(), RLock()
        # Locks are not fair, so threads say that they want it.
        self._line = set[int]()
        #: The thread that made it, until another has used it.
        self._only_thread: int | None = get_ident()
        #: The thread that is in `dive_poll`.
        self._poller: int | None = None
        self._changes = self._wakes = 0
        self.transactions = 0
        self._waker = ffi.gc(self.get("dive_waker **", lib.dive_waker_new), lib.dive_waker_free)
        _handles.add(self)

    @property
    def is_open(self) -> bool:
        return bool(self.pointer)

    def turn(self) -> RLock:
        """Keeps other threads out of a `with` block, which must make a call."""
        if get_ident() != self._only_thread:
            self._only_thread = None
            self._line.add(get_ident())
            if self._poller:
                lib.dive_wake(self._waker)
        return self._lock

    def call(self, function: C, *arguments: object, unless: int = 0) -> bool:
        """Raises what the function gives, but for the result `unless`. Says if it succeeded."""
        with self.turn():
            return self.conclude(function(self.pointer, *arguments), unless)

    def conclude(self, result: int, unless: int = 0) -> bool:
        """The rest of `call`, for whoever has taken a turn and called the library."""
        if self._line:
            self._line.discard(get_ident())
        if result and result != unless:
            if not self.pointer:
                raise Error(self._absence)
            check(result)
        return not result

    def get(self, kind: str, function: C, *arguments: object) -> C:
        """What a function writes to its last argument, a pointer of type `kind`."""
        answer = ffi.new(kind)
        self.call(function, *arguments, answer)
        return answer[0]

    def array(self, kind: str, function: C, *arguments: object) -> tuple[C, int]:
        """An answer of varying length: an array of type `kind`, and how much of it counts."""
        items, length = ffi.new(kind, 64), ffi.new("size_t *")
        short = lib.DIVE_ERROR_SHORT_BUFFER
        with self.turn():
            while not self.call(function, *arguments, items, len(items), length, unless=short):
                self.call(function, *arguments, ffi.NULL, 0, length)
                items = ffi.new(kind, length[0] + 1)
        return items, length[0]

    def text(self, function: C, *arguments: object) -> str:
        text: bytes = ffi.unpack(*self.array("char[]", function, *arguments))
        return text.decode()

    def names(self, function: C, *arguments: object) -> list[str]:
        return self.text(function, *arguments).split("\0")[:-1]

    def drive(self, function: C, *arguments: object) -> None:
        """Like `call`, for a function that moves datagrams."""
        with self.turn():
            self._prepare_to_wait()
            self.call(function, *arguments)

    def _prepare_to_wait(self) -> None:
        self._line.discard(get_ident())
        if self.transactions:
            raise Error("waiting for the network would end the transaction early")

    def _poll(self, timeout: float) -> None:
        if self._poller not in (None, get_ident()):
            # What that thread finds, it finds for all.
            return sleep(min(timeout, _NAP))
        why = ffi.new("uint32_t *")
        with self.turn():
            self._prepare_to_wait()
            try:
                self._poller = get_ident()
                patience = 0 if self._line else microseconds(timeout)
                result = lib.dive_poll(self.pointer, patience, why)
            finally:
                self._poller = None
            self.conclude(result)
            self._changes += why[0] == lib.DIVE_POLL_CHANGED
            self._wakes += why[0] == lib.DIVE_POLL_WOKEN
        if self._line:
            sleep(_NAP)

    def hurry(self) -> None:
        """Makes `polls` give its next answer without waiting."""
        self._changes += 1

    def polls(self, timeout: float | None) -> Iterator[bool]:
        """Polls until the time is up, first without waiting, and gives whether there is news."""
        if timeout is not None and timeout != math.inf:
            microseconds(timeout)
        until = began = monotonic()
        deadline = math.inf if timeout is None else began + timeout
        changes, wakes = self._changes, self._wakes
        while True:
            self._poll(max(until - monotonic(), 0) if changes == self._changes else 0)
            if wakes != self._wakes:
                until = min(until, began + _STIRRED_SLICE)
            if changes != self._changes or monotonic() >= until:
                has_news = (changes, wakes) != (self._changes, self._wakes)
                changes, wakes = self._changes, self._wakes
                yield has_news
                if (began := monotonic()) >= deadline:
                    return
                until = min(began + _SLICE, deadline)

    def wait_until(self, is_done: Callable[[], object], timeout: float | None) -> bool:
        return bool(is_done()) or any(is_done() for _ in self.polls(timeout))

    def flush(self, begin: C, blocking: C, timeout: float) -> None:
        """Does what `blocking` does, in slices."""

        def status() -> int:
            return int(self.get("uint32_t *", lib.dive_get_flush_status))

        def sent() -> int:
            counters = ffi.new("dive_counters *")
            self.call(lib.dive_get_counters, counters, ffi.sizeof(counters[0]))
            return int(counters.datagrams_sent)

        with self.turn():
            self._prepare_to_wait()
        # The library tells only of the latest flush.
        with self._flushing:
            self.call(begin, microseconds(timeout))
            # The timeout starts once the writes have left, which they may never do.
            before = None
            while before != (before := sent()):
                if self.wait_until(lambda: status() != lib.DIVE_FLUSH_PENDING, timeout + _SLICE):
                    break
            if status() != lib.DIVE_FLUSH_CONFIRMED:
                # That knows why.
                self.drive(blocking, 0)

    def leave(self, timeout: float) -> None:
        patience = microseconds(timeout)
        with self.turn():
            self._line.discard(get_ident())
            pointer, self.pointer = self.pointer, ffi.NULL
            if pointer:
                check(lib.dive_leave(pointer, patience))

    def leave_at_last(self) -> None:
        """For a peer that nobody ended: its writes still get their chance."""
        try:
            self.leave(FLUSH_TIMEOUT)
        except Error as error:
            warnings.warn(f"dive: {error}", RuntimeWarning, stacklevel=1)

    def _disown(self) -> None:
        """Two processes that were one peer would seal different datagrams under one nonce."""
        self.pointer, self._poller = ffi.NULL, None
        self._lock, self._flushing = RLock(), RLock()
        self._absence = "the peer belongs to the process that this one was forked from: join again"


def _after_fork() -> None:
    for handle in _handles:
        handle._disown()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
