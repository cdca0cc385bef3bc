"""Building and running the programs in tests/programs."""

import contextlib
import subprocess
import tempfile
from pathlib import Path

from .commands import ROOT, TIMEOUT_SECONDS, run
from .requirements import require

PROGRAMS = ROOT / "tests/programs"

# As a distribution builds, except that every call keeps its frame. Later flags override these.
DEFAULT_FLAGS = ("-O2", "-g", "-fomit-frame-pointer", "-fno-optimize-sibling-calls", "-pthread")
# For clang, and programs that need no C library.
FOR_ARM64 = ("--target=aarch64-linux-gnu", "-fuse-ld=lld", "-nostdlib", "-shared", "-fPIC")


class Compiler:
    """Builds each combination once. The result is shared: copy it before changing or deleting it."""

    def __init__(self, folder):
        self.folder = folder
        self.built = {}

    def compile(self, source, *flags, compiler=None, name=None, defaults=DEFAULT_FLAGS):
        """`source` is in tests/programs unless absolute. The result is named `name`, or after the source."""
        source = PROGRAMS / source
        compiler = compiler or ("gcc" if source.suffix == ".c" else "g++")
        key = (source, flags, compiler, name, tuple(defaults))
        if key not in self.built:
            output = Path(tempfile.mkdtemp(dir=self.folder)) / (name or source.stem)
            output.parent.chmod(0o755)
            run(require(compiler), *defaults, f"-I{PROGRAMS}", source, *flags, "-o", output, cwd=output.parent)
            self.built[key] = output
        return self.built[key]


def marked_line(source, mark):
    """The number of the one line of `source` that has the comment `mark: MARK`."""
    lines = (PROGRAMS / source).read_text().splitlines()
    [number] = [number for number, line in enumerate(lines, 1) if f"/* mark: {mark} */" in line]
    return number


class Program(subprocess.Popen):
    def go(self):
        """Lets a program that was started with `wait` begin."""
        self.stdin.close()
        return self

    def finish(self):
        """Lets it begin, and waits for it to succeed."""
        assert self.go().wait(TIMEOUT_SECONDS) == 0

    def cpu_seconds(self):
        """Of its first thread."""
        return int(Path(f"/proc/{self.pid}/schedstat").read_text().split()[0]) / 1e9


@contextlib.contextmanager
def start_program(*command, cgroup=None, user=None, **settings):
    """If the last argument is `wait`, returns once the program is in main and has said `ready`."""
    words = [str(word) for word in (cgroup.command(*command) if cgroup else command)]
    defaults = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, **(user.settings() if user else {})}
    with Program(words, **{**defaults, **settings}) as program:
        try:
            if words[-1] == "wait":
                assert program.stdout.readline() == b"ready\n"
            yield program
        finally:
            program.kill()
