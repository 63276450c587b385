"""Simulated mobile robots that take waypoints by message.

    python robots.py WORLD &
    dive ask WORLD /robots/red waypoint x=1 z=2

A robot visits its waypoints in order, and answers each when it gets there.
"""

import math
import sys
from collections import deque
from contextlib import suppress

import dive

SPEED = 1.0
TURN_RATE = math.pi
STEP = 0.02


class Robot:
    def __init__(self, body: dive.Entity) -> None:
        body.properties.update(size=[0.3, 0.2, 0.4], colour=body.name)
        body.own()  # Messages to an entity go to its owner.
        body.set_tolerance(0.01, 1)  # Driving straight then costs next to no datagrams.
        self.body = body
        self.x, _, self.z = body.position
        self.heading = 0.0
        self.waypoints = deque[tuple[float, float, dive.Message]]()

    def take(self, order: dive.Message) -> None:
        match order.method, dict(order.params):
            case "waypoint", {"x": int(x) | float(x), "z": int(z) | float(z)}:
                self.waypoints.append((x, z, order))
            case _:
                order.reply({"error": "I take only: waypoint x=NUMBER z=NUMBER"})

    def drive(self) -> None:
        if self.waypoints:
            x, z, order = self.waypoints[0]
            turn = math.remainder(math.atan2(x - self.x, z - self.z) - self.heading, math.tau)
            if math.hypot(x - self.x, z - self.z) <= SPEED * STEP:
                self.x, self.z, _ = self.waypoints.popleft()
                order.reply({"arrived": True})
            elif abs(turn) > 1e-3:
                self.heading += math.copysign(min(abs(turn), TURN_RATE * STEP), turn)
            else:
                self.x += math.sin(self.heading) * SPEED * STEP
                self.z += math.cos(self.heading) * SPEED * STEP
        half = self.heading / 2
        self.body.set_pose((self.x, 0.1, self.z), (0, math.sin(half), 0, math.cos(half)))


def main(world: str) -> None:
    with dive.join(world) as peer, suppress(KeyboardInterrupt):
        bodies = [peer.ensure_path(f"/robots/{c}", "a3dl:object3D.box") for c in ["red", "blue"]]
        robots = {body: Robot(body) for body in bodies}
        while True:
            for order in peer.messages(STEP):
                if order.to in robots:
                    robots[order.to].take(order)
            for robot in robots.values():
                robot.drive()


if __name__ == "__main__":
    main(*sys.argv[1:])
