import math
import re

import numpy as np
import pytest
from conftest import CHECKOUT

import dive
from dive import EventKind


def test_another_peer_reads_what_was_written(keeper, peer, room):
    ball = room.ensure_path("toys/ball", "a3dl:object3D.sphere")
    ball.position, ball.scale = (0, 1.5, 1e-12), np.array([2, 2, 2])
    ball.rotation = 0, 1, 0, 0
    peer.flush()
    seen = keeper[ball.path]
    assert (seen, seen.id, seen.name) == (ball, ball.id, "ball")
    assert (seen.position, seen.rotation, seen.scale) == ((0, 1.5, 1e-12), (0, 1, 0, 0), (2, 2, 2))
    assert seen.is_a("a3dl:object3D") and seen in keeper.find_type("a3dl:object3D")


@pytest.mark.parametrize(
    "value",
    [
        True,
        -(2**63),
        0.1,
        "",
        "å\0b",
        b"",
        bytes(range(256)) * 999,
        [],
        {},
        [1, {"a": [b"x", 2.0]}],
    ],
    ids=lambda value: type(value).__name__,
)
def test_a_value_comes_back_as_it_went(room, value):
    room.properties["key"] = value
    assert repr(room.properties["key"]) == repr(value)


def test_properties_and_types_are_containers(room):
    room.properties.update(b=np.float32(0.5), a=np.arange(200).reshape(2, 100), c=(1, 2))
    assert room.properties == {"a": [[*range(100)], [*range(100, 200)]], "b": 0.5, "c": [1, 2]}
    del room.properties["a"]
    assert list(room.properties) == ["b", "c"] and room.properties.get("a") is None
    with pytest.raises(KeyError):
        del room.properties["a"]
    room.types.add("x" * 255)
    room.types.add("y")
    room.types.discard("y")
    assert room.types | {"z"} == {"x" * 255, "z"}
    room.types = ["a", "b"]
    room.types |= {"c"}
    assert room.types == {"a", "b", "c"}


def test_bad_input_is_refused_and_changes_nothing(room):
    endless = []
    endless.append(endless)
    for value, error in [
        (None, TypeError),
        ({1: 2}, TypeError),
        (2**63, OverflowError),
        (math.nan, dive.BadValueError),
        (endless, dive.BadValueError),
    ]:
        with pytest.raises(error):
            room.properties["key"] = value
    for name in ["a\0b", "a/b", ""]:
        with pytest.raises(ValueError, match="a name cannot"):
            room.create(name)
    for position in [(1, 2), (1, 2, 3, 4), (math.inf, 0, 0)]:
        with pytest.raises(ValueError):
            room.position = position
    with pytest.raises(TypeError, match="expected a str"):
        room.create(7)
    with pytest.raises(dive.NotFoundError, match="nowhere"):
        room / "nowhere"
    assert (room.properties, room.children, room.position) == ({}, [], (0, 0, 0))


def test_the_tree_is_walked_moved_and_destroyed(peer, room):
    many = [room.create(str(number)) for number in range(200)]
    assert room.children == many and room.subtree() == [room, *many]
    many[1].move_to(many[0], "inner")
    assert (room / "0/inner").parent == many[0] and peer.root.parent is None
    many[0].destroy()
    assert not many[1].exists and f"{room.path}/0" not in peer and many[2] in list(peer)
    with pytest.raises(dive.NotFoundError):
        many[1].properties.get("key")


def test_a_link_gives_a_pose(room):
    hand, cup = room.create("hand"), room.create("cup")
    room.position, hand.position = (10, 0, 0), (1, 2, 3)
    link = cup.links.set("position", hand)
    far = cup.links.add("far", "vop://example.org/lobby/cup", index=0)
    assert list(cup.links) == [far, link] and far.target == "vop://example.org/lobby/cup"
    assert cup in hand.parents and cup.locate().position == (11, 2, 3)
    cup.links.remove(link)
    assert cup.locate(room).position == (0, 0, 0)


def test_no_event_is_lost_by_leaving_the_loop(peer, room):
    list(peer.events(0))
    made = [room.create(str(number)) for number in range(600)]
    first = next(peer.events())
    added = [event.entity for event in [first, *peer.events(0)] if event.kind is EventKind.ADDED]
    assert added == made
    room.properties["colour"] = "red"
    assert list(peer.events(0)) == [(EventKind.PROPERTY, room, "colour")]


def test_every_kind_of_event_has_a_name():
    header = (CHECKOUT / "include/dive.h").read_text()
    assert {kind.name for kind in EventKind} == set(re.findall(r"#define DIVE_EVENT_(\w+)", header))


def test_a_transaction_cannot_be_cut_short(keeper, peer, room):
    with peer.transaction():
        room.properties["a"] = 1
        with pytest.raises(dive.Error, match="transaction"):
            peer.poll()
        room.properties["b"] = 2
    peer.flush()
    assert keeper[room.path].properties == {"a": 1, "b": 2}


def test_a_group_is_seen_once_joined(keeper, peer, room):
    room.set_group("attic", ((0, 0, 0), (1, 1, 1)))
    path = room.create("box").path
    keeper.join_group("attic")
    peer.flush()
    with dive.join("lab", all_groups=False) as guest:
        assert path not in guest
        guest.join_group("attic")
        assert path in guest


def test_a_scene_is_exported_and_loaded(peer, room, tmp_path):
    room.ensure_path("a/box", "a3dl:object3D.box").position = 1, 2, 3
    peer.export(tmp_path / "a.toml", f"{room.path}/a")
    peer.load(tmp_path / "a.toml", f"{room.path}/b")
    assert (room / "b/box").position == (1, 2, 3)


def test_poses_go_in_bulk(keeper, peer, room):
    batch = peer.batch(room.create(str(number)) for number in range(1000))
    positions = np.random.default_rng(1).normal(size=(3, 1000)).T
    batch.set_poses(positions, (0, 1, 0, 0))
    peer.flush()
    seen, rotations = keeper.batch(batch.entities).get_poses()
    assert (seen == positions).all() and (rotations == (0, 1, 0, 0)).all()

    seen[7] = math.nan
    with pytest.raises(dive.BadValueError):
        batch.set_poses(seen + 1, rotations)
    assert batch.entities[7].position == tuple(positions[7])
    assert batch.entities[8].position == tuple(positions[8] + 1)
    with pytest.raises(ValueError, match=r"\(1000, 3\)"):
        batch.set_poses(positions.T, rotations)
    peer.batch([]).set_poses(*peer.batch([]).get_poses())


def test_poses_go_in_from_any_array_of_the_right_shape(peer, room):
    batch = peer.batch([room.create("a"), room.create("b")])
    numbers = np.arange(24).reshape(4, 6)[::2, ::-2]
    rotations = np.broadcast_to(np.array([0, 0, 0, 1], np.int8), (2, 4))
    for step, kind in enumerate([np.float16, ">f8", np.int64, object]):
        batch.set_poses(np.asfortranarray(numbers + step, kind), rotations)
        assert (batch.get_poses()[0] == numbers + step).all()
    batch.set_poses(numbers, rotations)
    for wrong in [numbers[:, :1], numbers[:1], 5, numbers.ravel(), np.ma.masked_less(numbers, 99)]:
        with pytest.raises(ValueError):
            batch.set_poses(wrong, rotations)
    assert batch.get_poses()[0].tolist() == numbers.tolist()


def test_an_animation_moves_its_target_until_rewound(room):
    channel = {"target": {"ref": room.id}, "key": "position", "times": [0], "values": [1, 2, 3]}
    rise = room.create("rise", "a3dl:animation")
    rise.properties["channels"] = [channel]
    rise.start_playback(loop="repeat")
    rise.stop_playback()
    assert room.locate().position == (1, 2, 3)
    rise.rewind()
    assert room.locate().position == (0, 0, 0)
