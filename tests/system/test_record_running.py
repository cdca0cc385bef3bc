"""`record` of what already runs: several processes, their children, a cgroup or a unit."""

import json
import os
import shutil
import signal
from pathlib import Path

import pytest

from harness import BUILD, Store, require_sampling, wait_until

FOREVER = 600_000


@pytest.fixture
def store(folder):
    require_sampling()
    return Store(folder / "store")


@pytest.fixture
def spinners(compile_program, folder):
    """Copies with names of their own."""
    return {name: shutil.copy(compile_program("spinner.c"), folder / name) for name in ("one", "two", "other")}


def names(store):
    return {row["comm"] for row in json.loads(store.ctl("list", "processes", "--json").stdout)}


def recorded(store, *target):
    store.ctl("record", *target, "--duration", "0.5s")
    return names(store)


def test_children_that_were_there_before_are_sampled(store, spinners, spawn, cgroup, backend):
    """As a database's first process does, the shells only wait."""
    parent = spawn("sh", "-c", f"{spinners['one']} {FOREVER} & ({spinners['two']} {FOREVER}; :); :", cgroup=cgroup)
    spawn(spinners["other"], FOREVER, cgroup=cgroup)
    wait_until(lambda: {"one", "two"} <= {Path(f"/proc/{pid}/comm").read_text().strip()
                                          for pid in (cgroup.path / "cgroup.procs").read_text().split()}, "both")

    assert recorded(store, "--backend", backend, "--pid", parent.pid) == {"one", "two"}
    assert store.folded().of("two").whole().share("main", "a", "b") > 0.8


def test_recording_its_own_shell_leaves_record_out(store, spinners, spawn):
    script = f'{spinners["one"]} {FOREVER} & "$0" "$@" record -F 4999 --pid $$ --duration 0.5s; kill $!'
    assert spawn("sh", "-c", script, BUILD / "perfconvctl", *store.address).wait(60) == 0
    assert names(store) - {"sh"} == {"one"}


@pytest.mark.parametrize("words", [["--pid", "{0}", "--pid", "{1}"], ["--pid", "{0},{1}"],
                                   ["--pid", "{0}\n{1}\n{0}\n"]])
def test_several_processes_are_sampled(store, spinners, spawn, words):
    pids = [spawn(program, FOREVER, "wait").go().pid for program in spinners.values()]
    assert recorded(store, *(word.format(*pids) for word in words)) == {"one", "two"}


def test_recording_goes_on_until_the_last_process_ends(store, spinners, spawn):
    first, second = spawn(spinners["one"], FOREVER, "wait").go(), spawn(spinners["two"], 300, "wait")
    client = spawn(BUILD / "perfconvctl", *store.address, "record", "--pid", first.pid, "--pid", second.pid)
    wait_until(lambda: store.ctl("list", "processes", check=False).returncode == 0, "the first samples")
    first.kill()
    first.wait()
    second.go()

    assert client.wait(60) == 0
    assert store.folded().of("two").total() > 200


def test_a_unit_or_a_cgroup_is_sampled_with_those_below_it(folder, spinners, spawn, cgroup):
    name = cgroup.path.name
    service = cgroup.child(f"{name}.service")
    spawn(spinners["one"], FOREVER, "wait", cgroup=service).go()
    spawn(spinners["two"], FOREVER, "wait", cgroup=service.child("worker")).go()
    spawn(spinners["other"], FOREVER, "wait", cgroup=cgroup.child("user.slice").child(f"{name}.service")).go()

    for number, target in enumerate([("--unit", name), ("--unit", f"{name}.service"), ("--cgroup", f"{service}/")]):
        store = Store(folder / f"store{number}")
        assert recorded(store, *target) == {"one", "two"}
        assert f"{name}.service" in store.ctl("list", "runs").stdout


def test_ctrl_c_ends_the_recording_of_a_cgroup(store, spinners, spawn, cgroup):
    spawn(spinners["one"], FOREVER, cgroup=cgroup)
    client = spawn(BUILD / "perfconvctl", *store.address, "record", "--cgroup", cgroup)
    try:
        wait_until(lambda: store.ctl("list", "processes", check=False).returncode == 0, "the first samples")
    finally:
        os.kill(client.pid, signal.SIGINT)
        assert client.wait(60) == 0


def test_a_unit_of_two_users_must_be_chosen(store, cgroup):
    name = f"{cgroup.path.name}.service"
    units = [cgroup.child(user).child(name) for user in ("a", "b")]

    message = store.ctl("record", "--unit", name, check=False).stderr
    assert "--cgroup" in message and all(str(unit) in message for unit in units)


@pytest.mark.parametrize("words, cause", [
    (["--unit", "perfconv-no-such-unit"], "no unit called perfconv-no-such-unit"),
    (["--cgroup", "/usr"], "not a folder of the cgroup v2"),
    (["--pid", "nginx"], "not 'nginx'"), (["--pid", ","], "not ','"), (["--pid", "0"], "not '0'"),
    (["--unit", "a", "--cgroup", "b"], "just one of"), (["--unit", "a", "--", "true"], "just one of")])
def test_a_wrong_target_is_refused_with_the_cause(store, words, cause):
    result = store.ctl("record", *words, check=False)
    assert result.returncode != 0 and cause in result.stderr
