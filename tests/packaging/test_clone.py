"""What `make install` leaves works without the source. It builds HEAD anew, so it is too slow for `make test`."""

import os
import shutil

from harness import ROOT, require, require_sampling, run
from harness.folded import Stacks


def test_an_installation_works_with_its_clone_removed(tmp_path, compile_program):
    require_sampling()
    clone, prefix = tmp_path / "clone", tmp_path / "prefix"
    environment = {"PATH": "/usr/bin:/bin", "HOME": tmp_path}
    run(require("git"), "-c", "safe.directory=*", "clone", ROOT, clone)
    run("make", "-C", clone, f"-j{os.cpu_count()}", "install", f"PREFIX={prefix}", "CFLAGS=-O0", env=environment,
        timeout=900)
    shutil.rmtree(clone)
    environment["PATH"] = f"{prefix}/bin:{environment['PATH']}"

    def installed(*command):
        return run(*command, env=environment, cwd=tmp_path).stdout

    def export(*options):
        return installed("perfconvctl", "export", "--store", "store", *options)

    installed("perfconvctl", "record", "--store", "store", "--", compile_program("spinner.c"), 300)
    assert Stacks.parse(export("--format", "folded")).through("main", "a", "b").total() >= 100
    assert "<script" in export("--format", "flamegraph")

    (tmp_path / "leak.c").write_text("#include <stdlib.h>\nvoid *volatile kept;\n"
                                     "int main(void) { kept = malloc(12345); return 0; }\n")
    installed("perfconvctl", "record", "--store", "store", "--heap", "--heap-interval", 1, "--",
              compile_program(tmp_path / "leak.c"))
    assert Stacks.parse(export("--format", "folded", "--event", "heap")).through("main").total() == 12345

    assert installed(require("man"), "--where", "perfconvctl").strip() == f"{prefix}/share/man/man1/perfconvctl.1"
