"""These tests multicast, so they are run in a network namespace: see docs/testing.md."""

import itertools
import os
import signal
import subprocess
import threading
import time
from pathlib import Path

import pytest

import dive

CHECKOUT = Path(__file__).parents[2]
DIVE = os.environ.get("DIVE", CHECKOUT / "target/debug/dive")
PATIENCE = 30
numbers = itertools.count()


@pytest.fixture(autouse=True, scope="session")
def seclusion(tmp_path_factory):
    addresses = subprocess.check_output(["ip", "-brief", "address", "show", "up"], text=True)
    if len(addresses.splitlines()) != 1:
        pytest.exit("these tests need a network namespace with only loopback: .ci/run python")
    os.environ["XDG_CONFIG_HOME"] = str(tmp_path_factory.mktemp("config"))


@pytest.fixture(scope="session")
def keeper(seclusion):
    """A peer that stays in the world "lab", run by a thread."""
    peer = dive.join("lab")
    thread = threading.Thread(target=peer.run)
    thread.start()
    yield peer
    other = dive.join("lab")
    threading.Thread(target=other.run, daemon=True).start()
    peer.leave()
    thread.join()
    other.leave()


@pytest.fixture
def peer(keeper):
    with dive.join("lab") as peer:
        yield peer


@pytest.fixture
def room(peer):
    return peer.ensure_path(f"/room{next(numbers)}")


@pytest.fixture
def start():
    """Starts a program, and interrupts it at the end of the test."""
    programs = []

    def start(*command, **options):
        # A shell's background job ignores SIGINT, and so would all that it starts.
        words = ["env", "--default-signal=INT", *map(str, command)]
        programs.append(subprocess.Popen(words, text=True, **options))
        return programs[-1]

    yield start
    for program in programs:
        program.send_signal(signal.SIGINT)
    for program in programs:
        try:
            program.wait(PATIENCE)
        finally:
            program.kill()


def eventually(condition):
    deadline = time.monotonic() + PATIENCE
    while not (outcome := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.01)
    return outcome
