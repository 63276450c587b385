import importlib.metadata
import signal
import subprocess
import sys
import threading

import pytest
from conftest import PATIENCE, eventually

import dive


def test_a_message_is_answered_by_the_owner(keeper, peer, room):
    peer.flush()
    with keeper[room.path].owned():
        sent = peer.send(room, "add", [("n", 1), ("n", [2.5])])
        sent.wait()
        message = next(keeper.messages(PATIENCE))
        assert (message.to, message.method, message["n"]) == (room, "add", 1)
        assert "n" in message and "m" not in message
        assert message.params == [("n", 1), ("n", [2.5])]
        message.reply({"sum": 3.5})
        assert next(peer.messages(PATIENCE)).kind == "reply"
        assert sent.reply()["sum"] == 3.5
        with pytest.raises(dive.NotAllowedError):
            room.own()
    with pytest.raises(dive.UnansweredError, match="NO_OWNER"):
        peer.send(room.create("stray"), "add").reply()


def test_a_guarded_entity_is_its_owner_s_alone(keeper, peer, room):
    assert (peer.identity, room.guardian) == (None, None)
    peer.load_identity()
    door = room.create_guarded("door")
    peer.flush()
    assert keeper[door.path].guardian == peer.identity and len(peer.identity) == 64
    with pytest.raises(dive.NotAllowedError):
        keeper[door.path].properties["open"] = True
    with keeper[room.path].owned():
        peer.send(room, "knock").wait()
        assert next(keeper.messages(PATIENCE)).identity == peer.identity


def test_more_messages_than_the_backlog_arrive_in_order(keeper, peer, room):
    me = room.create_ephemeral("me", "misc:avatar")
    keeper.set_listening(True)
    for number in range(5000):
        sent = peer.say(room, "count", {"n": number}, source=me)
    sent.wait()
    keeper.set_listening(False)
    heard = list(keeper.messages(0))
    assert [message["n"] for message in heard] == list(range(5000))
    assert heard[0].said and heard[0].source == me and me in keeper.present


def test_one_volunteer_has_a_duty_until_it_resigns(keeper, peer, room):
    room.volunteer()
    threading.Thread(target=peer.run).start()
    eventually(lambda: room.duty is dive.Grab.MINE)
    peer.flush()
    second = keeper[room.path]
    eventually(lambda: second.duty is dive.Grab.THEIRS)
    second.volunteer()
    room.resign()
    eventually(lambda: second.duty is dive.Grab.MINE)
    second.resign()


def test_a_packet_reaches_a_listener(keeper, peer, room):
    peer.flush()
    keeper.listen_to_streams(dive.Medium.VIDEO, keeper[room.path])
    stream = {"entity": room, "medium": dive.Medium.VIDEO, "encoding": "VP8", "clock_rate": 90000}
    packet = dive.Packet(
        **stream, parameters="a=1", sequence=7, timestamp=9, marker=True, ssrc=5, payload=b"\0\1"
    )

    def is_heard():
        peer.send_packet(packet)
        peer.poll()
        return list(keeper.packets(0.05))

    assert eventually(is_heard)[0] == packet
    keeper.listen_to_streams(dive.Medium.VIDEO, keeper[room.path], on=False)
    with pytest.raises(dive.BadValueError):
        peer.send_packet(
            dive.Packet(**stream, payload_type=72, sequence=0, timestamp=0, payload=b"")
        )


def test_the_package_has_the_library_s_version_and_licences():
    assert importlib.metadata.version("libdive") == dive.__version__
    assert {"LICENSE-MIT", "LICENSE-APACHE"} <= {
        f.name for f in importlib.metadata.files("libdive")
    }


def test_writes_that_reach_nobody_are_an_error_unless_stored(tmp_path):
    with pytest.raises(dive.UnansweredError), dive.join("lonely") as peer:
        peer.ensure_path("/lost")
        with pytest.raises(dive.UnansweredError, match="were not confirmed"):
            peer.flush(0.1)
        with pytest.raises(dive.UnansweredError, match="no store"):
            peer.flush_to_store(0.1)
    with dive.join("kept", store=tmp_path) as peer:
        peer.ensure_path("/kept")
        peer.flush_to_store()
    with dive.join(dive.invite("kept"), store=tmp_path) as peer:
        assert "/kept" in peer


def test_a_bad_world_or_interface_is_named():
    with pytest.raises(dive.BadValueError):
        dive.join("dive:")
    with pytest.raises(dive.Error, match="eth99"):
        dive.join("lab", interface="eth99")


def test_an_interrupted_script_that_never_left_still_flushes(keeper, start):
    script = """
import dive
peer = dive.join("lab")
try:
    print(flush=True)
    peer.run()
finally:
    peer.ensure_path("/last/words")
"""
    program = start(sys.executable, "-c", script, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
    program.stdout.readline()
    program.send_signal(signal.SIGINT)
    assert "KeyboardInterrupt" in program.communicate(timeout=PATIENCE)[1]
    eventually(lambda: "/last/words" in keeper)
