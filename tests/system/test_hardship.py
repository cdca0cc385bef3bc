"""A daemon that runs out of descriptors, loses its store, or is reloaded at a bad time."""

import os
import resource
import shutil
import signal
import sys

import pytest

from harness import Store, require_root, require_sampling, run, wait_until
from harness.daemon import daemon_command
from harness.profiler import problems

pytestmark = pytest.mark.stress

FOREVER = 10**6

# A daemon that does not answer takes this long to fail a test.
PATIENCE = 30


@pytest.fixture
def busy(spawn, compile_program):
    return "--pid", spawn(compile_program("spinner.c"), FOREVER).pid, "--frequency", 499


def samples(daemon, kind):
    daemon.ctl("status", timeout=PATIENCE)
    return daemon.status()["samples"][kind]


def limited_to(count):
    return lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (count, count))


@pytest.mark.parametrize("limit", [12, 24, 60])
def test_too_few_descriptors_are_refused_with_the_remedy(limit, folder, busy):
    require_sampling()
    result = run(*daemon_command(folder, *busy), preexec_fn=limited_to(limit), check=False, timeout=PATIENCE)

    assert result.returncode == 1
    assert f"limit of {limit} file descriptors" in result.stderr and "LimitNOFILE" in result.stderr


def test_running_out_of_descriptors_costs_only_names(start_daemon, spawn, compile_program, cgroup, folder):
    limit = 100 + 6 * os.cpu_count()
    library = compile_program("relay.c", "-DNAME=inside", "-DLIBRARY", "-shared", "-fPIC")
    libraries = [shutil.copy(library, folder / f"library{number}") for number in range(limit)]
    daemon = start_daemon("--cgroup", cgroup, "--frequency", 999, preexec_fn=limited_to(limit))
    spawn(compile_program("loader.c"), 3, "keep", *libraries, cgroup=cgroup).finish()

    assert samples(daemon, "lost") == 0
    assert problems(daemon, "out-of-descriptors") and not problems(daemon, "file-unavailable")
    assert "LimitNOFILE" in daemon.ctl("status").stdout

    # Files that nothing maps any more make room.
    wait_until(lambda: daemon.status()["tracked_processes"] == 0, "the program to be forgotten")
    spawn(compile_program("spinner.c"), 100, cgroup=cgroup).finish()
    assert daemon.folded().of("spinner").share("main", "a", "b") > 0.8


def test_it_starts_with_more_mapped_files_than_descriptors(start_daemon, spawn, folder):
    limit = 100 + 6 * os.cpu_count()
    files = [shutil.copy("/bin/true", folder / f"file{number}") for number in range(limit)]
    script = ("import mmap, sys\n"
              "held = [mmap.mmap(file.fileno(), 0, prot=5) for file in map(open, sys.argv[1:-1])]\n"
              "print('ready', flush=True); input()")
    daemon = start_daemon("--pid", spawn(sys.executable, "-c", script, *files, "wait").pid,
                          preexec_fn=limited_to(limit))

    assert samples(daemon, "lost") == 0 and daemon.status()["store"]["writable"]


def test_a_deleted_store_is_made_again(start_daemon, busy):
    daemon = start_daemon(*busy)
    wait_until(lambda: samples(daemon, "stored") > 0, "samples")
    shutil.rmtree(daemon.store)

    wait_until(lambda: samples(daemon, "stored") > 50, "samples in a new store")
    assert daemon.store.stat().st_mode & 0o777 == 0o700
    assert daemon.folded().share("main", "a", "b") > 0.8
    daemon.ctl("check")


def test_reloads_on_a_read_only_store_keep_answering_and_counting(start_daemon, busy):
    daemon = start_daemon(*busy)
    wait_until(lambda: samples(daemon, "stored") > 0, "samples")
    daemon.store.chmod(0o500)
    daemon.reload(PATIENCE)
    wait_until(lambda: samples(daemon, "lost") > 300, "losses")
    assert daemon.status()["store"]["writable"] is False

    lost = samples(daemon, "lost")
    daemon.reload(PATIENCE)
    assert samples(daemon, "lost") >= lost

    daemon.store.chmod(0o700)
    wait_until(lambda: daemon.status()["store"]["writable"], "the store to be written again")
    daemon.stop()
    assert Store(daemon.store).status()["samples"]["lost"] >= lost


@pytest.mark.parametrize("fault", ["read-only", "cannot be made"])
def test_a_reload_to_a_store_that_does_not_work_falls_back(fault, folder, busy, start_daemon, monkeypatch):
    config, other = folder / "perfconvd.conf", folder / "other"
    config.write_text(f"store = {folder}/store\n")
    monkeypatch.setattr("harness.daemon.daemon_command", lambda *words, **settings: [
        word for word in daemon_command(*words, **settings) if not word.startswith("--store=")])
    daemon = start_daemon(*busy, "--config", config)
    other.mkdir(mode=0o500)
    config.write_text(f"store = {other if fault == 'read-only' else config / 'below'}\n")
    os.kill(daemon.pid, signal.SIGHUP)
    wait_until(lambda: "keeping the old" in daemon.log(), "the refusal")

    before = samples(daemon, "stored")
    wait_until(lambda: samples(daemon, "stored") > before, "new samples")
    assert daemon.status()["store"]["path"] == str(daemon.store)


def test_clients_are_told_while_no_child_can_start(start_daemon, busy):
    require_root("to have a child that is refused what its parent is not")
    daemon = start_daemon(*busy)
    daemon.store.chmod(0)
    os.kill(daemon.pid, signal.SIGHUP)
    wait_until(lambda: "keeping the old" in daemon.log(), "the refusal")

    assert "cannot start sampling" in daemon.ctl("status", check=False, timeout=PATIENCE).stderr
    daemon.store.chmod(0o700)
    wait_until(lambda: daemon.ctl("status", check=False).returncode == 0, "a child")
