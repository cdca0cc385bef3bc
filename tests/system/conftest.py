"""System tests run the real programs on the real kernel, with the fixtures of ../conftest.py."""

import os
import re

import pytest

from harness import BUILD, public_folder, run


@pytest.fixture(scope="session", autouse=True)
def sanitizer_folder():
    """Sends reports to files, since nobody reads the stderr or the exit status of a private daemon."""
    with public_folder() as reports, pytest.MonkeyPatch.context() as patch:
        for variable in ("ASAN_OPTIONS", "TSAN_OPTIONS", "UBSAN_OPTIONS"):
            patch.setenv(variable, f"{os.environ.get(variable, '')}:print_stacktrace=1:log_path={reports}/report")
        yield reports


def with_names(report):
    """In its sandbox the daemon cannot start the sanitizer's symbolizer."""
    return re.sub(r"<null> <null> \(perfconvd\+(0x\w+)\).*",
                  lambda frame: run("addr2line", "-fpse", BUILD / "perfconvd", frame[1]).stdout.strip(), report)


@pytest.fixture(autouse=True)
def fail_on_sanitizer_report(sanitizer_folder):
    yield
    text = ""
    for report in sanitizer_folder.iterdir():
        text += report.read_text(errors="replace")
        report.unlink()
    if text:
        print(with_names(text))  # since pytest shows only the first failure of a teardown
        pytest.fail("a sanitizer reported a fault", pytrace=False)
