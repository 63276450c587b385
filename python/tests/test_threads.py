"""A peer among threads, signals and processes."""

import gc
import os
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from conftest import PATIENCE, eventually

import dive


@pytest.fixture
def alarm():
    """Calls a handler on the main thread in so many seconds, or with 0 when the signal comes."""

    def alarm(seconds, handler=signal.default_int_handler):
        signal.signal(signal.SIGALRM, handler)
        signal.setitimer(signal.ITIMER_REAL, seconds)

    yield alarm
    signal.setitimer(signal.ITIMER_REAL, 0)


def beside(work):
    thread = threading.Thread(target=work, daemon=True)
    thread.start()
    return thread


def ends(thread):
    thread.join(PATIENCE)
    return not thread.is_alive()


def test_threads_share_a_peer_that_is_waiting(peer, room):
    def write(name):
        entity = room.create(name)
        for number in range(500):
            entity.properties["n"] = number

    with ThreadPoolExecutor(5) as pool:
        waiters = [pool.submit(peer.run), pool.submit(lambda: list(peer.events()))]
        list(pool.map(write, "abc"))
        values = [child.properties["n"] for child in room.children]
        peer.leave()
    assert values == [499] * 3 and [waiter.exception() for waiter in waiters] == [None, None]
    for use in [lambda: room.position, peer.run, peer.flush, peer.batch([room]).get_poses]:
        with pytest.raises(dive.Error, match="has left"):
            use()


def test_two_threads_that_wait_do_not_keep_each_other_busy(peer):
    beside(peer.run)
    turns = 0

    def count():
        nonlocal turns
        turns += peer.root.exists

    began = time.monotonic()
    peer._handle.wait_until(count, 0.5)
    assert turns < 1000 * (time.monotonic() - began)


def test_ctrl_c_never_locks_other_threads_out(peer, room, alarm):
    beside(peer.run)
    for number in range(100):
        with pytest.raises(KeyboardInterrupt):
            alarm(0.0002 + number / 1e5)
            while True:
                room.position = 1, 2, 3
        assert ends(beside(lambda: room.position))


def test_a_flush_gives_way_to_threads_and_to_ctrl_c(peer, room, alarm):
    def interrupt():
        time.sleep(0.1)
        room.properties["meanwhile"] = True
        signal.raise_signal(signal.SIGALRM)

    began = time.monotonic()
    with pytest.raises(KeyboardInterrupt):
        alarm(0)
        beside(interrupt)
        peer.flush_to_store(2 * PATIENCE)
    assert time.monotonic() - began < PATIENCE


def test_a_signal_s_handler_may_leave(keeper, peer, room, alarm):
    room.properties["last"] = True
    path = room.path
    alarm(0.1, lambda *_: peer.leave())
    peer.run()
    assert keeper[path].properties == {"last": True}


def test_a_peer_that_is_dropped_leaves_at_once(keeper):
    gc.disable()
    try:
        dive.join("lab").ensure_path("/dropped")
        eventually(lambda: "/dropped" in keeper)
    finally:
        gc.enable()


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_cannot_use_its_parent_s_peer(peer, room):
    if (child := os.fork()) == 0:
        try:
            peer.leave()
            room.position = 1, 2, 3
        except dive.Error as error:
            os._exit("forked" not in str(error))
        finally:
            os._exit(1)
    assert os.waitpid(child, 0)[1] == 0
    peer.flush()
