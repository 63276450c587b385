"""An outdoor game with no server: find the others' goals, and keep off their traps.

    dive bridge opentrack WORLD --listen 127.0.0.1:4242 --at /heads/NAME &
    gps | python game.py WORLD NAME

A line of input is `LATITUDE LONGITUDE` in degrees. `goal` or `trap` leaves one two metres ahead.
"""

import math
import sys
import threading

import dive

EARTH_RADIUS = 6_371_000
REACH = 1.5
# What each is worth to whoever else comes within reach, and its colour.
MARKS = {"goal": (10, "gold"), "trap": (-5, "red")}


def on_field(field: dive.Entity, latitude: float, longitude: float) -> tuple[float, float, float]:
    """X is east and Z is south, from wherever the first player started."""
    north, east = field.properties.setdefault("origin", [latitude, longitude])
    x = math.radians(math.remainder(longitude - east, 360)) * math.cos(math.radians(north))
    return x * EARTH_RADIUS, 0, math.radians(north - latitude) * EARTH_RADIUS


def main(world: str, name: str) -> None:
    with dive.join(world) as peer:
        field, scores = peer.ensure_path("/field"), peer.ensure_path("/scores").properties
        me = field.create_ephemeral(name, "misc:avatar")
        me.properties["nickname"] = name
        # The GPS says where the player is, and the head tracker which way they face.
        me.links.set("orientation", peer.ensure_path(f"/heads/{name}"))
        ahead = me.create("ahead")
        ahead.position = 0, 0, -2
        threading.Thread(target=peer.run).start()

        for words in filter(None, map(str.split, sys.stdin)):
            if words[0] in MARKS:
                points, colour = MARKS[words[0]]
                x, _, z = ahead.locate(field).position
                with peer.transaction():
                    mark = field.create(words[0], "game:mark", "a3dl:object3D.sphere")
                    mark.properties.update(points=points, colour=colour, by=name)
                    mark.position = x, 0, z
                continue
            me.position = on_field(field, *map(float, words))
            for mark in peer.find_type("game:mark"):
                try:
                    distance = math.dist(mark.position, me.position)
                    if distance < REACH and mark.properties["by"] != name:
                        mark.own()  # Of two who arrive at once, one gets it.
                        scores[name] = scores.get(name, 0) + mark.properties["points"]
                        mark.destroy()
                except (dive.NotAllowedError, dive.NotFoundError):
                    pass


if __name__ == "__main__":
    main(*sys.argv[1:])
