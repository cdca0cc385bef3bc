"""Stacks through every way to link a program, and every unusual kind of frame."""

import re
import shutil
import struct
from pathlib import Path

import pytest

from harness import PROGRAMS, require, require_root, run
from harness.profiler import FIBER_STARTS, assert_chain, problems
from harness.symbols import sections, symbol_addresses

RUNTIMES = PROGRAMS / "runtimes"

LAYOUTS = {
    "bfd": ("gcc",),
    "gold": ("gcc", "-fuse-ld=gold"),
    "lld": ("clang", "-fuse-ld=lld"),
    "no-pie": ("clang", "-no-pie"),
    "static": ("gcc", "-static"),
    "static-pie": ("gcc", "-static-pie"),
    "two-segments": ("gcc", "-ffunction-sections", "-Wl,--unique=.text.b,--section-start=.text.b=0x800000"),
    "debug-frame": ("gcc", "-fno-asynchronous-unwind-tables"),
    "no-index": ("gcc", "-Wl,--no-eh-frame-hdr"),
    "frame-pointers": ("gcc", "-g0", "-fno-asynchronous-unwind-tables", "-fno-omit-frame-pointer"),
    "nothing": ("gcc", "-g0", "-fno-asynchronous-unwind-tables"),
    "musl": ("musl-gcc",),
    "musl-static": ("musl-gcc", "-static"),
}


def test_every_link_layout_gives_the_same_chain(profiler, compile_program):
    programs = [compile_program("spinner.c", *flags, compiler=compiler, name=name)
                for name, (compiler, *flags) in LAYOUTS.items()]
    stacks = profiler.record(compile_program("launcher.c"), 0, 1, 70, *programs).folded()
    for name in LAYOUTS:
        assert_chain(stacks.of(name), "main", "a", "b", at_least=25)


@pytest.fixture
def odd_frames(profiler, compile_program):
    def record(kind, *flags, milliseconds=100, **settings):
        return profiler.record(compile_program("odd_frames.c", "-fno-builtin", *flags, **settings), milliseconds, kind)
    return record


@pytest.mark.parametrize("kind", ["vforked", "realigned", "never_returns"])
def test_an_unusual_frame_leads_to_its_caller(kind, odd_frames):
    between = ["last_words"] if kind == "never_returns" else []
    assert_chain(odd_frames(kind).folded(), "main", kind, *between, "burn")


@pytest.mark.parametrize("flags, compiler", [((), "gcc"), (("-static",), "gcc"), ((), "musl-gcc")])
def test_a_signal_handler_leads_to_the_interrupted_code(odd_frames, flags, compiler):
    stacks = odd_frames("signalled", *flags, compiler=compiler).folded().through("handler", "burn")
    assert stacks.total() >= 50
    assert stacks == stacks.through("main", "signalled").whole()


def test_a_handler_on_another_stack_is_whole_or_marked(odd_frames):
    stacks = odd_frames("other_stack").folded().through("handler", "burn")
    assert stacks.total() >= 50
    assert stacks.whole() == stacks.through("main", "other_stack")


def test_a_coroutine_is_whole_at_its_own_entry(odd_frames):
    assert_chain(odd_frames("coroutine").folded(), "__start_context", "burn")


def test_bpf_copies_all_the_stack_of_a_child_that_a_thread_forked(record, compile_program):
    require_root("to load BPF")
    store = record(compile_program("odd_frames.c"), 100, "forked_by_thread", options=["--backend", "bpf"])
    assert_chain(store.folded(), "start_thread", "fork_in_thread", "fat", "burn")


def test_the_inside_of_vfork_leads_to_its_caller(odd_frames):
    require_root("to sample the kernel")
    stacks = odd_frames("vforking", milliseconds=200).folded().where(lambda stack: "vfork" in "".join(stack[1:]))
    assert stacks.total() >= 30
    stacks = stacks.where(lambda stack: not all(frame.endswith("_[k]") for frame in stack[1:]))
    assert stacks.through("main", "vforking").whole().total() >= 0.95 * stacks.total(), stacks.most_common(5)


@pytest.mark.parametrize("flags", [(), ("-fcf-protection", "-Wl,-z,ibtplt"), ("-fuse-ld=lld",)])
def test_a_plt_stub_is_named_and_unwound(odd_frames, flags):
    assert_chain(odd_frames("stub", *flags, milliseconds=250).folded(), "main", "stub", "labs@plt", at_least=3)


def test_the_vdso_leads_to_its_caller(profiler, compile_program):
    stacks = profiler.record(compile_program("system_calls.c"), 150).folded("--binary", "*vdso*")
    assert stacks.total() >= 20 and stacks == stacks.whole() and stacks.share("main", "read_clock") > 0.9


def test_an_untouched_local_of_128_kib_is_crossed_or_marked(odd_frames, backend):
    store = odd_frames("fat")
    if backend == "bpf":
        # Copies get shorter while the daemon is behind.
        assert_chain(store.folded().whole(), "main", "fat", "burn", at_least=20)
    else:
        stacks = store.folded().through("[truncated]", "fat", "burn")
        assert sum(problems(store, "stack-copy-short").values()) >= stacks.total() >= 50


@pytest.mark.parametrize("kib", [600, 1000])
def test_bpf_copies_a_stack_as_large_as_rustcs(record, compile_program, kib):
    require_root("to load BPF")
    store = record(compile_program("odd_frames.c", f"-DFAT_KIB={kib}"), 400, "fat",
                   options=["--backend", "bpf", "-F", 99])
    assert_chain(store.folded().whole(), "main", "fat", "burn", at_least=20)
    assert store.status()["samples"]["lost"] == 0


@pytest.fixture
def odd_stacks(profiler, compile_program):
    return lambda kind: profiler.record(compile_program("odd_stacks.c", PROGRAMS / "odd_stacks.S"), 100, kind).folded()


def test_assembly_without_tables_may_call_with_an_unaligned_stack(odd_stacks):
    assert_chain(odd_stacks("codec"), "main", "repeat", "codec", "codec_row", "codec_block")


@pytest.mark.parametrize("kind", FIBER_STARTS)
def test_a_fiber_is_whole_at_its_entry(odd_stacks, kind):
    assert_chain(odd_stacks(kind), *([] if kind == "start_with_zero" else [kind]), "fiber", "work")


def test_a_zero_that_wrong_tables_lead_to_is_no_fibers_entry(odd_stacks):
    stacks = odd_stacks("with_wrong_tables").through("with_wrong_tables")
    assert stacks.total() >= 50 and stacks.whole() == stacks.through("main", "repeat")


@pytest.mark.parametrize("kind, chain", [("in_red_zone", ["repeat", "in_red_zone"]),
                                         ("on_new_stack", ["on_new_stack", "work"])])
def test_what_only_bpf_copies_is_crossed_or_marked(odd_stacks, backend, kind, chain):
    stacks = odd_stacks(kind).through(chain[-1])
    assert stacks.total() >= 50 and stacks.whole() == stacks.through("main", *chain)
    assert backend == "perf" or stacks == stacks.whole()


def test_haskell_has_its_callers_from_its_own_stack(record, folder):
    require_root("to load BPF")
    run(require("ghc"), "-O", "-g", "-outputdir", folder, RUNTIMES / "Spinner.hs", "-o", folder / "program")
    stacks = record(folder / "program", options=["--backend", "bpf"]).folded().through("Main_zdwinner_info")
    assert stacks.total() >= 30 and stacks.share("Main_zdwouter_info", "Main_zdwinner_info") > 0.9


@pytest.mark.parametrize("flags", [(), ("-static",), ("-fno-asynchronous-unwind-tables",)], ids=str)
def test_a_32_bit_program_has_whole_stacks(profiler, compile_program, flags):
    assert_chain(profiler.record(compile_program("spinner.c", "-m32", *flags), 100).folded(), "main", "a", "b")


@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_a_32_bit_program_without_tables_has_its_callers(profiler, compile_program, level):
    """main realigns the stack, which only tables could undo."""
    program = compile_program("spinner.c", "-m32", level, "-g0", "-fno-asynchronous-unwind-tables",
                              "-fno-omit-frame-pointer")
    stacks = profiler.record(program, 100).folded().through("b")
    assert stacks.total() >= 50 and stacks == stacks.through("main", "a", "b")


def test_a_32_bit_system_call_leads_to_its_caller(profiler, compile_program):
    require_root("to sample the kernel")
    stacks = profiler.record(compile_program("system_calls.c", "-m32"), 150).folded()
    stacks = stacks.where(lambda stack: any("_syscall_32" in frame for frame in stack))
    assert stacks.total() >= 20 and stacks.whole().through("main").total() > 0.9 * stacks.total(), stacks.most_common(5)


@pytest.mark.parametrize("attached", [False, True], ids=["from its start", "attached"])
@pytest.mark.parametrize("flags", [(), ("-fuse-ld=lld",), ("-fuse-ld=gold", "-no-pie"), ("-shared", "-fPIC")], ids=str)
def test_code_that_was_copied_over_itself_keeps_its_file(compile_program, record, spawn, start_daemon, flags, attached):
    program = compile_program("moved_code.c", "-D_GNU_SOURCE", *flags)
    command = ["env", f"LD_PRELOAD={program}", "true"] if "-shared" in flags else [program]
    if attached:
        process = spawn(*command, 200, "wait")
        source = start_daemon("--pid", process.pid, "--frequency", 999)
        source.status()
        process.finish()
    else:
        source = record(*command, 900 if "-shared" in flags else 200)
    stacks = source.folded()
    assert stacks.whole().share("enter", "a", "b") > 0.8 and stacks.through("b").total() >= 50, stacks.most_common(5)


def without_section_headers(path):
    with path.open("r+b") as file:
        for offset, size in ((0x28, 8), (0x3c, 4)):
            file.seek(offset)
            file.write(bytes(size))
    return path


@pytest.mark.parametrize("style", ["gnu", "sysv"])
def test_a_file_without_section_headers_has_its_dynamic_symbols(profiler, compile_program, folder, style):
    original = compile_program("spinner.c", "-Dstatic=", "-fgnu89-inline", "-rdynamic", f"-Wl,--hash-style={style}")
    program = without_section_headers(Path(shutil.copy(original, folder)))
    assert_chain(profiler.record(program, 100).folded(), "main", "a", "b")


def test_go_without_section_headers_has_its_names(record, folder):
    run(require("go"), "build", "-o", folder / "program", RUNTIMES / "spinner.go")
    stacks = record(without_section_headers(folder / "program")).folded()
    assert stacks.whole().share("runtime.main", "main.main", "main.a", "main.b") > 0.5


def test_two_thousand_frames_are_whole(profiler, compile_program):
    stacks = profiler.record(compile_program("deep.c"), 100, 2000).folded()
    assert_chain(stacks, "main", *["descend"] * 2000, "bottom")


def test_stripped_functions_are_told_apart_by_their_starts(profiler, compile_program, folder):
    original = compile_program("spinner.c")
    run("strip", original, "-o", folder / "stripped")
    starts = symbol_addresses(original)
    store = profiler.record(folder / "stripped", 100)
    assert_chain(store.folded(), *(f"stripped+{starts[name]:#x}" for name in ("main", "a", "b")))
    assert str(folder / "stripped") in problems(store, "no-symbol")


def test_a_separate_debug_file_names_a_stripped_program(profiler, compile_program, folder):
    run("objcopy", "--only-keep-debug", "--compress-debug-sections", compile_program("three_to_one.c"),
        folder / "program.debug")
    run("objcopy", "--strip-all", "--add-gnu-debuglink=program.debug", compile_program("three_to_one.c"), "program",
        cwd=folder)
    assert_chain(profiler.record(folder / "program", 150).folded(), "main", "heavy", "inlined")


@pytest.mark.parametrize("sources", [["spinner.go"], ["spinner.go", "with_c.go"]], ids=["pure", "cgo"])
def test_stripped_go_has_whole_named_stacks(sources, profiler, folder):
    # Newer versions no longer export the functions in C by themselves.
    run(require("go"), "build", "-ldflags=-s -w -extldflags=-rdynamic", "-o", folder / "program",
        *(RUNTIMES / name for name in sources))
    stacks = profiler.record(folder / "program").folded()
    # A sample in the runtime's signal handler is on a third stack, and may be cut.
    assert_chain(stacks.where(lambda stack: not {"runtime.sigtramp", "runtime.cgoSigtramp"} & set(stack)),
                 "runtime.main", "main.main", "main.a", "main.b", at_least=30)
    if "with_c.go" in sources:
        in_c = stacks.through("burn_in_c")
        assert in_c.total() >= 30
        assert in_c.whole() == in_c.through("main.main")
        assert profiler.backend == "perf" or in_c.share("main.main") > 0.9


def test_rust_has_whole_demangled_stacks(profiler, folder):
    run(require("rustc"), "-O", RUNTIMES / "spinner.rs", "-o", folder / "program")
    assert_chain(profiler.record(folder / "program").folded(), "spinner::main", "spinner::a", "spinner::b", at_least=30)


def damaged_copy(original, folder, offset, data):
    path = Path(shutil.copy(original, folder / "damaged"))
    with path.open("r+b") as file:
        file.seek(offset)
        file.write(data)
    return path


def test_a_malformed_unwind_table_costs_only_that_files_stacks(profiler, compile_program, folder):
    original = compile_program("spinner.c")
    _, offset, size = sections(original)[".eh_frame"]
    damaged = damaged_copy(original, folder, offset, b"\x7f" * size)
    store = profiler.record(compile_program("launcher.c"), 0, 1, 100, damaged, original)

    assert_chain(store.folded().of("spinner"), "main", "a", "b")
    assert store.folded().of("damaged").through("[truncated]", "b").total() >= 50
    assert problems(store, "bad-unwind-rules")[str(damaged)] >= 50


def test_a_malformed_elf_file_costs_only_its_own_names(profiler, compile_program, folder):
    # The kernel runs a program whatever class and byte order its header claims.
    original = compile_program("spinner.c", "-static")
    damaged = damaged_copy(original, folder, 4, struct.pack("BB", 9, 9))
    store = profiler.record(compile_program("launcher.c"), 0, 1, 100, damaged, original)

    assert_chain(store.folded().of("spinner"), "main", "a", "b")
    assert store.folded().of("damaged").where(lambda stack: re.match(r"damaged\+0x", stack[-1])).total() >= 50
    assert list(problems(store, "file-malformed")) == [str(damaged)]
