""".NET's perf map, with the SDK in the folder that PERFCONV_DOTNET names."""

import json
import os
import re
from pathlib import Path

from harness import PROGRAMS, require, run

HOME = Path(os.environ.get("PERFCONV_DOTNET", "")) / "lib/dotnet"


def compile_spinner(dotnet, folder):
    """With the compiler alone, since `dotnet build` would look for packages on the network."""
    [compiler], [framework] = HOME.glob("sdk/*/Roslyn/bincore/csc.dll"), HOME.glob("shared/Microsoft.NETCore.App/*")
    libraries = [f"-reference:{library}" for library in HOME.glob("packs/Microsoft.NETCore.App.Ref/*/ref/*/*.dll")]
    run(dotnet, compiler, "-optimize", *libraries, f"-out:{folder}/Spinner.dll", PROGRAMS / "runtimes/Spinner.cs")
    (folder / "Spinner.runtimeconfig.json").write_text(json.dumps(
        {"runtimeOptions": {"framework": {"name": framework.parent.name, "version": framework.name}}}))
    return folder / "Spinner.dll"


def test_the_perf_map_of_dotnet_names_its_methods(profiler, folder, cleanup, monkeypatch):
    monkeypatch.setenv("DOTNET_SYSTEM_GLOBALIZATION_INVARIANT", "1")  # so that it needs no ICU
    dotnet = require(str(HOME / "dotnet"))
    store = profiler.record("env", "DOTNET_PerfMapEnabled=3", dotnet, compile_spinner(dotnet, folder))
    for row in store.list("processes"):
        for name in ("perf", "perfinfo"):
            cleanup.callback(Path(f"/tmp/{name}-{row['pid']}.map").unlink, missing_ok=True)

    inside = store.folded().where(lambda stack: "Spinner::InnerLoop" in stack[-1])
    called = inside.where(lambda stack: re.search("::Main[^;]*;[^;]*::OuterLoop[^;]*;[^;]*::InnerLoop",
                                                  ";".join(stack))).whole()
    assert inside.total() >= 500 and called == inside.whole(), inside.most_common(5)

    # Only the code that takes over in the middle of a loop may lose its callers.
    entered = inside.where(lambda stack: "OSR]" not in stack[-1])
    assert entered.whole().total() >= 0.9 * entered.total() > 0, entered.most_common(5)
