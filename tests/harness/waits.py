"""Running tests/programs/hangs.c, and asking about windows of its time."""

import datetime
import json
import re
import time
from pathlib import Path

from .commands import wait_until


def begin(program):
    """Lets a program that was started with `wait` make its threads."""
    program.stdin.write(b"\n")
    program.stdin.flush()
    assert program.stdout.readline() == b"started\n"


def threads_of(program):
    return list(Path(f"/proc/{program.pid}/task").iterdir())


def scheduling_of(pid):
    """The state and the counts of context switches of each thread of a process, and of its descendants."""
    found = {}
    for thread in Path(f"/proc/{pid}/task").iterdir():
        found[thread] = re.findall(r"^(?:State|\w+_ctxt_switches):\s+(\w+)", (thread / "status").read_text(), re.M)
        for child in (thread / "children").read_text().split():
            found |= scheduling_of(child)
    return found


def wait_until_asleep(program):
    """Until it and its children have all stayed asleep from one look to the next. A single look could find a thread
    that waits for a lock only for a moment, on its way to where it will stay."""
    looks = [None]

    def has_stayed_asleep():
        looks.append(scheduling_of(program.pid))
        return looks[-1] == looks[-2] and all(state == "S" for state, *_ in looks[-1].values())

    wait_until(has_stayed_asleep, "every thread to sleep")


def let_pass(seconds):
    """Gives the time at which a stretch of this length began, once that is over."""
    start = time.time()
    wait_until(lambda: time.time() > start + seconds + 0.01, "the time to pass")
    return start


def moment(seconds):
    return datetime.datetime.fromtimestamp(seconds, datetime.timezone.utc).strftime("%Y-%m-%dT%H:%M:%S.%fZ")


def seconds_of(text):
    return datetime.datetime.fromisoformat(text).timestamp()


def window(since, seconds):
    return "--since", moment(since), "--until", moment(since + seconds)


def top(source, *options):
    return json.loads(source.ctl("top", "--json", *options).stdout)


def seconds_by_kind(source, *selection):
    return {row["name"]: row["self"] for row in top(source, "--by", "wait", *selection)["rows"]}


def seconds_by_thread(source, *selection):
    stacks = source.folded(*selection)
    return {name: stacks.of(name).total() / 1e6 for name in {stack[0] for stack in stacks}}
