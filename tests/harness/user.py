"""Running the product without privilege, whether or not the tests run as root."""

import os
import shutil

from .commands import BUILD

NOBODY = 65534


class Unprivileged:
    """`nobody` when the tests run as root, and otherwise the caller. Its commands start in `home`."""

    def __init__(self, home):
        self.home = home
        self.switches = os.geteuid() == 0
        home.mkdir()
        if self.switches:
            os.chown(home, NOBODY, NOBODY)

    def product(self, name):
        # The build may lie in a folder that is closed to others, such as /root.
        for program in {"perfconvd", "perfconvctl", name}:
            if not (self.home / program).exists():
                shutil.copy(BUILD / program, self.home)
        return self.home / name

    def settings(self):
        """Keyword arguments for subprocess."""
        identity = {"user": NOBODY, "group": NOBODY, "extra_groups": []} if self.switches else {}
        return {"cwd": self.home, **identity}
