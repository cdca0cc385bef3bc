"""Running the client on a terminal of a given size."""

import contextlib
import fcntl
import os
import re
import select
import struct
import subprocess
import termios
import unicodedata

from .commands import TIMEOUT_SECONDS, product

STYLE = re.compile(r"\x1b\[\d*m")


def cells(line):
    """The width of a line on the screen."""
    return sum(2 if unicodedata.east_asian_width(character) in "WF" else 1 for character in STYLE.sub("", line))


class Terminal:
    def __init__(self, keyboard, process):
        self.keyboard = keyboard
        self.process = process
        self.received = b""

    def read(self, until=lambda text: False):
        """Gives all output so far, once it meets the condition or the client has gone."""
        with contextlib.suppress(OSError):
            while not until(self.received.decode(errors="replace")):
                assert select.select([self.keyboard], [], [], TIMEOUT_SECONDS)[0], "the client fell silent"
                self.received += os.read(self.keyboard, 65536)
        return self.received.decode(errors="replace").replace("\r\n", "\n")

    def echoes(self):
        return bool(termios.tcgetattr(self.keyboard)[3] & termios.ECHO)


@contextlib.contextmanager
def on_terminal(source, *arguments, columns=80, rows=24, **variables):
    """Runs perfconvctl with a terminal as its stdin and stdout, and these environment variables."""
    keyboard, device = os.openpty()
    fcntl.ioctl(device, termios.TIOCSWINSZ, struct.pack("HHHH", rows, columns, 0, 0))
    command = [str(word) for word in ("setsid", "--ctty", product("perfconvctl"), *source.address, *arguments)]
    environment = {**os.environ, "TERM": "xterm", "NO_COLOR": "", **variables}
    with subprocess.Popen(command, stdin=device, stdout=device, stderr=subprocess.DEVNULL, env=environment) as process:
        os.close(device)
        try:
            yield Terminal(keyboard, process)
        finally:
            process.kill()
            os.close(keyboard)
