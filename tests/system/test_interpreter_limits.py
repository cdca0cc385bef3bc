"""When an interpreter's calls are not read, what hostile programs can do, and where the calls end up."""

import json
import shutil

import pytest

from harness import Store, perfconvctl, require, require_root
from harness.interpreters import OPTIONS, PHP, PYTHON, RUBY, SCRIPTS, samples_of
from harness.pprof import Profile
from harness.profiler import problems
from harness.shop import assert_scene

EXPORTING = ("-rdynamic", "-Wl,--hash-style=gnu")


@pytest.fixture(autouse=True)
def as_root():
    require_root("to load BPF programs")


@pytest.fixture
def pretender(compile_program):
    return lambda *flags, **settings: compile_program("interpreters/pretender.c", *EXPORTING, *flags, **settings)


def has_calls(source):
    return any(sample.calls for sample in samples_of(source))


def test_the_perf_backend_says_that_the_calls_need_bpf(spawn, start_daemon):
    program = spawn(*PYTHON.command("shop", "plain", 200, "wait"))
    daemon = start_daemon("--backend", "perf", "--frequency", 999, "--pid", program.pid)
    daemon.status()
    program.finish()

    assert not has_calls(daemon) and daemon.folded().share("_PyEval_EvalFrameDefault") > 0.8
    assert problems(daemon, "runtime-needs-bpf")[f"{PYTHON.path} (python {PYTHON.version})"] > 100
    assert "python, ruby, php, jvm, js (all but jvm need BPF, and are not read)" in daemon.ctl("status").stdout
    assert str(PYTHON.path) not in problems(daemon, "no-symbol")


@pytest.mark.parametrize("setting, read", [("none", []), ("ruby, php", ["ruby", "php"])])
def test_only_the_listed_runtimes_are_read(setting, read, folder, cgroup, spawn, start_daemon):
    (folder / "config").write_text(f"runtimes = {setting}\n")
    daemon = start_daemon(*OPTIONS, "--config", folder / "config", "--cgroup", cgroup)
    assert daemon.status()["runtimes"] == read
    for interpreter in PYTHON, PHP:
        spawn(*interpreter.command("shop", "plain", 150), cgroup=cgroup).finish()

    kinds = {frame.binary for sample in samples_of(daemon) for frame in sample.calls}
    assert kinds == ({"[php]"} if read else set())


@pytest.mark.parametrize("setting", ["perl", "native", ",", "none, python"])
def test_an_unknown_runtime_is_refused(setting, folder):
    result = perfconvctl("--store", folder / "store", "record", "--runtimes", setting, "--", "true", check=False)
    assert result.returncode == 2 and "all, none, or a list of python, ruby, php, jvm and js" in result.stderr


def test_an_unknown_version_keeps_its_native_stack_and_is_named(record, pretender):
    program = pretender('-DPYTHON_VERSION="399"')
    store = record(program, "tidy", 200, options=OPTIONS)

    assert not has_calls(store) and store.folded().whole().share("main", "_PyEval_EvalFrameDefault") > 0.9
    assert problems(store, "runtime-unknown")[f"{program} (python 3.99)"] > 100


@pytest.mark.parametrize("compiler", ["gcc", "musl-gcc"])
def test_pythons_thread_is_found_under_either_c_library(record, pretender, compiler):
    store = record(pretender(compiler=compiler), "tidy", 300, options=OPTIONS)
    assert store.folded().through("main", "pretended (nowhere.py)").total() > 150


@pytest.mark.parametrize("damage, cause", [("loop", "stack-too-deep"), ("link", "runtime-chain-broken")])
def test_a_damaged_chain_is_marked(record, damage, cause):
    store = record(*PYTHON.command("scribble", damage), options=OPTIONS)
    damaged = [sample for sample in samples_of(store) if sample.has("damaged")]

    assert len(damaged) > 100 and sum(sample.is_whole for sample in damaged) <= 2
    assert sum(problems(store, cause).values()) > 100


def test_a_name_that_cannot_be_read_is_left_out(record):
    store = record(*PYTHON.command("scribble", "name"), options=OPTIONS)

    assert store.folded().whole().through("<module> (scribble.py)", "[python]").total() > 100
    assert problems(store, "runtime-name-unread")


def test_programs_that_pretend_to_be_interpreters_harm_only_their_own_stacks(pretender, cgroup, spawn, start_daemon):
    daemon = start_daemon("--backend", "bpf", "--frequency", 499, "--cgroup", cgroup)
    daemon.status()
    children = daemon.children()
    liars = [spawn(pretender(*flags), "noise", 300, cgroup=cgroup) for flags in ([], ["-DRUBY"], ["-DPHP"])]
    honest = spawn(*PYTHON.command("shop", "plain", 600), cgroup=cgroup)
    for program in *liars, honest:
        program.finish()

    assert_scene(PYTHON, samples_of(daemon, "--pid", honest.pid), "plain")
    for liar in liars:
        stacks = daemon.folded("--pid", liar.pid)
        assert stacks.total() - stacks.whole().total() > 30, "the noise was not read"
    assert daemon.children() == children


@pytest.mark.parametrize("interpreter", [PYTHON, RUBY, PHP], ids=str)
def test_an_interpreter_in_a_container_is_read(interpreter, cgroup, spawn, start_daemon):
    """It has its own pids, and its program is at a path that the daemon does not have."""
    daemon = start_daemon(*OPTIONS, "--cgroup", cgroup)
    daemon.status()
    script = 'mount -t tmpfs none /mnt && cp "$0" /mnt/interpreter && exec /mnt/interpreter "$@"'
    spawn(require("unshare"), "-mpf", "--mount-proc", "--kill-child", "sh", "-c", script,
          *interpreter.command("shop", "plain", 300), cgroup=cgroup).finish()
    assert_scene(interpreter, samples_of(daemon), "plain")


def test_a_program_that_goes_on_to_another_is_no_longer_read(record, pretender):
    """The second has all that Python 3.11 would have, but for its version."""
    program = pretender('-DPYTHON_VERSION="399"')
    store = record(PYTHON.path, "-c", "import os, sys; os.execv(sys.argv[1], sys.argv[1:])", program, "tidy", 300,
                   options=OPTIONS)
    stacks = store.folded().of("pretender")
    assert stacks.total() > 150 and not any("pretended (nowhere.py)" in stack for stack in stacks)


def test_the_calls_reach_the_formats(record):
    store = record(*PYTHON.command("shop", "plain", 300), options=OPTIONS)
    count = store.folded().through("price (shop.py)", "Cart.total (shop.py)").total()
    assert count > 150

    rows = json.loads(store.ctl("top", "--json", "--limit", 0).stdout)["rows"]
    assert {row["kind"] for row in rows if row["name"].startswith("Cart.total")} == {"python"}
    profile = Profile(store.export("pprof"))
    assert profile.stacks().through("price", "Cart.total").total() == count
    assert str(SCRIPTS / "shop.py") in profile.strings
    for name in "heaptrack", "perfetto", "flamegraph":
        assert b"Cart.total" in store.export(name), name
    assert b"Cart.total" in store.export("eventlog", "--stacks")


def test_diff_puts_a_regression_first_though_the_service_has_moved(folder):
    """Both files have a function `run`, and only one of those becomes slower."""
    store = Store(folder / "store")
    for release, turns in ("first", 5000), ("second", 15000):
        shutil.copytree(SCRIPTS / "service", folder / release)
        store.record(require(str(PYTHON.path)), "-B", folder / release / "main.py", 1000, turns,
                     options=["--backend", "bpf", "--frequency", 4999])

    rows = json.loads(store.ctl("diff", "--json", "--limit", 0, "--base", "--run 1", "--run", 2).stdout)["rows"]
    assert rows[0]["full_name"] == "run (pricing.py)" and rows[0]["self"]["percent"] > 30
    [unchanged] = [row["total"] for row in rows if row["full_name"] == "run (rendering.py)"]
    assert unchanged["base"] > 0 and unchanged["current"] > 0
