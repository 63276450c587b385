"""The bridges against python-osc, which shares no code with them."""

import math
import re
import socket
import struct
import subprocess
import time

import pytest
from conftest import DIVE, PATIENCE, eventually
from pytest import approx
from pythonosc.osc_bundle_builder import IMMEDIATELY, OscBundleBuilder
from pythonosc.osc_message_builder import build_msg
from pythonosc.osc_packet import OscPacket
from pythonosc.udp_client import SimpleUDPClient

HALF = math.sqrt(0.5)
STILL = [0.0, 0.0, 0.0, 1.0]
# In Unity this turns forward (+Z) to the right (+X).
TO_THE_RIGHT = [0.0, HALF, 0.0, HALF]


@pytest.fixture
def bridge(start, keeper, peer, room):
    """Starts a bridge at `room`, and gives a client of it and its standard error."""

    def bridge(kind, *options):
        peer.flush()
        command = DIVE, "bridge", kind, "lab", "--at", room.path, *options
        errors = start(*command, stderr=subprocess.PIPE).stderr
        port = re.fullmatch(r"ready .*127\.0\.0\.1:(\d+)\n", errors.readline())[1]
        return SimpleUDPClient("127.0.0.1", int(port)), errors

    return bridge


@pytest.fixture
def receiver():
    with socket.socket(type=socket.SOCK_DGRAM) as receiver:
        receiver.bind(("127.0.0.1", 0))
        receiver.settimeout(PATIENCE)
        yield receiver


def hear(receiver, *wanted):
    """Reads until each message has come, and gives the addresses of all that did."""
    wanted, addresses, deadline = list(wanted), set(), time.monotonic() + PATIENCE
    while wanted:
        assert time.monotonic() < deadline, wanted
        for timed in OscPacket(receiver.recv(65536)).messages:
            heard = [timed.message.address, *timed.message.params]
            addresses.add(tuple(heard[:2]))
            wanted = [message for message in wanted if heard != approx(message, abs=1e-6)]
    return addresses


def settle(client, room):
    """Waits until all that was sent has been written."""
    client.send_message("/done", True)
    eventually(lambda: "done" in room.properties)


def test_plain_osc_comes_in(bridge, keeper, room):
    client, _ = bridge("osc", "--listen", "127.0.0.1:0", "--convention", "ros,mm")
    room = keeper[room.path]
    keeper.set_listening(True)
    bundle = OscBundleBuilder(IMMEDIATELY)
    bundle.add_content(build_msg("/left%20hand/pose", [1000, 2000.0, 3000, *STILL]))
    bundle.add_content(build_msg("/1/fader", 0.5))
    client.send(bundle.build())
    client.send_message("/1/label", ["å", b"\1\2", [1, False]])
    client.send_message("/1/press", [])
    settle(client, room)
    assert (room / "left hand").position == (2, 3, 1)
    assert (room / "1").properties == {"fader": 0.5, "label": ["å", b"\1\2", [1, False]]}
    pressed = next(keeper.messages(PATIENCE))
    keeper.set_listening(False)
    assert (pressed.to, pressed.method) == (room / "1", "press")


def test_bad_osc_is_named_and_reaches_nothing_else(bridge, keeper, peer, room):
    outside = peer.ensure_path("/outside")
    room.links.add("door", outside)
    client, errors = bridge("osc", "--listen", "127.0.0.1:0")
    for datagram, cause in [
        (b"hello", "not OSC"),
        (b"/a\0\0," + b"[" * 30000 + b"]" * 30000 + b"\0\0\0", "levels"),
        (build_msg("/a" * 33, 1).dgram, None),
        (build_msg("/../outside/x", 1).dgram, "mean something else"),
        (build_msg("/a%2Fb/x", 1).dgram, "cannot hold '/'"),
        (build_msg("/a/position", [1, 2]).dgram, "takes 3 numbers"),
        (build_msg("/a/position", [1, 2, math.nan]).dgram, "finite"),
        (build_msg("/\x1b[2J/pose", 1).dgram, r"\u001b[2J"),
        (build_msg("/VMC/Ext/Tra/Pos", ["x", 1.0]).dgram, "a name and 7 numbers"),
    ]:
        client._sock.sendto(datagram, (client._address, client._port))
        if cause:  # Each is told once.
            assert cause in errors.readline()
    client.send_message("/door/x", 1)
    settle(client, keeper[room.path])
    assert keeper["/outside"].properties == {}


def test_vmc_comes_in_right_handed_and_goes_out_as_it_came(bridge, keeper, room, receiver):
    client, _ = bridge("osc", "--listen", "127.0.0.1:0")
    sent = [
        ["/VMC/Ext/Root/Pos", "root", 1.0, 0.0, 0.0, *TO_THE_RIGHT],
        ["/VMC/Ext/Bone/Pos", "Hips", 0.0, 1.0, 0.0, *STILL],
        ["/VMC/Ext/Bone/Pos", "Head", 0.0, 0.5, 0.25, *STILL],
        ["/VMC/Ext/Tra/Pos", "human://WAIST", 1.0, 2.0, 3.0, *STILL],
        ["/VMC/Ext/Hmd/Pos/Local", "A1", 4.0, 5.0, 6.0, *TO_THE_RIGHT],
        ["/VMC/Ext/Blend/Val", "Joy", 0.75],
    ]
    for address, *arguments in [*sent, ["/VMC/Ext/T", 1.0]]:
        client.send_message(address, arguments)
    seen = keeper[room.path]
    settle(client, seen)
    # The model stands to the right and faces right, which in the world is -X.
    head = seen / "root/Hips/Spine/Chest/UpperChest/Neck/Head"
    assert head.locate(seen).position == approx((-1.25, 1.5, 0), abs=1e-6)
    assert (seen / "tracker/human:%2F%2FWAIST").position == (-1, 2, 3)
    assert [child.name for child in seen.children] == ["root", "tracker", "raw"]

    bridge("osc", "--vmc", "--to", f"127.0.0.1:{receiver.getsockname()[1]}")
    heard = hear(receiver, *sent, ["/VMC/Ext/Blend/Apply"], ["/VMC/Ext/OK", 1])
    assert ("/VMC/Ext/Bone/Pos", "Spine") not in heard

    # Every frame is whole, whatever has changed.
    for weight in [0.25, 0.125]:
        (seen / "root").properties["blend:A"] = weight
        frame = []
        while ["A", weight] not in [message.params for message in frame]:
            frame = [timed.message for timed in OscPacket(receiver.recv(65536)).messages]
        assert len(frame) == len(sent) + 4 and frame[-1].address == "/VMC/Ext/T"


def test_plain_osc_goes_out(bridge, peer, room, receiver):
    ball = room.ensure_path("toys/red ball")
    ball.position, ball.scale = (1, 2, 3), (2, 2, 2)
    ball.properties.update(size=[1, 0.5], large=bytes(9000), table={"a": 1}, name="x")
    ball.properties["north"] = 5400000.321
    to = f"127.0.0.1:{receiver.getsockname()[1]}"
    _, errors = bridge("osc", "--to", to, "--convention", "unity")
    assert "large does not fit" in errors.readline()
    hear(receiver, ["/toys/red%20ball/north", 5400000.321])
    at = "/toys/red%20ball"
    hear(receiver, [f"{at}/pose", -1, 2, 3, *STILL], [f"{at}/size", 1, 0.5], [f"{at}/name", "x"])
    ball.scale = 1, 1, 1
    peer.say(ball, "kick", {"force": 3}).wait()
    hear(receiver, [f"{at}/scale", 1, 1, 1], [f"{at}/kick", 3])


def test_a_sender_cannot_set_a_script(bridge, keeper, room):
    client, errors = bridge("osc", "--listen", "127.0.0.1:0")
    for key in ["script", "local_script"]:
        client.send_message(f"/x/{key}", "dive_destroy /victim")
        assert f"does not set the property {key}" in errors.readline()
    client.send_message("/x/note", "last")
    assert eventually(lambda: keeper.find(f"{room.path}/x")).properties == {"note": "last"}


def test_opentrack_moves_a_head(bridge, keeper, room):
    client, errors = bridge("opentrack", "--listen", "127.0.0.1:0")
    for datagram in [bytes(12), struct.pack("<6d", 10, 20, 30, 90, 0, 0)]:
        client._sock.sendto(datagram, (client._address, client._port))
    assert "12 bytes" in errors.readline()
    head = keeper[room.path]
    eventually(lambda: head.position == (-0.1, 0.2, 0.3))
    assert head.rotation == approx((0, -HALF, 0, HALF))
