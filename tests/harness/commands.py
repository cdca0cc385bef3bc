"""Running commands, and waiting for conditions. PERFCONV_BUILD names the build under test."""

import contextlib
import os
import shlex
import subprocess
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / os.environ.get("PERFCONV_BUILD", "build")

# Only there to end a hang: a loaded machine must not reach it.
TIMEOUT_SECONDS = 120


def product(name, user=None, build=BUILD):
    """The path of one of the built programs, where `user` can run it."""
    return user.product(name) if user else build / name


def run(*command, check=True, user=None, text=True, timeout=TIMEOUT_SECONDS, **settings):
    """subprocess.run that captures output, takes paths and numbers, and shows stderr on failure."""
    words = [str(word) for word in command]
    defaults = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    if "input" not in settings:
        defaults["stdin"] = subprocess.DEVNULL
    if text:
        defaults.update(encoding="utf-8", errors="surrogateescape")
    if user:
        defaults.update(user.settings())
    result = subprocess.run(words, timeout=timeout, **{**defaults, **settings})
    if check and result.returncode != 0:
        raise AssertionError(f"{shlex.join(words)} exited with {result.returncode}:\n{result.stderr}")
    return result


def perfconvctl(*arguments, user=None, build=BUILD, **settings):
    """Runs the client. With check=False the caller judges the exit status."""
    return run(product("perfconvctl", user, build), *arguments, user=user, **settings)


def wait_until(condition, what="the condition", timeout=TIMEOUT_SECONDS):
    """Gives the first true value that condition() returns."""
    deadline = time.monotonic() + timeout
    pause = 0.005
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise AssertionError(f"waited {timeout} s for {what}")
        time.sleep(pause)
        pause = min(pause * 2, 0.1)
    return value


@contextlib.contextmanager
def public_folder():
    """A temporary folder with a short path, in which any user may create files."""
    with tempfile.TemporaryDirectory(prefix="perfconv-") as name:
        os.chmod(name, 0o1777)
        yield Path(name)
