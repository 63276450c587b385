import json
import math
import subprocess
import sys

from conftest import CHECKOUT, DIVE, PATIENCE, eventually
from pytest import approx


def example(start, name, *arguments):
    file = CHECKOUT / "examples/python" / name
    return start(sys.executable, file, "lab", *arguments, stdin=subprocess.PIPE)


def tell(program, line):
    print(line, file=program.stdin, flush=True)


def finish(program):
    program.stdin.close()
    assert program.wait(PATIENCE) == 0


def test_the_arm_follows_its_joint_angles(start, keeper):
    arm = example(start, "arm.py")
    tell(arm, "0 0 0 0 0 0 0\n")
    tell(arm, f"{math.pi / 2} 0 0 {math.pi / 2} 0 0 0")
    finish(arm)
    hand = next(entity for entity in keeper["/arm"].subtree() if entity.name == "hand")
    assert hand.locate().position == approx((0, 0.5, 0.4), abs=1e-6)


def test_a_goal_scores_and_a_trap_costs(start, keeper):
    # The first player faces east.
    head = keeper.ensure_path("/heads/one")
    head.rotation = 0, -math.sqrt(0.5), 0, math.sqrt(0.5)
    one = example(start, "game.py", "one")
    for line in ["60 10", "", "goal", "60.0001 10", "trap"]:
        tell(one, line)
    finish(one)
    goal, trap = keeper["/field/goal"], keeper["/field/trap"]
    assert goal.position == approx((2, 0, 0), abs=1e-3)
    assert trap.position == approx((2, 0, -11.12), abs=1e-2)

    two, scores = example(start, "game.py", "two"), keeper["/scores"].properties
    tell(two, "60 10.000036")
    eventually(lambda: scores.get("two") == 10 and not goal.exists)
    tell(two, "60.0001 10.000036")
    finish(two)
    assert scores == {"two": 5} and not trap.exists


def test_a_robot_drives_to_its_waypoint(start, keeper):
    example(start, "robots.py")
    robot = eventually(lambda: keeper.find("/robots/red"))
    eventually(lambda: robot.grab.name == "THEIRS")

    def ask(*words):
        command = [DIVE, "ask", "lab", "/robots/red", "waypoint", *words, "--json"]
        return dict(json.loads(subprocess.check_output(command))["params"])

    assert "error" in ask("x=near")
    assert ask("x=1", "z=2") == {"arrived": True}
    eventually(lambda: robot.locate().position == approx((1, 0.1, 2), abs=0.011))
