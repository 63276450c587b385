import re
import signal
import subprocess
import sys
import threading

import pytest
from conftest import CHECKOUT, PATIENCE, eventually

import dive


def test_a_message_is_answered_by_the_owner(keeper, peer, room):
    peer.flush()
    with keeper[room.path].owned():
        sent = peer.send(room, "add", [("n", 1), ("n", [2.5])])
        sent.wait()
        message = next(keeper.messages(PATIENCE))
        assert (message.to, message.method, message["n"]) == (room, "add", 1)
        assert message.params == [("n", 1), ("n", [2.5])]
        message.reply({"sum": 3.5})
        assert next(peer.messages(PATIENCE)).kind == "reply"
        assert sent.reply()["sum"] == 3.5
        with pytest.raises(dive.NotAllowedError):
            room.own()
    with pytest.raises(dive.UnansweredError, match="NO_OWNER"):
        peer.send(room.create("stray"), "add").reply()


def test_a_guarded_entity_is_its_owner_s_alone(keeper, peer, room):
    assert (peer.identity, room.owner) == (None, None)
    peer.load_identity()
    door = room.create_guarded("door")
    peer.flush()
    assert keeper[door.path].owner == peer.identity and len(peer.identity) == 64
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


def test_threads_share_a_peer_that_is_waiting(peer, room):
    def write(name):
        entity = room.create(name)
        for number in range(500):
            entity.properties["n"] = number

    runner = threading.Thread(target=peer.run)
    writers = [threading.Thread(target=write, args=[name]) for name in "abc"]
    for thread in [runner, *writers]:
        thread.start()
    for thread in writers:
        thread.join()
    assert [child.properties["n"] for child in room.children] == [499] * 3
    peer.leave()
    runner.join()
    with pytest.raises(dive.Error, match="has left"):
        room.position = 1, 2, 3


def test_writes_that_reach_nobody_are_an_error_unless_stored(tmp_path):
    with pytest.raises(dive.UnansweredError), dive.join("lonely") as peer:
        peer.ensure_path("/lost")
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


def test_the_manual_s_examples_run(keeper):
    scope = {}
    for page in ["README.md", "docs/python.md"]:
        for code in re.findall(r"```python\n(.*?)```", (CHECKOUT / page).read_text(), re.DOTALL):
            exec(code.replace('"lobby"', '"lab"'), scope)
    assert keeper["/room/ball"].position == (0, 1.5, 0)
    assert len(keeper["/swarm"].children) == 1000
