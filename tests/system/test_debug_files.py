"""Debug data is found wherever toolchains and distributions put it, and used only if it fits."""

import os
import shutil
import subprocess
import threading

import pytest

from harness import Daemon, PROGRAMS, Store, require, run, unavailable, wait_until
from harness.faults import kill_group
from harness.profiler import problems
from harness.replay import forget_names, replay
from harness.symbols import CHAIN, INLINES, at_mark, build_id, chain, look_up, names, sections
from harness.web_server import web_server


def separate(binary, folder, debug_file, link=False):
    """Gives a stripped copy in folder."""
    debug_file.parent.mkdir(parents=True, exist_ok=True)
    run("objcopy", "--only-keep-debug", "--compress-debug-sections", binary, debug_file)
    run("objcopy", "--strip-all", *([f"--add-gnu-debuglink={debug_file}"] if link else []), binary, folder / "program")
    return folder / "program"


def by_build_id(root, binary):
    identity = build_id(binary)
    return root / f"usr/lib/debug/.build-id/{identity[:2]}/{identity[2:]}.debug"


def test_the_build_id_folder_is_searched(compile_program, folder):
    binary = compile_program(INLINES)
    stripped = separate(binary, folder, by_build_id(folder, binary))
    assert chain(at_mark(stripped, root=folder)) == CHAIN
    shutil.copy(compile_program(INLINES, "-O1"), by_build_id(folder, binary))
    assert names(at_mark(stripped, root=folder)) == []


@pytest.mark.parametrize("identity", ["sha1", "none"])
@pytest.mark.parametrize("place", ["", ".debug/", "usr/lib/debug{}/"])
def test_a_debug_link_is_followed_and_verified(compile_program, folder, place, identity):
    debug_file = folder / f"{place.format(folder)}program.debug"
    stripped = separate(compile_program(INLINES, f"-Wl,--build-id={identity}"), folder, debug_file, link=True)
    assert chain(at_mark(stripped, root=folder)) == CHAIN
    shutil.copy(compile_program(INLINES, "-O1", f"-Wl,--build-id={identity}"), debug_file)
    assert names(at_mark(stripped, root=folder)) == []


def test_embedded_symbols_are_used(compile_program, folder):
    stripped = separate(compile_program(INLINES), folder, folder / "mini")
    run("objcopy", "--strip-all", "--keep-symbol=outer", folder / "mini")
    run(require("xz"), folder / "mini")
    run("objcopy", f"--add-section=.gnu_debugdata={folder}/mini.xz", stripped)
    assert names(at_mark(stripped)) == ["outer"]


@pytest.mark.parametrize("options", [(), ("--relative",), ("--dwarf-5",)])
def test_what_dwz_moved_is_found_and_a_fifo_there_is_not_opened(compile_program, folder, options):
    for name in ("one", "two"):
        shutil.copy(compile_program(INLINES), folder / name)
    run(require("dwz"), *options, "-m", folder / "common", folder / "one", folder / "two")
    result = at_mark(folder / "one")
    assert chain(result) == CHAIN
    assert result["frames"][0]["declared_file"] == str(PROGRAMS / "naming/inlines.h")
    (folder / "common").unlink()
    os.mkfifo(folder / "common")
    assert chain(at_mark(folder / "one"))[-1] == CHAIN[-1]


def build_split(folder, compiler, *flags):
    """Another unit comes first, so that the bases in the skeleton are not zero."""
    for source, extra in ((PROGRAMS / "naming/templates.cc", "-Dmain=first"), (PROGRAMS / INLINES, "-w")):
        run(require(compiler), "-O2", "-g", "-gsplit-dwarf", *flags, extra, "-c", source, cwd=folder)
    run(compiler, "templates.o", "inlines.o", "-o", "program", cwd=folder)
    return folder / "program"


def all_chains(binary):
    start, _, size = sections(binary)[".text"]
    return [chain(result) for result in look_up(binary, range(start, start + size, 3))]


@pytest.mark.parametrize("build", ["gcc -gdwarf-4", "gcc -gdwarf-5", "clang -gdwarf-4", "clang -gdwarf-5",
                                   "gcc -gdwarf-4 -fno-reorder-blocks-and-partition -fno-reorder-functions",
                                   "gcc -gdwarf-5 -fno-reorder-blocks-and-partition -fno-reorder-functions"])
def test_split_dwarf_says_what_whole_dwarf_does(folder, build):
    whole = all_chains(build_split(folder, *build.split(), "-gno-split-dwarf"))
    assert CHAIN in whole
    binary = build_split(folder, *build.split())
    assert all_chains(binary) == whole
    if not build.startswith("gcc -gdwarf-5"):  # llvm-dwp 14 cannot pack those
        run(require("llvm-dwp"), "-e", binary, "-o", f"{binary}.dwp")
        for part in folder.glob("*.dwo"):
            part.unlink()
        assert all_chains(binary) == whole


def test_a_fifo_in_place_of_a_dwo_file_costs_only_inlined_calls(folder):
    run("gcc", "-O2", "-g", "-gsplit-dwarf", PROGRAMS / INLINES, "-o", "program", cwd=folder)
    [part] = folder.glob("*.dwo")
    part.unlink()
    os.mkfifo(part)
    assert chain(at_mark(folder / "program")) == [("outer", *CHAIN[0][1:])]


@pytest.fixture
def debuginfod(folder, spawn):
    """debuginfod(binary) serves its debug file, and gives a stripped copy, the URL, and nsenter's arguments."""
    return lambda binary: serve_debug_file(binary, folder, spawn)


def serve_debug_file(binary, folder, spawn):
    stripped = separate(binary, folder, folder / "served/program.debug")
    # debuginfod listens on every address, so it gets a network that has only loopback.
    private = [require("unshare", "nsenter", "ip", "curl", "debuginfod"), "--map-root-user", "--net"]
    if run(*private, "true", check=False).returncode != 0:
        unavailable("needs user and network namespaces")
    server = spawn(*private, "sh", "-c", "ip link set lo up && echo && exec debuginfod -d :memory: -F served",
                   cwd=folder, stderr=subprocess.DEVNULL)
    assert server.stdout.readline() == b"\n"
    user = ["--user", "--preserve-credentials"] if os.geteuid() != 0 else []
    inside = ["nsenter", f"--target={server.pid}", *user, "--net", "env", "no_proxy=*"]
    inside.append("LSAN_OPTIONS=detect_leaks=0")  # libdebuginfod 0.188 leaks a buffer as it creates its cache
    url = "http://127.0.0.1:8002"
    wait_until(lambda: run(*inside, "curl", "-fso/dev/null", f"{url}/buildid/{build_id(binary)}/debuginfo",
                           check=False).returncode == 0, "debuginfod's scan")
    return stripped, url, inside


def test_a_debug_file_comes_from_debuginfod(compile_program, folder, debuginfod):
    binary = compile_program(INLINES)
    stripped, url, inside = debuginfod(binary)

    assert names(at_mark(stripped, prefix=[*inside, f"DEBUGINFOD_URLS={url}"])) == []
    assert names(at_mark(stripped, prefix=inside, urls="http://127.0.0.1:8003", cache=folder / "unused")) == []
    assert chain(at_mark(stripped, prefix=inside, urls=url, cache=folder / "cache")) == CHAIN
    assert (folder / "cache" / build_id(binary) / "debuginfo").exists()


def test_a_file_larger_than_debuginfod_maxsize_is_not_fetched(compile_program, folder, debuginfod):
    stripped, url, inside = debuginfod(compile_program(INLINES))
    size = (folder / "served/program.debug").stat().st_size

    def at_limit(limit):
        return at_mark(stripped, prefix=[*inside, f"DEBUGINFOD_MAXSIZE={limit}"], urls=url, cache=folder / str(limit))

    assert names(at_limit(size // 2)) == []
    assert chain(at_limit(size * 2)) == CHAIN


def test_the_confined_daemon_names_a_stripped_program_through_debuginfod(
        compile_program, folder, debuginfod, cgroup, spawn):
    stripped, url, inside = debuginfod(compile_program("three_to_one.c"))
    with Daemon(folder, "--cgroup", cgroup, "--frequency", 499, "--debuginfod", url, prefix=inside) as daemon:
        spawn(stripped, 300, cgroup=cgroup).finish()
        wait_until(lambda: "still being named" not in daemon.ctl("top").stderr, "the download")
        assert daemon.folded().share("main", "heavy", "inlined") > 0.5


def test_a_stalled_download_holds_up_no_other_names(compile_program, folder, cgroup, spawn, cleanup, monkeypatch):
    binary = compile_program("three_to_one.c")
    stripped = separate(binary, folder, folder / "program.debug")
    asked, released = threading.Event(), threading.Event()

    def answer(request):
        if build_id(binary) not in request.path:
            return request.reply(404)
        asked.set()
        released.wait()
        request.reply(200, (folder / "program.debug").read_bytes())

    server = cleanup.enter_context(web_server(answer))
    monkeypatch.setenv("DEBUGINFOD_TIMEOUT", "100")
    monkeypatch.setenv("no_proxy", "*")
    monkeypatch.setenv("LSAN_OPTIONS", "detect_leaks=0")  # libdebuginfod 0.188 leaks as it creates its cache
    daemon = cleanup.enter_context(Daemon(folder, "--cgroup", cgroup, "--frequency", 499, "--debuginfod", server.url))
    cleanup.callback(released.set)
    spawn(stripped, 200, cgroup=cgroup).finish()
    wait_until(asked.is_set, "the request")

    # This one has symbols but no DWARF, so its own download waits behind the first.
    spawn(compile_program("spinner.c", "-g0"), 200, cgroup=cgroup).finish()
    assert daemon.folded("--comm", "spinner").share("main", "a", "b") > 0.9
    assert "still being named" in daemon.ctl("top").stderr
    assert str(stripped) in problems(daemon, "no-symbol")

    released.set()
    wait_until(lambda: "still being named" not in daemon.ctl("top").stderr, "the download")
    assert daemon.folded("--comm", "program").share("main", "heavy", "inlined") > 0.5
    assert not problems(daemon, "no-symbol").get(str(stripped))
    daemon.ctl("check")


@pytest.mark.parametrize("same_build", [True, False])
def test_a_debug_file_alone_names_a_program_that_is_gone(compile_program, folder, start_daemon, spawn, same_build):
    binary = compile_program("three_to_one.c")
    stripped = separate(binary, folder, folder / "program.debug")
    program = spawn(stripped, 100_000)
    daemon = start_daemon("--pid", program.pid, "--frequency", 499, start_new_session=True)
    wait_until(lambda: daemon.folded().total() > 50, "samples")
    kill_group(daemon.process, daemon.store)
    daemon.kill()
    program.kill()
    stripped.unlink()

    # Its names were not stored yet, and the debug file has been downloaded since.
    forget_names(daemon.store)
    cached = daemon.store / "debuginfod" / build_id(binary) / "debuginfo"
    cached.parent.mkdir(parents=True)
    shutil.copy(folder / "program.debug" if same_build else compile_program("three_to_one.c", "-O1"), cached)
    with web_server(lambda request: request.reply(404)) as server:
        daemon = start_daemon("--pid", spawn("sleep", "1000").pid, "--debuginfod", server.url,
                              prefix=["env", "no_proxy=*", "LSAN_OPTIONS=detect_leaks=0"])
        share = daemon.folded("--comm", "program").share("main", "heavy", "inlined")
        daemon.stop()
    assert share > 0.5 if same_build else share == 0


def test_only_queries_that_need_the_awaited_names_wait_for_them(compile_program, folder, cgroup, spawn, cleanup,
                                                                monkeypatch):
    replay(folder / "store", "--start", "2h", "--duration", "1m", "--samples", 100)
    Store(folder / "store").record(compile_program("spinner.c"), 100)
    released = threading.Event()

    def answer(request):
        released.wait()
        request.reply(404)

    server = cleanup.enter_context(web_server(answer))
    monkeypatch.setenv("DEBUGINFOD_TIMEOUT", "100")
    monkeypatch.setenv("no_proxy", "*")
    monkeypatch.setenv("LSAN_OPTIONS", "detect_leaks=0")
    daemon = cleanup.enter_context(Daemon(folder, "--cgroup", cgroup, "--frequency", 499, "--debuginfod", server.url))
    cleanup.callback(released.set)
    spawn(separate(compile_program("three_to_one.c"), folder, folder / "program.debug"), 200, cgroup=cgroup).finish()

    def waits(*query):
        return "still being named" in daemon.ctl(*query).stderr

    assert waits("top")
    assert waits("top", "--since", "3h")
    assert not waits("top", "--since", "3h", "--until", "1h")
    assert not waits("top", "--run", 1)
    assert not waits("list", "processes")
    assert not waits("top", "--by", "process")
