"""seeds.py TARGET FOLDER: writes a target's first inputs, from what the project's own programs produce.

Each fuzz_TARGET.c begins by saying how its inputs are laid out."""

import gzip
import os
import re
import socket
import sqlite3
import struct
import sys
import tempfile
from pathlib import Path

from harness.commands import BUILD, ROOT, perfconvctl, run
from harness.programs import FOR_ARM64, PROGRAMS, Compiler

# Small files, so that most changes fall on something that is parsed.
SMALL = ["-Wl,-z,noseparate-code,-z,norelro,-z,max-page-size=16,-z,common-page-size=16"]
LIBRARY = ["-shared", "-fPIC", "-nostdlib", *SMALL]
ALLOCATOR = ["ls", "/"]


def build(source, *flags, **settings):
    return Compiler(Path.cwd()).compile(source, *flags, **settings)


def changed(program, *options):
    run("objcopy", *options, program, "changed")
    return Path("changed").read_bytes()


def symbols_of(program):
    rows = [line.split(maxsplit=2) for line in run("nm", "--defined-only", program).stdout.splitlines()]
    return {name: int(address, 16) for address, _, name in rows}


def section_offset(program, name):
    return int(re.search(rf" {re.escape(name)} +\w+ +\w+ (\w+)", run("readelf", "-SW", program).stdout)[1], 16)


def unwind():
    stack = 0x2000
    bare = ["-fno-asynchronous-unwind-tables", "-fno-unwind-tables"]
    for flags in ["-g0"], ["-g0", "-fno-omit-frame-pointer", *bare], ["-g0", *bare], ["-g1", *bare]:
        for source in "odd_frames.c", "three_to_one.c":
            program = build(source, *flags, *SMALL)
            code = run("objdump", "-d", "--no-show-raw-insn", program).stdout
            calls = re.findall(r"\tcall .*\n +([0-9a-f]+):", code)
            returns = [int(address, 16) & 0x1fff for address in calls]
            words = [returns[i // 2 % len(returns)] if i % 2 else stack + 8 * i + 16 for i in range(64)]
            elf = changed(program, "--strip-all", "--keep-section=.debug_frame")
            for leaf in section_offset(program, ".plt"), section_offset(program, ".text"), returns[len(returns) // 2]:
                registers = [stack + 16] * 7 + [stack] + [0] * 8 + [leaf] + [0] * 16
                yield struct.pack("<BB99H", 7, 0, 0, 0, *registers, *words) + elf

    program = build("freestanding.c", *FOR_ARM64, "-g0", "-fno-asynchronous-unwind-tables", "-fno-unwind-tables",
                    compiler="clang")
    leaf = section_offset(program, ".text")
    registers = [0] * 29 + [stack + 16, leaf + 16, stack, leaf]
    yield struct.pack("<BB99H", 4, 0, 0, 0, *registers, *[stack + 64, leaf + 16] * 32) + program.read_bytes()


def go_changes():
    """Changes that do nothing yet, at each table that a lookup reads."""
    program = FOLDER.parent / "go-program"
    run("go", "build", "-ldflags=-w", "-o", program, PROGRAMS / "naming/inlines.go",
        env={**os.environ, "GOCACHE": str(Path.cwd() / "go"), "CGO_ENABLED": "0"})
    contents, names, table = program.read_bytes(), symbols_of(program), section_offset(program, ".gopclntab")
    count, _, text, *offsets = struct.unpack_from("<8Q", contents, table + 8)
    functions = table + offsets[-1]
    load_address = names["runtime.text"] - section_offset(program, ".text")
    wanted = re.compile(r"runtime.firstmoduledata|go.func\.\*")
    others = [address - load_address for name, address in names.items() if wanted.fullmatch(name)]
    for index in 0, 20, count // 2, count - 2:
        entry, offset = struct.unpack_from("<II", contents, functions + 8 * index)
        function = functions + offset
        programs = [table + offsets[3] + start for start in struct.unpack_from("<3I", contents, function + 16)]
        places = [*range(table, table + 72, 8), *(table + offset for offset in offsets), functions + 8 * index,
                  *range(function, function + 72, 4), *programs, *others]
        yield b"g" + struct.pack("<IB", text + entry, 13) + b"".join(struct.pack("<I", place) for place in places)


def symbols():
    for compiler, flags in [("gcc", ["-gdwarf-5"]), ("gcc", ["-gdwarf-2"]), ("gcc", ["-gdwarf-4", "-gz"]),
                            ("gcc", ["-gz=zlib-gnu"]), ("gcc", ["-gdwarf64"]), ("gcc", ["-gsplit-dwarf"]),
                            ("gcc", ["-g0", "-Wl,-z,ibtplt"]), ("clang", ["-gdwarf-5", "-ffunction-sections"]),
                            ("clang", ["-gdwarf-4"]), ("clang", ["-gsplit-dwarf=single"])]:
        program = build("naming/inlines.c", *flags, *LIBRARY, compiler=compiler)
        yield b"e" + program.read_bytes()
    yield b"e" + changed(program, "--strip-all", f"--add-gnu-debuglink={program}")
    Path("symbols.xz").write_bytes(run("xz", "-0", input=changed(program, "--strip-debug"), text=False).stdout)
    yield b"e" + changed(program, "--strip-all", "--add-section=.gnu_debugdata=symbols.xz")
    yield b"e" + build("naming/templates.cc", "-g1", *LIBRARY).read_bytes()
    yield from go_changes()


def jit():
    program = build("jit.c")
    steps = "map:0:first map:1:second map:0:third fill:4 dump:0:first dump:1:second move:1:2 dump:0:third junk"
    run(program, *steps.split())
    [dump] = Path.cwd().glob("jit-*.dump")
    perf_map = Path(f"/tmp/perf-{dump.stem.removeprefix('jit-')}.map")
    for kind, path in enumerate([perf_map, perf_map, perf_map, dump]):
        for cut in 0, 30, 150:
            yield struct.pack("<BH", kind, cut) + path.read_bytes()
    perf_map.unlink()


def sample(*recorder, command=None):
    """Sampling may be forbidden, and fuzzing is still worth doing without these seeds."""
    command = command or [build("three_to_one.c"), 30]
    result = run(*recorder, "--", *command, check=os.environ.get("CI") == "true", text=False)
    if result.returncode != 0:
        print(f"fuzz: some seeds are missing, because {result.stderr.decode()}", file=sys.stderr)
    return result.stdout if result.returncode == 0 else None


def record(store, *options, **settings):
    return sample(BUILD / "perfconvctl", "record", "--store", store, *options, **settings) is not None


def export(store, name):
    return perfconvctl("export", "--store", store, "--format", name, text=False).stdout


def side_files():
    for linker in "bfd", "gold", "lld":
        build("three_to_one.c", f"-fuse-ld={linker}", "-ffunction-sections", f"-Wl,-Map={Path.cwd()}/map")
        yield b"m" + Path("map").read_bytes()
    yield (rb't{"function":{"name":"f\u00e9","x":[1,-2.5e3,true,null]},"phases":[{"name":"code","type":"disassembly",'
           rb'"data":"Instructions (size = 8)\n0x1000 0 55 push rbp\n -- \"B1\" --\n0x1004 4 c3 ret\n\nSafepoints\n"}]'
           rb',"eventCounts":{"old":{}}}')
    if record("store"):
        log = export("store", "eventlog")
        yield b"e" + log
        # A program's own log has no samples yet.
        header = log[:log.index(b"datb") + 4]
        wall_clock = struct.pack(">HQIQI", 43, 0, 1, 0, 0)
        task = struct.pack(">HQQHQ", 55, 10 ** 9, 1, 0, 1)
        yield b"e" + header + wall_clock + task + b"\xff\xff"


def segment():
    for store, options, command in ("cpu", [], None), ("heap", ["--heap-interval", 1], ALLOCATOR):
        if not record(store, *options, command=command):
            continue
        blocks = b""
        for path in Path(store).glob("*.db"):
            for kind, rows, data in sqlite3.connect(path).execute("SELECT kind, row_count, data FROM blocks"):
                plain = run("zstd", "-d", input=data, text=False).stdout
                blocks += struct.pack("<BHH", kind, rows, len(plain)) + plain
        assert blocks
        for format_index in range(11):  # as in fuzz_segment.c
            for flags in 0, 13:
                yield struct.pack("<BBq", format_index, flags, 0) + blocks


def requests():
    documents = "".join(path.read_text() for path in (ROOT / "docs").glob("*.md"))
    for target in sorted(set(re.findall(r"/v1/[^\s`'\"]+", documents))):
        yield b"q" + target.encode()
    yield (b"q/v1/export?format=flamegraph&since=yesterday+03:10&until=%40180000.5&pid=1&tid=2&comm=a*&binary=b"
           b"&unit=c&cgroup=/d&label=k%3Dv&event=cycles&base.run=2&base.all")
    for value in ["10m", "-1h30.5m", "now", "03:10", "yesterday 03:10", "2026-12-24 03:10:05", "@1798078205.5",
                  "2026-12-24T02:10:05.25+01:00", "1.5GiB", "\u00e9\u2028\U0001f600"]:
        yield b"v" + value.encode()
    head = b"rHTTP/1.1 200 OK\r\nContent-Type: text/plain\r\nTransfer-Encoding: chunked\r\n\r\n3\r\nabc\r\n"
    yield head + b"0\r\nPerfconv-Note: a note\r\n\r\n"
    yield head + b"1;error=it%20failed\r\n"
    yield b'rHTTP/1.1 404 Not Found\r\nContent-Length: 14\r\n\r\n{"error": "x"}'
    config = (ROOT / "systemd/perfconvd.conf").read_text()
    yield b"c" + config.encode()
    for setting in re.findall(r"^# ?([a-z-]+ =.*\n)", config, re.MULTILINE):
        yield b"c" + setting.encode()


def recordings():
    perf = ["perf", "record", "-q", "--no-bpf-event", "--no-buildid-cache", "-F", 200]
    for options in ["-g -k monotonic -e cpu-clock:u", "--call-graph dwarf,64 --buildid-mmap -e cpu-clock:u",
                    "-z --sample-cpu -d -e cpu-clock:u,page-faults:u", "-s -e {cpu-clock,task-clock}:Su"]:
        if (piped := sample(*perf, *options.split(), "-o", "-")) is None:
            return
        sample(*perf, *options.split(), "-o", "perf.data")
        yield from [piped, Path("perf.data").read_bytes()]
        for fields in [], ["-F", "+pid,+srcline"], ["-F", "comm,tid,ip,sym"], ["-F", "comm,period,event,ip,dso"]:
            text = run("perf", "script", *fields, text=False, check=False).stdout[:2000].rpartition(b"\n")[0] + b"\n"
            yield text
    yield from [gzip.compress(piped), run("zstd", input=text, text=False).stdout, text.decode().encode("utf-16")]


def heap():
    """Plays the daemon, and takes what the library wrote to its ring."""
    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as server:
        server.bind("socket")
        server.listen()
        server.settimeout(60)
        run(*ALLOCATOR, env={**os.environ, "LD_PRELOAD": BUILD / "libperfconv-heap.so", "PERFCONV_HEAP_INTERVAL": "1",
                             "PERFCONV_HEAP_SOCKET": Path("socket").resolve()})
        [ring] = socket.recv_fds(server.accept()[0], 100, 1)[1]
    messages = os.pread(ring, int.from_bytes(os.pread(ring, 8, 0), "little"), 128)
    assert messages
    yield from [messages[:1500], messages[:4000], messages[:16000]]


def v8():
    """A script, its function and that one's bytecode, and Maglev's code in which the function is inlined once."""
    kinds = re.findall(r"^    V8_(\w+),", (ROOT / "bpf/v8.h").read_text(), re.MULTILINE)

    def part(kind, identity, reference=0, number=0, data=b""):
        return bytes([kinds.index(kind) + 32, identity, reference, number, len(data)]) + data

    yield b"\2" + b"".join([
        part("NAME", 1, data=b"a.js"), part("SCRIPT", 1), part("SOURCE", 1, data=b"f(\r\n);\n"),
        part("NAME", 2, data=b"f"), part("FUNCTION", 2, 1),
        part("POSITIONS", 3, data=b"\2\4\4\x10"), part("BYTECODE", 3, 2),
        part("INLINED_FUNCTION", 4, 3), part("INLINING_PLACES", 4, data=struct.pack("<QII", 4, 0, 0)),
        part("POSITIONS", 4, data=b"\2\x84\x80\x80\x80\x10"),
        part("SAFEPOINTS", 4, data=struct.pack("<4I", 0, 1, 0x91, 0) + b"\5\1\x15\0"),
        part("EXITS", 4, data=struct.pack("<6Q", 20 << 32, 0, 1 << 32, 0, 0, 0)),
        part("TRANSLATIONS", 4, data=bytes([14, 0, 4, 4, 1, 2, 2, 0, 0, 1, 4, 0, 0, 0])),
        part("OPTIMISED", 4, 3, 1)])


TARGETS = {function.__name__: function
           for function in [unwind, symbols, jit, side_files, segment, requests, recordings, heap, v8]}
FOLDER = Path(sys.argv[2]).resolve()

FOLDER.mkdir(parents=True, exist_ok=True)
with tempfile.TemporaryDirectory(prefix="perfconv-") as scratch:
    os.chdir(scratch)
    for number, seed in enumerate(TARGETS[sys.argv[1]]()):
        (FOLDER / str(number)).write_bytes(seed)
