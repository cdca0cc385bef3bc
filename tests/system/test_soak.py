"""The real daemon under a random mix of faults names nothing wrongly, and accounts for all CPU time.

`make soak` runs this for longer, in every scope, and with any seed."""

import bisect
import json
import os
import random
import select
import shutil
import signal
import threading
import time
from datetime import datetime
from pathlib import Path

import pytest

from harness import require_root, wait_until
from harness.answers import get
from harness.commands import TIMEOUT_SECONDS
from harness.faults import fill, mount_private_tmpfs, stopped

pytestmark = pytest.mark.stress

SEED = int(os.environ.get("SOAK_SEED", 15))
ROUNDS = int(os.environ.get("SOAK_ROUNDS", 1))
FREQUENCY = 499
TOLERANCE = 0.05

SCOPES = [("perf", "pid"), ("bpf", "cgroup")] + ([("perf", "cgroup"), ("bpf", "pid")] if ROUNDS > 1 else [])

# The libraries of each build of programs/churner.c. All are of one size, and so take each other's addresses.
BUILDS = {"one": "ab", "two": "cd"}
LETTERS = "".join(BUILDS.values())


@pytest.fixture
def churners(compile_program, folder):
    for name, letters in BUILDS.items():
        names = f"-DCALL_FIRST=call_{letters[0]}", f"-DCALL_SECOND=call_{letters[1]}"
        shutil.copy(compile_program("churner.c", "-no-pie", *names), folder / name)
        for number, letter in enumerate(letters, 1):
            library = compile_program("relay.c", f"-DNAME=in_{letter}", "-DLIBRARY", "-shared", "-fPIC")
            shutil.copy(library, folder / f"{name}.{number}")
    return [folder / name for name in BUILDS]


class Account(threading.Thread):
    """The kernel's count of a cgroup's CPU seconds, by the wall clock, while in its `with` block."""

    def __init__(self, cgroup):
        super().__init__()
        self.file, self.times, self.totals, self.ended = cgroup.path / "cpu.stat", [], [], threading.Event()

    def read(self):
        self.totals.append(int(self.file.read_text().split()[1]) / 1e6)
        self.times.append(time.time())

    def run(self):
        while not self.ended.wait(0.01):
            self.read()

    def __enter__(self):
        self.read()
        self.start()
        return self

    def __exit__(self, *exception):
        self.ended.set()
        self.join()
        self.read()

    def at(self, moment):
        moment = min(max(moment, self.times[0]), self.times[-1])
        after = max(bisect.bisect_left(self.times, moment), 1)
        (early, late), (low, high) = self.times[after - 1:after + 1], self.totals[after - 1:after + 1]
        return low + (high - low) * (moment - early) / (late - early)


class Faults:
    """Those of the disk last while others happen."""

    def __init__(self, daemon, program, account, dice):
        self.daemon, self.program, self.account, self.dice = daemon, program, account, dice
        self.store = Path(f"/proc/{daemon.pid}/root{daemon.store}")

    def work(self):
        """Lets the program run for a while, by its own CPU time."""
        goal = self.account.totals[-1] + self.dice.uniform(0.1, 0.6)
        wait_until(lambda: self.account.totals[-1] >= goal, "the program to work")

    def pause(self):
        with stopped(*self.daemon.children()):
            self.work()

    def lose_records(self):
        with stopped(*self.daemon.children()):
            os.write(self.program.stdin.fileno(), b"s")
            assert select.select([self.program.stdout], [], [], TIMEOUT_SECONDS)[0], "the storm does not end"
            assert self.program.stdout.read(1) == b"s"
            self.work()

    def reload(self):
        self.daemon.reload()

    def crash(self):
        [child] = self.daemon.children()
        os.kill(child, signal.SIGKILL)
        wait_until(lambda: self.daemon.children() not in ([], [child]), "another child")
        self.query()

    def query(self):
        self.daemon.status()

    def meanwhile(self):
        self.work()
        self.query()
        self.dice.choice([self.pause, self.lose_records, self.reload, self.work])()
        self.work()

    def fill_disk(self):
        fill(self.store / "ballast")
        self.meanwhile()
        (self.store / "ballast").unlink()

    def protect_disk(self):
        """The open segment can still be written, so it takes a reload to matter."""
        self.store.chmod(0o500)
        self.reload()
        self.meanwhile()
        self.store.chmod(0o700)

    def round(self, may_crash):
        faults = [self.pause, self.lose_records, self.reload, self.query, self.fill_disk, self.protect_disk]
        faults += [self.crash] * may_crash
        for fault in self.dice.sample(faults, len(faults)):
            print(f"{time.time():.3f} {fault.__name__}")
            fault()
            self.work()


def is_wrong(stack):
    """Whether its frames of the program and of the libraries contradict each other, or what the source says."""
    order = ["main", "visit", "call_", "enter", "in_"]
    ours = [name for name in stack[1:] if name in order or (name[:-1] in order and name[-1] in LETTERS)]
    places = [order.index(name if name in order else name[:-1]) for name in ours]
    return places != sorted(set(places)) or len({name[-1] for name in ours if name not in order}) > 1


def seconds(text):
    return datetime.fromisoformat(text).timestamp()


@pytest.fixture
def homes(cgroup):
    """A cgroup for the program, and one for the daemon. Their parent removes neither until both are empty, so
    no process of the daemon outlasts the cgroup that it samples, whichever were stopped or orphaned."""
    return cgroup.child("program"), cgroup.child("daemon")


@pytest.mark.parametrize("backend, scope", SCOPES)
def test_no_name_is_wrong_and_no_time_is_missing(backend, scope, churners, folder, homes, spawn, start_daemon):
    require_root("to mount a tmpfs")
    cgroup, daemon_home = homes
    dice = random.Random(f"{SEED} {backend} {scope}")
    print(f"SOAK_SEED={SEED}")
    program = spawn(churners[0], dice.randrange(10**9), churners[1], "wait", cgroup=cgroup)
    (folder / "store").mkdir()
    daemon = start_daemon(*(("--pid", program.pid) if scope == "pid" else ("--cgroup", cgroup)),
                          "--backend", backend, "--frequency", FREQUENCY, prefix=daemon_home.command(),
                          preexec_fn=lambda: mount_private_tmpfs(folder / "store", f"{16 + ROUNDS}m"))
    with Account(cgroup) as account:
        os.write(program.stdin.fileno(), b"g")
        for number in range(ROUNDS):
            # Each crash doubles the delay before the next child.
            Faults(daemon, program, account, dice).round(may_crash=number < 4)
        program.kill()
        wait_until(lambda: "populated 0" in (cgroup.path / "cgroup.events").read_text(), "the program to end")
    wait_until(lambda: daemon.status()["store"]["writable"], "the store to be written again")

    stacks = daemon.folded("--all")
    assert not stacks.where(is_wrong)
    named = [each for each in LETTERS if stacks.whole().through("visit", f"call_{each}", "enter", f"in_{each}")]
    assert len(named) >= (2 if ROUNDS == 1 else len(LETTERS))
    assert stacks.whole().share("enter") > 0.5

    top = json.loads(daemon.ctl("top", "--json", "--since", "1d").stdout)
    gaps = json.loads(get(daemon, "/v1/timeline?since=1d"))["gaps"]
    stored, lost = top["cost"], top["lost"] / FREQUENCY
    uncovered = sum(account.at(seconds(gap["until"])) - account.at(seconds(gap["since"])) for gap in gaps)
    used = account.totals[-1] - account.totals[0]
    print(f"{used:.2f} s used: {stored:.2f} stored, {lost:.2f} lost, {uncovered:.2f} uncovered; "
          f"off by {(stored + lost + uncovered) / used - 1:+.1%}")
    print([(row["cause"], row["count"]) for row in daemon.status()["problems"]])
    assert stored + lost + uncovered == pytest.approx(used, rel=TOLERANCE)
    assert lost > 0 and uncovered > 0
    daemon.ctl("check")
