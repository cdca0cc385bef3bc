"""Labels that a process gives itself with PERFCONV_LABELS."""

import json
import os
import shutil
import time

import pytest

from harness import wait_until

FOREVER = 600_000


@pytest.fixture
def spinner(compile_program, folder):
    """spinner("name") gives a copy with that name."""
    return lambda name: shutil.copy(compile_program("spinner.c"), folder / name)


def labels(source, *selection):
    """By the process's name."""
    result = source.ctl("list", "processes", "--json", *selection, check=False)
    return {row["comm"]: row["labels"] for row in json.loads(result.stdout or "[]")}


def problems(source):
    return {row["cause"]: row["count"] for row in source.status()["problems"]}


def test_each_service_has_its_own_labels(spinner, cgroup, spawn, start_daemon, backend):
    secret = "hunter2-hunter2"
    spawn("env", "PERFCONV_LABELS=version=1.4", f"PASSWORD={secret}", spinner("old"), FOREVER, "wait",
          cgroup=cgroup).go()
    daemon = start_daemon("--cgroup", cgroup, "--backend", backend, "--label", "zone=a")
    spawn("env", "PERFCONV_LABELS=version=1.5,zone=b,host=other", spinner("new"), FOREVER, cgroup=cgroup)
    spawn("env", "OTHER_PERFCONV_LABELS=version=1.5", spinner("plain"), FOREVER, cgroup=cgroup)
    wait_until(lambda: {"old", "new", "plain"} <= labels(daemon).keys(), "samples of all")

    found = labels(daemon)
    assert found["old"] == {"zone": "a", "version": "1.4"}
    assert found["new"] == {"zone": "a", "version": "1.5"}
    assert found["plain"] == {"zone": "a"}
    assert labels(daemon, "--label", "version=1.5").keys() == {"new"}
    assert labels(daemon, "--label", "version=1.4", "--cgroup", f"*/{cgroup.path.name}").keys() == {"old"}
    assert not labels(daemon, "--label", "zone=b") and not labels(daemon, "--label", "host=other")
    daemon.stop()
    assert not any(secret.encode() in path.read_bytes() for path in daemon.store.iterdir())


def test_diff_scales_two_versions_by_how_long_each_ran(spinner, cgroup, spawn, start_daemon):
    daemon = start_daemon("--cgroup", cgroup, "--frequency", 999)
    program, lasted = spinner("shop"), {}
    for version, milliseconds in ("1.4", 1200), ("1.5", 300):
        start = time.monotonic()
        spawn("env", f"PERFCONV_LABELS=version={version}", program, milliseconds, cgroup=cgroup).finish()
        lasted[version] = time.monotonic() - start

    for narrower in "", "--comm shop":
        result = daemon.ctl("diff", "--json", "--base", f"--label version=1.4 --all {narrower}",
                            "--label", "version=1.5", "--all", *narrower.split())
        assert json.loads(result.stdout)["scale"] == pytest.approx(lasted["1.5"] / lasted["1.4"], rel=0.4)


def test_labels_follow_the_environment_through_fork_and_exec(spinner, record):
    script = (f"{spinner('kept')} 100; PERFCONV_LABELS=job=2 {spinner('changed')} 100; "
              f"env -u PERFCONV_LABELS {spinner('unset')} 100; env -i {spinner('empty')} 100")
    found = labels(record("env", "PERFCONV_LABELS=job=1", "sh", "-c", script))
    assert [found[name] for name in ("kept", "changed", "unset", "empty")] == [{"job": "1"}, {"job": "2"}, {}, {}]


def test_workers_of_a_server_that_wrote_over_its_environment_have_its_labels(record):
    script = "1 until (times)[0] > .2; $0 = 'x' x 100000; if (fork) { wait } else { 1 until (times)[0] > .1 }"
    store = record("env", "PERFCONV_LABELS=job=1", "perl", "-e", script)
    rows = json.loads(store.ctl("list", "processes", "--json", "--label", "job=1").stdout)
    assert len({row["pid"] for row in rows}) == 2


@pytest.mark.parametrize("text, expected, refused", [
    (" a = 1 , b=x=y z,\r\n", {"a": "1", "b": "x=y z"}, 0),
    ("a=1,a=2", {"a": "2"}, 0),
    ("", {}, 0),
    ("a,=1,b=,c d=1,unit=x,pid=1,e=<b>'\"", {"e": "<b>'\""}, 6),
    ("a=" + "x" * 254 + ",b=" + "x" * 255, {"a": "x" * 254}, 1),
    (",".join(f"k{number}=1" for number in range(10)), {f"k{number}": "1" for number in range(8)}, 2),
    ("a=1" + "," * 4090 + "b=12345", {"a": "1"}, 1)], ids=range(7))
def test_what_is_no_label_is_left_out_and_counted(spinner, record, text, expected, refused):
    store = record("env", f"PERFCONV_LABELS={text}", spinner("one"), 100)
    assert labels(store)["one"] == expected
    assert problems(store).get("label-refused", 0) == refused


def test_hostile_bytes_stay_text(spinner, record):
    store = record("env", os.fsdecode(b"PERFCONV_LABELS=a=\xff\x1b[2J\n;"), spinner("one"), 100)
    assert labels(store)["one"]["a"].endswith(";")
    assert "\x1b" not in store.ctl("list", "processes").stdout


def test_heap_samples_have_the_labels_too(record):
    store = record("env", "PERFCONV_LABELS=job=1", "perl", "-e", "$x .= 'x' x 1e6 until (times)[0] > .1 or $i++ > 50;"
                   "1 until (times)[0] > .2", options=["--heap"])
    assert labels(store, "--event", "heap")["perl"] == {"job": "1"}
