"""A peer of the C library, which threads take in turns."""

import math
import os
import threading
import time
import warnings
from collections.abc import Callable, Iterator

from dive._errors import Error, check
from dive._library import C, ffi, lib, microseconds

#: Python runs its signal handlers only between calls, so no wait is longer than this.
SLICE = 0.05
#: How long a flush waits for an answer unless told.
FLUSH_TIMEOUT = 2.0


class Handle:
    """`with handle as pointer` takes a turn. A thread that waits for the network gives way."""

    def __init__(self, pointer: C) -> None:
        self._pointer = pointer
        self._process = os.getpid()
        self._turn = threading.RLock()
        # Locks are not fair, so whoever is next in line holds this one.
        self._line = threading.Lock()
        waker = ffi.new("dive_waker **")
        check(lib.dive_waker_new(pointer, waker))
        self._waker = ffi.gc(waker[0], lib.dive_waker_free)
        self.transactions = 0

    def __enter__(self) -> C:
        if not self._turn.acquire(False):
            with self._line:
                self.hurry()
                self._turn.acquire()
        if self._pointer is None:
            self._turn.release()
            raise Error("the peer has left its world")
        return self._pointer

    def __exit__(self, *exception: object) -> None:
        self._turn.release()

    @property
    def is_open(self) -> bool:
        return self._pointer is not None

    def hurry(self) -> None:
        """Makes the present or the next poll return at once."""
        lib.dive_wake(self._waker)

    def call(self, function: C, *arguments: object) -> None:
        with self as pointer:
            if result := function(pointer, *arguments):
                check(result)

    def get(self, kind: str, function: C, *arguments: object) -> C:
        """What a function writes to its last argument, a pointer of type `kind`."""
        answer = ffi.new(kind)
        self.call(function, *arguments, answer)
        return answer[0]

    def array(self, kind: str, function: C, *arguments: object) -> tuple[C, int]:
        with self as pointer:
            return fill(kind, function, pointer, *arguments)

    def text(self, function: C, *arguments: object) -> str:
        with self as pointer:
            return fill_text(function, pointer, *arguments)

    def names(self, function: C, *arguments: object) -> list[str]:
        return self.text(function, *arguments).split("\0")[:-1]

    def drive(self, function: C, *arguments: object) -> None:
        """Like `call`, for a function that moves datagrams."""
        with self:
            if self.transactions:
                raise Error("waiting for the network would end the transaction early")
            self.call(function, *arguments)

    def poll(self, timeout: float) -> bool:
        why = ffi.new("uint32_t *")
        if not self.transactions:
            with self._line:
                pass
        self.drive(lib.dive_poll, microseconds(min(timeout, SLICE)), why)
        return bool(why[0] != lib.DIVE_POLL_TIMED_OUT)

    def polls(self, timeout: float | None) -> Iterator[bool]:
        """Polls until the time is up, at least once, and gives whether each may have news."""
        if timeout is not None and timeout != math.inf:
            microseconds(timeout)
        deadline = math.inf if timeout is None else time.monotonic() + timeout
        yield self.poll(max(deadline - time.monotonic(), 0))
        while (left := deadline - time.monotonic()) > 0:
            yield self.poll(left)

    def wait_until(self, is_done: Callable[[], object], timeout: float | None) -> bool:
        return bool(is_done()) or any(is_done() for _ in self.polls(timeout))

    def leave(self, timeout: float) -> None:
        patience = microseconds(timeout)
        if self.is_open:
            with self as pointer:
                self._pointer = None
                check(lib.dive_leave(pointer, patience))

    def leave_at_last(self) -> None:
        """For a peer that nobody ended: its writes still get their chance."""
        try:
            if os.getpid() == self._process:
                self.leave(FLUSH_TIMEOUT)
        except Error as error:
            warnings.warn(f"dive: {error}", RuntimeWarning, stacklevel=1)


def fill(kind: str, function: C, *arguments: object) -> tuple[C, int]:
    """An answer of varying length: an array of type `kind`, and how much of it counts."""
    length = ffi.new("size_t *")
    items = ffi.new(kind, 64)
    result = function(*arguments, items, len(items), length)
    if result == lib.DIVE_ERROR_SHORT_BUFFER:
        check(function(*arguments, ffi.NULL, 0, length))
        items = ffi.new(kind, length[0] + 1)
        result = function(*arguments, items, len(items), length)
    check(result)
    return items, length[0]


def fill_text(function: C, *arguments: object) -> str:
    text: bytes = ffi.unpack(*fill("char[]", function, *arguments))
    return text.decode()
