"""Prints, as JSON, the nanoseconds of processor time for an item of each job, at each size."""

import json
import socket
import struct
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path

import dive

COMMAND, ROUNDS = sys.argv[1], int(sys.argv[2])
# A sender of OSC has no flow control, so every job waits for the reader this often.
BURST = 50
PATIENCE = 60


class Lab:
    """A writer and a reader in this process, and the commands that a job needs."""

    def __init__(self, stack: ExitStack) -> None:
        self.stack, self.commands = stack, list[subprocess.Popen[str]]()
        stack.enter_context(suppress(dive.UnansweredError))
        self.folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        self.start("peer", "bench", "--scripts")
        self.writer, self.reader = (stack.enter_context(dive.join("bench")) for _ in range(2))
        self.reader.set_listening(True)

    def start(self, *words: str) -> str:
        """Gives the line in which the command says that it is ready."""
        command = subprocess.Popen([COMMAND, *words], stderr=subprocess.PIPE, text=True)
        # One that lingered would hand its world to the next job.
        self.stack.enter_context(command)
        self.stack.callback(command.kill)
        self.commands.append(command)
        assert command.stderr
        return str(command.stderr.readline())

    def cpu_time(self) -> int:
        """That of this process, of the commands, and of the scripts that they run."""
        pids = [str(command.pid) for command in self.commands]
        tasks = [task for pid in pids for task in Path(f"/proc/{pid}/task").iterdir()]
        children = [pid for task in tasks for pid in (task / "children").read_text().split()]
        tasks += [Path(f"/proc/{pid}") for pid in children]
        others = sum(int((task / "schedstat").read_text().split()[0]) for task in tasks)
        return time.process_time_ns() + others

    def wait(self, is_done: Callable[[], bool]) -> None:
        deadline = time.monotonic() + PATIENCE
        while not is_done():
            assert time.monotonic() < deadline, "the reader is stuck"
            self.writer.poll()
            self.reader.poll(0.001)

    def repeat(self, size: int, step: Callable[[int], object], has: Callable[[int], bool]) -> None:
        for count in range(1, size + 1):
            step(count)
            if count % BURST == 0:
                self.wait(lambda count=count: has(count))  # type: ignore[misc]

    def share(self, entity: dive.Entity) -> dive.Entity:
        """The reader's view of an entity of the writer's."""
        self.wait(lambda: entity.path in self.reader)
        return self.reader[entity.path]


# Each sets itself up, and gives what is timed.
Job = Callable[[Lab, dive.Entity, int], Callable[[], None]]


def message(lab: Lab, top: dive.Entity, size: int) -> Callable[[], None]:
    heard = list[dive.Message]()

    def has(count: int) -> bool:
        heard.extend(lab.reader.messages(0))
        return len(heard) == count

    return lambda: lab.repeat(size, lambda n: lab.writer.say(top, "poke", {"n": n}), has)


def signed_message(lab: Lab, top: dive.Entity, size: int) -> Callable[[], None]:
    lab.writer.load_identity()
    return message(lab, top, size)


def link(lab: Lab, top: dive.Entity, size: int) -> Callable[[], None]:
    all_ = [top.create(str(n)) for n in range(size + 1)]
    seen = lab.share(all_[-1]).parent
    assert seen
    return lambda: lab.repeat(
        size,
        lambda n: all_[n].links.set("next", all_[n - 1]),
        lambda n: seen.find(f"{n}/next") is not None,
    )


def guarded_pose(lab: Lab, top: dive.Entity, size: int) -> Callable[[], None]:
    lab.writer.load_identity()
    all_ = [top.create_guarded(str(n)) for n in range(BURST)]
    seen = [lab.share(entity) for entity in all_]
    return lambda: lab.repeat(
        size,
        lambda n: all_[n % BURST].set_pose((n, 0, 0), (0, 0, 0, 1)),
        lambda n: seen[0].position[0] == n,
    )


def loaded_entity(lab: Lab, top: dive.Entity, size: int) -> Callable[[], None]:
    file = lab.folder / "world.toml"
    file.write_text("".join(f'["/e{n}"]\nposition = [{n}, 0, 0]\n' for n in range(size)))
    seen = lab.share(top)

    def run() -> None:
        lab.writer.load(file, top.path)
        lab.wait(lambda: seen.find(f"e{size - 1}") is not None and len(seen.children) == size)

    return run


def osc_position(lab: Lab, top: dive.Entity, size: int) -> Callable[[], None]:
    seen = lab.share(top)
    ready = lab.start("bridge", "osc", "bench", "--listen", "127.0.0.1:0", "--at", top.path)
    to = "127.0.0.1", int(ready.rsplit(":", 1)[1])
    sender = lab.stack.enter_context(socket.socket(type=socket.SOCK_DGRAM))
    return lambda: lab.repeat(
        size,
        lambda n: sender.sendto(b"/position\0\0\0,fff\0\0\0\0" + struct.pack(">3f", n, 0, 0), to),
        lambda n: seen.position[0] == n,
    )


def script_handler(lab: Lab, top: dive.Entity, size: int) -> Callable[[], None]:
    count = f"if {{[incr ::n] % {BURST} == 0}} {{dive_set [dive_self] n $::n}}"
    top.properties["script"] = f"dive_register select {{{count}}}; dive_set [dive_self] n 0"
    seen = lab.share(top)
    lab.wait(lambda: "n" in seen.properties)
    return lambda: lab.repeat(
        size, lambda _: lab.writer.say(top, "select"), lambda n: seen.properties["n"] == n
    )


def measure(job: Job, size: int) -> float:
    with ExitStack() as stack:
        lab = Lab(stack)
        run = job(lab, lab.writer.ensure_path("/top"), size)
        before = lab.cpu_time()
        run()
        return (lab.cpu_time() - before) / size


def row(job: Job, size: int) -> tuple[str, list[float], list[float]]:
    small, large = ([measure(job, n) for _ in range(ROUNDS)] for n in (size // 10, size))
    return f"{job.__name__.replace('_', ' ')}, of {size}", small, large


JOBS: list[Job] = [message, signed_message, link, guarded_pose, loaded_entity, osc_position]
# A script is slowed to 1,000 handlers a second, and the waiting would be timed.
json.dump([*(row(job, 5_000) for job in JOBS), row(script_handler, 500)], sys.stdout)
