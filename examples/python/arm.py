"""Mirrors a jointed arm from its controller's stream of joint angles.

    controller | python arm.py WORLD

Each line of input has seven angles in radians, from the shoulder to the wrist.
"""

import sys
import threading

import numpy as np

import dive

X, Y, Z = np.eye(3)
# A joint's name, the axis that it turns about, and the length of the limb after it.
JOINTS = [
    ("shoulder pan", Y, 0.1),
    ("shoulder lift", Z, 0.2),
    ("upper arm roll", Y, 0.2),
    ("elbow", Z, 0.2),
    ("forearm roll", Y, 0.15),
    ("wrist", Z, 0.05),
    ("hand", Y, 0.1),
]


def build(base: dive.Entity) -> list[dive.Entity]:
    joints = [base]
    for name, _, length in JOINTS:
        joints.append(joints[-1].ensure_path(name))
        limb = joints[-1].ensure_path("limb", "a3dl:object3D.cylinder")
        limb.properties.update(radius=0.03, height=length, colour="orange")
        limb.position = 0, length / 2, 0
    return joints[1:]


def main(world: str) -> None:
    axes = np.array([axis for _, axis, _ in JOINTS])
    offsets = np.outer([0, *(length for _, _, length in JOINTS[:-1])], Y)
    with dive.join(world) as peer:
        joints = peer.batch(build(peer.ensure_path("/arm")))
        # The peer goes on serving the world while this thread waits for input.
        threading.Thread(target=peer.run).start()
        for words in filter(None, map(str.split, sys.stdin)):
            halves = np.array(words, float).reshape(len(JOINTS), 1) / 2
            joints.set_poses(offsets, np.hstack([axes * np.sin(halves), np.cos(halves)]))


if __name__ == "__main__":
    main(*sys.argv[1:])
