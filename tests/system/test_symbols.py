"""Addresses get their names, lines and inlined calls, whichever toolchain made the program."""

import os
import random
import re
from pathlib import Path

import pytest

from harness import PROGRAMS, marked_line, require, run, unavailable
from harness.symbols import (CHAIN, INLINES, at_mark, build_id, chain, look_up, marked_address, marked_frame, names,
                             sections, symbol_addresses)

NAMING = PROGRAMS / "naming"


@pytest.mark.parametrize("build", [
    "gcc", "gcc -O0", "gcc -gdwarf-2", "gcc -gdwarf-4", "gcc -gdwarf64", "gcc -no-pie", "gcc -static",
    "gcc -shared -fPIC", "gcc -flto", "gcc -fuse-ld=gold", "gcc -fuse-ld=lld", "gcc -gz=zlib", "gcc -gz=zlib-gnu",
    "gcc -Wl,--compress-debug-sections=zstd", "gcc -ffunction-sections -Wl,--gc-sections",
    "gcc -ffunction-sections -Wl,--gc-sections -fuse-ld=gold", "gcc -gsplit-dwarf", "gcc -gsplit-dwarf -gdwarf-4",
    "clang", "clang -gdwarf-4", "clang -flto=thin -fuse-ld=lld",
    "clang -ffunction-sections -Wl,--gc-sections -fuse-ld=lld",
])
def test_inlined_calls_have_their_files_and_lines(compile_program, build):
    compiler, *flags = build.split()
    result = at_mark(compile_program(INLINES, *flags, compiler=compiler))
    assert (chain(result), result["problem"]) == (CHAIN, "none")
    innermost, _, outer = result["frames"]
    assert innermost["file"] == innermost["declared_file"] == str(NAMING / "inlines.h")
    assert innermost["declared_line"] == marked_line("naming/inlines.h", "innermost declared")
    assert outer["declared_file"] == str(NAMING / "inlines.c")
    assert outer["declared_line"] == marked_line(INLINES, "outer declared")


def test_discarded_code_lends_no_lines_to_code_that_is_kept(compile_program):
    binary = compile_program(INLINES, "-ffunction-sections", "-Wl,--gc-sections")
    start, _, size = sections(binary)[".text"]
    found = [frame for result in look_up(binary, range(start, start + size)) for frame in result["frames"]]
    lines = {frame["line"] for frame in found if frame["name"] in ("outer", "main", "_start")} - {0}
    assert min(lines) == marked_line(INLINES, "outer declared") + 1


def test_a_cold_part_has_its_functions_name_and_its_own_linkage_name(compile_program):
    binary = compile_program(INLINES)
    [result] = look_up(binary, [symbol_addresses(binary)["outer.cold"]])
    assert names(result)[-1] == "outer"
    assert (result["frames"][-1]["linkage_name"], result["local"]) == ("outer.cold", True)


def test_dwarf_names_a_function_that_has_no_symbol(compile_program, folder):
    run("objcopy", "--strip-symbol=outer", compile_program(INLINES), folder / "program")
    assert chain(at_mark(folder / "program")) == CHAIN


def test_a_stripped_function_has_no_name(compile_program):
    result = at_mark(compile_program(INLINES, "-s"))
    assert (result["frames"], result["problem"]) == ([], "no-symbol")


@pytest.mark.parametrize("flags, undescribed", [((), ["undescribed"]), (("-s",), [])])
def test_assembly_without_sizes_never_names_its_neighbour(compile_program, flags, undescribed):
    binary = compile_program("naming/assembly.s", "-shared", *flags, compiler="gcc", defaults=())
    results = look_up(binary, [marked_address(binary, number) for number in range(2, 7)])
    assert [names(result) for result in results] == [["described"], [], undescribed, ["sized"], []]


def test_a_32_bit_program_has_names(compile_program):
    binary = compile_program("naming/assembly.s", "-m32", "-shared", "-nostdlib", compiler="gcc")
    assert chain(at_mark(binary, 5))[0][:2] == ("sized", "assembly.s")


@pytest.mark.parametrize("compiler", ["g++", "clang++"])
def test_cpp_names_are_demangled(compile_program, compiler):
    inner, outer = chain(at_mark(compile_program("naming/templates.cc", compiler=compiler)))
    assert inner == marked_frame("shapes::Box<long>::touch(long) const", "templates.cc", "touch")
    assert outer == marked_frame("main::Local::run(long)", "templates.cc", "run")


@pytest.mark.parametrize("flags", [(), ("-Csymbol-mangling-version=v0",)])
def test_rust_names_have_no_hash(folder, flags):
    run(require("rustc"), "-O", "-g", *flags, NAMING / "inlines.rs", "-o", folder / "program")
    assert chain(at_mark(folder / "program")) == [marked_frame("inlines::innermost", "inlines.rs", "innermost"),
                                                  marked_frame("inlines::outer", "inlines.rs", "outer")]


def build_go(folder, *arguments):
    run(require("go"), "build", "-o", folder / "program", *arguments, NAMING / "inlines.go", cwd=folder)
    return folder / "program"


@pytest.mark.parametrize("mode, linker", [("exe", None), ("pie", None), ("exe", "bfd"), ("pie", "bfd"), ("pie", "lld")])
def test_stripped_go_has_names_lines_and_inlined_calls(folder, mode, linker):
    with_c = [f"-ldflags=-s -w -extldflags=-fuse-ld={linker}", NAMING / "with_c.go"]
    binary = build_go(folder, f"-buildmode={mode}", *(with_c if linker else ["-ldflags=-s -w"]))
    result = at_mark(binary)
    assert chain(result) == [marked_frame(f"main.{name}", "inlines.go", name)
                             for name in ("innermost", "middle", "outer")]
    assert result["problem"] == "none"
    if linker:
        assert names(at_mark(binary, 2)) in ([], ["in_c"])  # some releases of Go export it


def test_go_functions_have_what_an_unwinder_needs(folder):
    binary = build_go(folder)
    known = symbol_addresses(binary)
    code = run("objdump", "--disassemble=runtime.main", binary).stdout
    push = re.search(r"(\w+):.*\tpush +%rbp", code)
    frame = re.search(r"\t(?:sub|add) +\$(\w+),%rsp\n *(\w+):", code)
    size = min(int(frame[1], 16), 2 ** 64 - int(frame[1], 16))  # 128 is added as -128, which is shorter
    entry, body, top, switch = look_up(binary, [known["runtime.main"], int(frame[2], 16),
                                                known["runtime.goexit.abi0"], known["runtime.systemstack.abi0"]])
    assert (entry["sp_delta"], entry["go_flags"]) == (0, 0)
    assert (body["sp_delta"], body["start"]) == (size + (8 if push else 0), known["runtime.main"])
    assert (top["go_flags"] & 3, switch["go_flags"] & 3) == (1, 2)


@pytest.mark.parametrize("flags", [
    "", "-no-pie", "-Wl,-z,now", "-fuse-ld=gold", "-fuse-ld=lld", "-fcf-protection -Wl,-z,ibtplt",
    "-fcf-protection -fuse-ld=lld -Wl,-z,force-ibt", "-static", "-static -fuse-ld=lld", "-static-pie",
])
def test_a_stub_is_named_after_its_target(compile_program, flags):
    binary = compile_program(INLINES, *flags.split())
    calls = re.findall(r"\tcall +(\w+)", run("objdump", "--disassemble=main", binary).stdout)
    results = look_up(binary, [int(target, 16) + offset for offset in (0, 5) for target in calls])
    puts = "puts" if "static" in flags else "puts@plt"
    assert [names(result)[-1] for result in results] == [puts, "strlen@plt", "outer"] * 2


def test_stubs_outside_the_usual_table_are_named(compile_program):
    binary = compile_program(INLINES, "-fcf-protection", "-Wl,-z,ibtplt")
    lazy, _, size = sections(binary)[".plt"]
    found = look_up(binary, [sections(binary)[".plt.got"][0], *range(lazy + 16, lazy + size, 16)])
    assert {names(result)[0] for result in found} == {"__cxa_finalize@plt", "abort@plt", "puts@plt", "strlen@plt"}


def test_the_vdso_has_names_in_a_memfd():
    start, end = re.search(r"(\w+)-(\w+) .*\[vdso\]", Path("/proc/self/maps").read_text()).groups()
    with open("/proc/self/mem", "rb", buffering=0) as memory, open(os.memfd_create("vdso"), "wb", 0) as copy:
        memory.seek(int(start, 16))
        copy.write(memory.read(int(end, 16) - int(start, 16)))
        path = f"/proc/{os.getpid()}/fd/{copy.fileno()}"
        [result] = look_up(path, [symbol_addresses(path, "-D", "--without-symbol-versions")["__vdso_time"]])
    assert names(result)[-1] == "time"


@pytest.fixture(scope="module")
def libc():
    path = Path(run("gcc", "-print-file-name=libc.so.6").stdout.strip()).resolve()
    identity = build_id(path)
    debug_file = Path(f"/usr/lib/debug/.build-id/{identity[:2]}/{identity[2:]}.debug")
    if not debug_file.exists():
        unavailable("needs libc6-dbg: run `make deps`")
    return path, debug_file


def test_the_best_known_alias_is_chosen(libc):
    wanted = ["free", "malloc", "write", "pthread_mutex_lock", "__libc_start_main", "__restore_rt"]
    known = {name.split("@")[0]: address for name, address in symbol_addresses(libc[1]).items()}
    assert [names(result)[-1] for result in look_up(libc[0], [known[name] + 1 for name in wanted])] == wanted


def test_lines_in_libc_agree_with_llvm(libc):
    start, _, size = sections(libc[0])[".text"]
    addresses = random.Random(1).sample(range(start, start + size), 1000)
    answers = run(require("llvm-symbolizer"), "--functions=none", "--basenames", "-e", libc[0],
                  input="".join(f"{address:#x}\n" for address in addresses)).stdout.split("\n\n")
    compared = 0
    for result, answer in zip(look_up(libc[0], addresses), answers):
        if result["frames"]:
            expected = [line.rsplit(":", 1)[0] for line in answer.splitlines()]
            assert [f"{file or '??'}:{line}" for _, file, line in chain(result)] == expected
            compared += 1
    assert compared > 950


@pytest.mark.parametrize("flags", [(), ("-gz",), ("-gsplit-dwarf",), ("-gdwarf-4",), "go"])
def test_damage_costs_only_names(compile_program, folder, flags):
    """Run it with `make test-sanitize` to see more than crashes and hangs."""
    binary = build_go(folder, "-ldflags=-s -w") if flags == "go" else compile_program(INLINES, *flags)
    image, layout, chance = binary.read_bytes(), sections(binary), random.Random(str(flags))
    targets = [(0, 64), (int.from_bytes(image[40:48], "little"), 64 * len(layout))]
    targets += [(offset, min(size, 4096)) for name, (_, offset, size) in layout.items()
                if re.search("debug|sym|strtab|plt|eh_frame|note|pclntab", name) and size > 0]
    copies = [folder / f"damaged-{number}" for number in range(20 if flags == "go" else 300)]
    for copy in copies:
        damaged = bytearray(image)
        offset, size = chance.choice(targets)
        for _ in range(chance.choice([1, 3, 20])):
            damaged[offset + chance.randrange(size)] = chance.choice([0, 0x7f, 0xff, chance.randrange(256)])
        copy.write_bytes(damaged[:chance.randrange(len(image))] if chance.random() < 0.05 else damaged)
    addresses = [marked_address(binary), *(address + 20 for name, (address, _, _) in layout.items()
                                           if name in (".text", ".plt", ".init"))]
    results = look_up([*copies, binary], addresses)
    assert len(results) == (len(copies) + 1) * len(addresses)
    assert all(result["frames"] or result["problem"] != "none" for result in results)
    assert len(names(results[-len(addresses)])) == 3


@pytest.mark.parametrize("section", [".debug_info", ".debug_abbrev", ".debug_line"])
def test_damaged_dwarf_is_reported_and_the_name_is_kept(compile_program, folder, section):
    binary = compile_program(INLINES)
    _, offset, size = sections(binary)[section]
    damaged = bytearray(binary.read_bytes())
    damaged[offset:offset + size] = b"\xee" * size
    (folder / "program").write_bytes(damaged)
    [result] = look_up(folder / "program", [marked_address(binary)])
    assert (names(result)[-1], result["problem"]) == ("outer", "debug-data-malformed")


def test_dwarf_that_would_exhaust_memory_is_refused(compile_program, folder):
    """Each of many units would make libdw keep its own copy of one long table of abbreviations."""
    codes = [bytes([0x80 | code & 0x7f, 0x80 | code >> 7 & 0x7f, code >> 14]) for code in range(1, 5000)]
    (folder / "abbrev").write_bytes(b"".join(code + b"\x11\0\0\0" for code in codes) + b"\0")
    (folder / "info").write_bytes((b"\x0a\0\0\0\4\0\0\0\0\0\x08" + codes[-1]) * 2000)
    run("objcopy", "--add-section=.debug_abbrev=abbrev", "--add-section=.debug_info=info",
        compile_program(INLINES, "-g0"), "program", cwd=folder)
    result = at_mark(folder / "program")
    assert (names(result), result["problem"]) == (["outer"], "debug-data-malformed")


def test_a_file_that_is_not_elf_is_reported():
    assert look_up(NAMING / "inlines.c", [0x1000])[0]["problem"] == "file-malformed"
