"""The offsets that BPF reads, against each interpreter's own headers.

The programs in programs/interpreters/layouts/ end in .inc, since they cannot be linted without those headers."""

import re

import pytest

from harness import ROOT, require, run, unavailable
from harness.interpreters import SCRIPTS, interpreters


def header_flags(interpreter):
    program = require(str(interpreter.path))
    if interpreter.kind == "python":
        return ["-I", run(program, "-c", "import sysconfig; print(sysconfig.get_path('include'))").stdout.strip()]
    if interpreter.kind == "php":
        return run(require(str(interpreter.path.with_name("php-config"))), "--includes").stdout.split()
    header = run(program, "-e", "puts Dir[RbConfig::CONFIG['rubyarchhdrdir'] + '/rb_mjit_min_header*']").stdout.strip()
    return [f'-DJIT_HEADER="{header}"'] if header else unavailable("needs ruby-dev: run `make deps`")


def has_headers(interpreter):
    """Ruby's came with the compiler that it had until 3.2."""
    return interpreter.kind != "ruby" or interpreter.release < (3, 3)


@pytest.mark.parametrize("interpreter", filter(has_headers, interpreters()), ids=str)
def test_the_layout_is_that_of_the_headers(interpreter, folder):
    source = (ROOT / f"bpf/interpreters/{interpreter.kind}.h").read_text()
    constants = re.findall(r"^#define (\w+) +(\d\w*)", source, re.MULTILINE)
    run(require("gcc"), "-w", "-O1", "-D_GNU_SOURCE", f"-I{ROOT}", f"-I{ROOT}/daemon", f"-I{ROOT}/common",
        *header_flags(interpreter), f'-DVERSION="{interpreter.version}"',
        *(f"-DOUR_{name}={value}" for name, value in constants), "-ffunction-sections", "-fdata-sections",
        "-Wl,--gc-sections", "-x", "c", SCRIPTS / f"layouts/{interpreter.kind}.inc",
        ROOT / "daemon/host/interpreter/layouts.c", "-o", folder / "compare")

    facts = [line.rsplit(" ", 2) for line in run(folder / "compare").stdout.splitlines()]
    assert len(facts) >= 20
    assert [f"{name} is {ours}, and should be {theirs}" for name, ours, theirs in facts if ours != theirs] == []
